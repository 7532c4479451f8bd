"""The options of every command that reads a file of reviews."""

import functools
import re
from pathlib import Path
from typing import Any

import click

from reviewstream.cli.options import Command

_NUMBER = r"\s*([-+]?\d+(?:\.\d+)?)\s*"


def _columns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for pair in (pair for text in given for pair in re.split(r",(?=\s*\w+\s*=)", text)):
        field, _, column = pair.partition("=")
        if not column.strip():
            raise click.BadParameter("write it as in user=Buyer,item=SKU,rating=Mark")
        columns[field.strip().lower()] = column.strip()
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


_OPTIONS = (
    click.option(
        "--columns",
        metavar="FIELD=COLUMN,...",
        multiple=True,
        callback=_columns,
        help="Columns that are not recognised, as in user=Buyer,item=SKU. "
        "Fields: user, item, rating, title, text, time, categories, available.",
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
        from streams.files import ReadOptions

        given = {
            name: arguments.pop(name) for name in ("columns", "scale", "day_first", "encoding", "rejects")
        }
        command(reading=ReadOptions(**given), **arguments)

    decorated: Command = run
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
