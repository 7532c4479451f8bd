"""Commands that ask a running service, and print its answer as JSON."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from reviewstream.client import Client

Question = Callable[..., object]
COMMANDS: list[click.Command] = []


def with_client(question: Question) -> Callable[..., None]:
    """Makes a command's body of a function that takes a client and gives an answer."""

    @click.option(
        "--url",
        default="http://127.0.0.1:8000",
        envvar="REVIEWSTREAM_URL",
        show_default=True,
        show_envvar=True,
        help="The service.",
    )
    @click.option(
        "--api-key", envvar="REVIEWSTREAM_API_KEY", show_envvar=True, help="Its key, if it has one."
    )
    @functools.wraps(question)
    def ask(url: str, api_key: str | None, **arguments: Any) -> None:
        import msgspec

        from reviewstream.client import Client

        with Client(url, api_key) as client:
            click.echo(msgspec.json.format(msgspec.json.encode(question(client, **arguments))))

    return ask


def query_command(question: Question) -> click.Command:
    COMMANDS.append(click.command()(with_client(question)))
    return COMMANDS[-1]


_placement = click.option("--placement", help="Where the list is shown, such as home.")
_debug = click.option("--debug", is_flag=True, help="Show each item's sources, main features and rules.")
_record = click.option("--record", is_flag=True, help="Count it as shown, so that events are credited to it.")
_cursor = click.option("--cursor", help="Gives the page after the one that held this cursor.")


def filter_options(question: Question) -> Question:
    options = [
        click.option("-n", default=10, show_default=True, help="How many items."),
        click.option("--category", "categories", multiple=True, help="Only this category. May repeat."),
        click.option("--exclude", multiple=True, metavar="ITEM", help="Leave this item out. May repeat."),
        click.option("--min-stars", type=float, help="Least expected stars."),
        click.option("--include-unavailable", is_flag=True, help="List unavailable items too."),
        click.option("--owned", type=click.Choice(["exclude", "only"]), help="What the user has bought."),
        click.option("--where", multiple=True, metavar="CONDITION", help="Such as 'price<=50'. May repeat."),
        click.option("--most-per", multiple=True, metavar="NAME:COUNT", help="Such as brand:2. May repeat."),
        click.option(
            "--variants",
            type=click.Choice(["one", "all"]),
            default="one",
            show_default=True,
            help="How many items of a family to show.",
        ),
        _placement,
        _record,
    ]
    for option in reversed(options):
        question = option(question)
    return question


def _list_options(question: Question) -> Question:
    return filter_options(_cursor(_debug(question)))


_viewed = click.option("--viewed", multiple=True, metavar="ITEM", help="An item just viewed. May repeat.")


@query_command
@click.argument("user")
@click.argument("item")
def predict(client: "Client", user: str, item: str) -> object:
    """Predict the stars that USER would give ITEM."""
    return client.predict(user, item)


@query_command
@click.argument("user", required=False)
@_viewed
@_list_options
def recommend(client: "Client", **arguments: Any) -> object:
    """List the best items for USER, or for an anonymous visitor."""
    return client.recommend(**arguments)


@query_command
@click.argument("item", nargs=-1, required=True, metavar="ITEMS...")
@click.option("--user", help="Whose reviewed and seen items to leave out.")
@click.option("--kind", type=click.Choice(["like", "together"]), default="like", show_default=True)
@_list_options
def similar(client: "Client", **arguments: Any) -> object:
    """List items that are like ITEMS, or are bought together with them."""
    return client.similar(**arguments)


@query_command
@click.argument("items", nargs=-1, required=True)
@click.option("--user", help="Whom to rank them for.")
@_viewed
@_placement
@_record
@_debug
def rank(client: "Client", **arguments: Any) -> object:
    """Order ITEMS of your own choice, best first."""
    return client.rank(**arguments)


@query_command
@click.argument("item")
@click.option("--user", help="Whom to explain it to.")
def explain(client: "Client", item: str, user: str | None) -> object:
    """Show what reviewers praise and fault in ITEM."""
    return client.explain(item, user)


@query_command
@click.option("--user", help="A user's id.")
@click.option("--item", help="An item's id.")
def profile(client: "Client", user: str | None, item: str | None) -> object:
    """Show the features that Feast holds for a user or an item."""
    if (user is None) == (item is None):
        raise click.UsageError("Give either --user or --item.")
    return client.profile(user=user, item=item)


@query_command
def stats(client: "Client") -> object:
    """Count reviews, users, items, rejects and what is pending."""
    return client.stats()
