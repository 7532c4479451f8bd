"""Commands that list a running service's aspects, and let its admin change them."""

from typing import TYPE_CHECKING, Any

import click

from reviewstream.cli.query import with_client

if TYPE_CHECKING:
    from reviewstream.client import Client


@with_client
def _list(client: "Client") -> object:
    return client.aspects()


@click.group(invoke_without_command=True, params=click.command()(_list).params)
@click.pass_context
def aspects(context: click.Context, /, **where: Any) -> None:
    """List the aspects with their words, or change them with the admin key. History is then read again."""
    if context.invoked_subcommand is None:
        _list(**where)
    else:
        context.default_map = {context.invoked_subcommand: where}


@aspects.command()
@with_client
@click.argument("name")
@click.argument("words", nargs=-1)
def add(client: "Client", name: str, words: tuple[str, ...]) -> object:
    """Add the aspect NAME, which WORDS point to."""
    return client.add_aspect(name, words)


@aspects.command()
@with_client
@click.argument("name")
@click.argument("to")
def rename(client: "Client", name: str, to: str) -> object:
    """Give the aspect NAME the name TO."""
    return client.rename_aspect(name, to)


@aspects.command()
@with_client
@click.argument("name")
@click.argument("into")
def merge(client: "Client", name: str, into: str) -> object:
    """Count what is said of NAME under INTO."""
    return client.merge_aspect(name, into)


@aspects.command()
@with_client
@click.argument("name")
def hide(client: "Client", name: str) -> object:
    """Leave the aspect NAME out of every answer."""
    return client.hide_aspect(name)


@aspects.command()
@with_client
@click.argument("name")
def show(client: "Client", name: str) -> object:
    """Bring back the hidden aspect NAME."""
    return client.hide_aspect(name, hidden=False)


@aspects.command()
@click.confirmation_option(prompt="This drops your changes, and reorders Feast's arrays. Go on?")
@with_client
def reset(client: "Client") -> object:
    """Choose all the aspects afresh."""
    return client.reset_aspects()


@aspects.command()
@with_client
@click.argument("version", type=int, required=False)
def rollback(client: "Client", version: int | None) -> object:
    """Bring back a VERSION of the text model: by default, the one before the latest change."""
    return client.roll_back_text_model(version)


COMMANDS = [aspects]
