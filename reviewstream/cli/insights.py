"""Commands that ask a running service what its reviews say."""

from typing import TYPE_CHECKING, Any

import click

from reviewstream.cli.query import query_command

if TYPE_CHECKING:
    from reviewstream.client import Client

_item = click.option("--item", help="Only this item.")
_category = click.option("--category", help="Only this category.")
_since = click.option("--since", metavar="TIME", help="From this date or time on.")
_until = click.option("--until", metavar="TIME", help="Up to this date or time, and without it.")


@query_command
@click.option("--days", default=30.0, show_default=True, help="How long ago a rise may have begun.")
@_item
@_category
@click.option("--until", metavar="TIME", help="Where the days end, if not at the newest review.")
@click.option("-n", default=20, show_default=True, help="How many issues.")
def issues(client: "Client", **arguments: Any) -> object:
    """List the items and aspects whose complaints are rising."""
    return client.issues(**arguments)


@query_command
@click.argument("aspect")
@_item
@_category
@click.option(
    "--every", type=click.Choice(["day", "week", "month", "year"]), default="month", show_default=True
)
@_since
@_until
def trend(client: "Client", **arguments: Any) -> object:
    """Show the mentions and sentiment of ASPECT over time."""
    return client.trend(**arguments)


@query_command
@click.argument("aspect")
@_category
@click.option("--min-reviews", default=3, show_default=True, help="That mention the aspect.")
@_since
@_until
@click.option("-n", default=10, show_default=True, help="How many items at each end.")
def standings(client: "Client", **arguments: Any) -> object:
    """List the best and the worst items on ASPECT."""
    return client.standings(**arguments)


@query_command
@click.argument("item")
@click.option("--category", help="In place of the item's smallest.")
@_since
@_until
def compare(client: "Client", **arguments: Any) -> object:
    """Compare ITEM with its category, aspect by aspect."""
    return client.compare(**arguments)


@query_command
@_item
@_category
@click.option("--aspect", help="Only those that mention it.")
@click.option(
    "--sentiment", type=click.Choice(["negative", "neutral", "positive"]), help="About the aspect, if any."
)
@_since
@_until
@click.option("-n", default=20, show_default=True, help="How many reviews.")
@click.option("--cursor", help="Gives the page after the one that held this cursor.")
def reviews(client: "Client", **arguments: Any) -> object:
    """List the reviews behind a number, newest first."""
    return client.reviews(**arguments)


@query_command
@click.argument("item")
@click.argument("quote", required=False)
@click.option("--user", help="Hide all the quotes from this user's review.")
@click.option("--undo", is_flag=True, help="Let them be shown again.")
def hide_quote(client: "Client", item: str, quote: str | None, user: str | None, undo: bool) -> object:
    """Stop showing QUOTE for ITEM. The next best takes its place."""
    if (quote is None) == (user is None):
        raise click.UsageError("Give either QUOTE or --user.")
    return client.hide_quote(item, quote, user=user, hidden=not undo)
