"""Commands that show a running service's suspicious bursts, and judge them."""

from typing import TYPE_CHECKING, Any

import click

from reviewstream.cli.query import query_command

if TYPE_CHECKING:
    from reviewstream.client import Client


@query_command
@click.option(
    "--state", type=click.Choice(["open", "accepted", "removed"]), default="open", show_default=True
)
@click.option("--item", help="Only this item's.")
@click.option("-n", default=20, show_default=True, help="How many bursts.")
def bursts(client: "Client", **arguments: Any) -> object:
    """List suspicious bursts of reviews, with their reasons."""
    return client.bursts(**arguments)


@query_command
@click.argument("burst", type=int)
@click.option("-n", default=20, show_default=True, help="How many reviews.")
@click.option("--cursor", help="Gives the page after the one that held this cursor.")
def burst_reviews(client: "Client", **arguments: Any) -> object:
    """List the reviews of the burst whose id is BURST."""
    return client.burst_reviews(**arguments)


@query_command
@click.argument("burst", type=int)
@click.argument("action", type=click.Choice(["remove", "accept"]))
def judge_burst(client: "Client", **arguments: Any) -> object:
    """Delete the reviews of BURST, or accept them at full weight."""
    return client.judge_burst(**arguments)
