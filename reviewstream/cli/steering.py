"""Commands that steer a running service's lists, and ask what they have earned."""

import json
from typing import IO, TYPE_CHECKING, Any

import click

from reviewstream.cli.query import with_client

if TYPE_CHECKING:
    from reviewstream.client import Client

_where = click.option("--where", multiple=True, metavar="CONDITION", help="Such as brand=Acme. May repeat.")


@click.group()
def rules() -> None:
    """Boost, bury, pin or block items."""


@rules.command("list")
@with_client
def list_rules(client: "Client") -> object:
    """List the rules."""
    return client.policy().rules


@rules.command("set")
@click.argument("name")
@click.argument("action", type=click.Choice(["boost", "bury", "pin", "block"]))
@_where
@click.option("--item", "items", multiple=True, help="Only this item. May repeat.")
@click.option("--placement", help="Only on this placement's lists.")
@click.option("--since", metavar="TIME", help="From this date or time on.")
@click.option("--until", metavar="TIME", help="Up to this date or time, and without it.")
@click.option("--factor", type=float, help="By which a boost multiplies the score, and a bury divides it.")
@click.option("--position", type=int, help="Of a pin's first item.  [default: 1]")
@click.option("--count", type=int, help="How many items a pin places.  [default: those named, or 1]")
@click.option("--preview", is_flag=True, help="Store nothing, and show a list without and with the rule.")
@click.option("--user", help="Whose list to preview.  [default: an anonymous visitor's]")
@with_client
def set_rule(client: "Client", preview: bool, user: str | None, **rule: Any) -> object:
    """Add the rule NAME, or replace it."""
    if user and not preview:
        raise click.UsageError("--user goes with --preview. A rule holds for all users.")
    return client.preview_rule(rule, user) if preview else client.set_rule(**rule)


@rules.command("delete")
@click.argument("name")
@with_client
def delete_rule(client: "Client", name: str) -> object:
    """Delete the rule NAME."""
    return client.delete_rule(name)


@click.group()
def placements() -> None:
    """Give a placement's lists default filters and caps."""


@placements.command("list")
@with_client
def list_placements(client: "Client") -> object:
    """List the placements that have defaults."""
    return client.policy().placements


@placements.command("set")
@click.argument("name")
@_where
@click.option("--most-per", multiple=True, metavar="NAME:COUNT", help="Such as brand:2. May repeat.")
@click.option("--category", "categories", multiple=True, help="Only this category. May repeat.")
@click.option("--exclude", multiple=True, metavar="ITEM", help="Leave this item out. May repeat.")
@click.option("--min-stars", type=float, help="Least expected stars.")
@with_client
def set_placement(client: "Client", **arguments: Any) -> object:
    """Set all the defaults of the placement NAME."""
    return client.set_placement(**arguments)


@placements.command("delete")
@click.argument("name")
@with_client
def delete_placement(client: "Client", name: str) -> object:
    """Delete the defaults of the placement NAME."""
    return client.delete_placement(name)


@click.group()
def experiments() -> None:
    """Try variants of the lists on shares of the users."""


@experiments.command()
@click.argument("name")
@click.argument("shares", nargs=-1, metavar="[VARIANT=SHARE]...")
@click.option(
    "--variants",
    "file",
    type=click.File(encoding="utf-8-sig"),
    help="JSON of variants, with settings and rules.",
)
@click.option(
    "--goal",
    type=click.Choice(["click_through", "conversion", "value"]),
    default="click_through",
    show_default=True,
    help="What decides the winner.",
)
@with_client
def start(client: "Client", name: str, shares: list[str], file: IO[str] | None, goal: Any) -> object:
    """Start the experiment NAME, as in: start worth default=0.9 trending=0.1"""
    if bool(shares) == bool(file):
        raise click.UsageError("Give either VARIANT=SHARE for each variant, or --variants.")
    try:
        pairs = (each.rpartition("=") for each in shares)
        variants = (
            json.load(file) if file else {variant: {"share": float(share)} for variant, _, share in pairs}
        )
    except ValueError as error:
        raise click.UsageError(f"Cannot read the variants: {error}") from None
    return client.start_experiment(name, variants, goal)


@experiments.command()
@click.argument("name", required=False)
@with_client
def results(client: "Client", name: str | None) -> object:
    """Show the results of the experiment NAME, or of all."""
    return client.experiment(name) if name else client.experiments()


@experiments.command()
@click.argument("name")
@with_client
def stop(client: "Client", name: str) -> object:
    """End the experiment NAME, and leave the lists as they were before it."""
    return client.end_experiment(name)


@experiments.command()
@click.argument("name")
@click.argument("variant")
@with_client
def adopt(client: "Client", name: str, variant: str) -> object:
    """End the experiment NAME, and give everyone its VARIANT."""
    return client.end_experiment(name, variant)


@click.command()
@click.option("--days", default=30, show_default=True, help="The last days by UTC, with today.")
@click.option("--placement", help="Only this placement.")
@with_client
def outcomes(client: "Client", **arguments: Any) -> object:
    """Count the lists that were shown, and what they earned."""
    return client.outcomes(**arguments)


COMMANDS = [rules, placements, experiments, outcomes]
