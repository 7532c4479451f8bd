"""The options of every command that reads a file of reviews."""

import functools
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from reviewcore.errors import BadInput
from reviewstream.cli.options import Command

_NUMBER = r"\s*([-+]?\d+(?:\.\d+)?)\s*"


def _columns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for pair in (pair for text in given for pair in re.split(r",(?=\s*[\w.]+\s*=)", text)):
        field, _, column = pair.partition("=")
        if "=" not in pair:
            raise click.BadParameter("write it as in user=Buyer,item=SKU,rating=Mark")
        columns[field.strip().lower()] = column.strip() or "off"
    return columns


def _scale(
    _context: click.Context, _option: click.Parameter, given: str | None
) -> tuple[float, float] | None:
    if given is None:
        return None
    ends = re.fullmatch(rf"{_NUMBER}(?:-|:|,|\.\.|to){_NUMBER}", given)
    if not ends or float(ends[1]) == float(ends[2]):
        raise click.BadParameter("give the worst and the best rating, as in 1-10 or 0-100")
    return float(ends[1]), float(ends[2])


_NAMES = ("columns", "holds", "scale", "day_first", "encoding", "rejects")
_OPTIONS = (
    click.option(
        "--columns",
        metavar="FIELD=COLUMN,...",
        multiple=True,
        callback=_columns,
        help="Columns that are not recognised, as in user=Buyer,item=SKU. "
        "In place of a column, off switches one off, all:NAME gives every row one value, and user=each-row "
        "gives each row its own user. Fields: user, item, rating, title, text, time, verified, status, "
        "event, value, categories, available, parent, attributes.NAME.",
    ),
    click.option(
        "--holds",
        type=click.Choice(["reviews", "catalogue", "views", "carts", "purchases"]),
        help="What the file holds, if its columns do not show it.",
    ),
    click.option("--scale", metavar="WORST-BEST", callback=_scale, help="The rating scale, if not 1-5."),
    click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2024."),
    click.option("--encoding", metavar="NAME", help="The text encoding, if not UTF-8."),
    click.option(
        "--rejects",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Where to save bad rows.  [default: a new file in the temporary folder]",
    ),
)


def with_reading(command: Command) -> Command:
    """Adds the reading options, and hands the command one `reading` argument in their place."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from streams.files import NeedsOptions, ReadOptions

        given = {name: arguments.pop(name) for name in _NAMES}
        try:
            command(reading=ReadOptions(**given), **arguments)
        except NeedsOptions as refusal:
            if not refusal.remedy:
                raise
            line = shlex.join(_command_line(click.get_current_context(), refusal.remedy))
            raise BadInput(f"{str(refusal).rstrip('.')}. For example, this would read it: {line}") from None

    decorated: Command = run
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _command_line(context: click.Context, changes: Mapping[str, Any]) -> Iterator[str]:
    """What was typed, with some options changed. It never shows a key."""
    yield from context.command_path.split()
    for parameter in context.command.params:
        name = parameter.name or ""
        if name not in changes and context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        value, flag = changes.get(name, context.params[name]), parameter.opts[0]
        if isinstance(parameter, click.Argument):
            yield str(value)
        elif isinstance(value, bool):
            yield flag if value else parameter.secondary_opts[0]
        elif name == "columns":
            yield from (flag, ",".join(f"{field}={column}" for field, column in value.items()))
        elif name == "scale":
            yield from (flag, "{:g}-{:g}".format(*value))
        else:
            for each in value if parameter.multiple else [value]:
                yield from (flag, "KEY" if name == "api_key" else str(each))
