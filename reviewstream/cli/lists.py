"""The command that writes lists in bulk."""

import os
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reviewstream.cli.options import with_settings
from reviewstream.cli.query import filter_options

if TYPE_CHECKING:
    from reviewcore.settings import Settings

_MOST_WORKERS = 4


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--users",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="One id on each line, or CSV or Parquet with a column `user`.  [default: all users]",
)
@filter_options
@click.option(
    "--workers", type=click.IntRange(min=1), help="Processes.  [default: one for each core, up to 4]"
)
@with_settings("data_dir", "kafka", "redis", "storage", "name")
def lists(
    settings: "Settings", out: Path, file: Path | None, n: int, workers: int | None, **asked: Any
) -> None:
    """Write a list for every user to OUT, whose name ends in .parquet, .csv or .jsonl."""
    import msgspec
    from tqdm import tqdm

    from reviewcore.backends import open_store
    from reviewcore.contract.conditions import parse_caps, parse_where
    from reviewcore.contract.steering import PlacementName
    from reviewcore.errors import BadInput
    from reviewcore.state.head import Head
    from streams.admin.checks import check_mode, existing_archive
    from streams.bulk_lists import all_users, users_in, write_lists
    from trainers.pipeline.request import MAX_N, Filters

    if not 1 <= n <= MAX_N:
        raise BadInput(f"-n must be from 1 to {MAX_N}")
    try:
        msgspec.convert(asked["placement"] or "none", PlacementName)
    except msgspec.ValidationError:
        raise BadInput("--placement takes up to 40 letters, digits, dots, hyphens and underscores") from None
    asked |= {"where": parse_where(asked["where"]), "most_per": parse_caps(asked["most_per"])}
    filters = Filters(all_variants=asked.pop("variants") == "all", **asked)
    archive = existing_archive(settings)
    check_mode(settings)
    with closing(open_store(settings)) as store:
        total = sum(1 for _ in users_in(file)) if file else Head.read(store).users
    users = users_in(file) if file else chain.from_iterable(all_users(archive))
    with tqdm(users, desc="listing", total=total, unit=" users", disable=None, leave=False) as bar:
        count = write_lists(
            settings, bar, n, filters, out, workers or min(os.cpu_count() or 1, _MOST_WORKERS)
        )
    click.echo(f"Wrote {count:,} lists to {out}.")


COMMANDS = [lists]
