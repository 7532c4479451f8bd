"""Writes a list for each of many users to a file, straight from the store."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import msgspec
import polars as pl

from features.text.model import LatestTextModel
from reviewcore.archive import Archive
from reviewcore.archive.served import ServedLists
from reviewcore.contract.answers import UserPage
from reviewcore.contract.conditions import check_aspects
from reviewcore.errors import BadInput
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.store import Store
from reviewcore.system.files import written_whole
from trainers.pipeline.request import Filters
from trainers.scoring.recommender import Recommender
from trainers.steering.recording import Recording

USERS_A_READ = 200
ROWS_A_WRITE = 20_000
EVENTS_A_PASS = 5_000_000  # the archive is read once for so many, which bounds the ids that are in memory
ROW = pl.Schema(
    {
        **{"user": pl.String(), "position": pl.Int64(), "item": pl.String(), "title": pl.String()},
        **{"score": pl.Float64(), "expected": pl.Float64(), "source": pl.String()},
        **{"request": pl.String(), "variant": pl.String()},
    }
)
_USER = "user"
_FORMULA = "^([=+\\-@\t\r])"

Batches = Iterable[list[UserPage]]


def all_users(archive: Archive) -> Iterator[list[str]]:
    """Everyone of whom the archive has an event, in parts."""
    users = archive.scan().select("user").drop_nulls()
    passes = archive.checkpoint().sequence // EVENTS_A_PASS + 1
    for part in range(passes):
        found = users.filter(pl.col("user").hash() % passes == part).unique().sort("user")
        for some in found.collect(engine="streaming").iter_slices():
            yield some["user"].to_list()


def users_in(path: Path) -> Iterator[str]:
    """From the column `user` of a CSV or Parquet file, or else from each line."""
    try:
        if path.suffix.lower() == ".parquet":
            users = pl.scan_parquet(path, glob=False).select(pl.col(_USER).cast(pl.String)).drop_nulls()
            yield from (user for batch in users.collect_batches() for user in batch[_USER] if user)
            return
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = file.readline()
            delimiter = max(",;\t", key=first.count)
            header = [name.strip().casefold() for name in next(csv.reader([first], delimiter=delimiter), [])]
            if _USER in header:
                rows = csv.DictReader(file, header, restval="", delimiter=delimiter)
                yield from filter(None, (row[_USER].strip() for row in rows))
            elif len(header) > 1:
                raise BadInput(f"{path} has several columns, and none is named {_USER}")
            else:
                yield from filter(None, map(str.strip, chain([first], file)))
    except (UnicodeDecodeError, csv.Error, pl.exceptions.PolarsError) as error:
        raise BadInput(f"cannot read the users in {path}: {str(error).splitlines()[0]}") from None


def write_lists(
    settings: Settings, store: Store, users: Iterable[str], n: int, filters: Filters, target: Path
) -> int:
    """Gives the number of lists. An erased user gets none. The file appears once it is whole."""
    if (write := _WRITERS.get(target.suffix.lower())) is None:
        raise BadInput(f"cannot tell the format of {target.name}: end its name in {', '.join(_WRITERS)}")
    names = LatestTextModel(Registry(settings.data_dir), settings.text).get().aspect_names
    check_aspects(filters.where, names)
    recording, incoming = Recording(settings.outcomes.record), ServedLists(settings.data_dir).incoming
    recommender, waiting, count = Recommender(store, settings, lambda: names, recording), iter(users), 0

    def batches() -> Batches:
        nonlocal count
        while some := list(islice(waiting, ROWS_A_WRITE // n)):
            parts = (some[start : start + USERS_A_READ] for start in range(0, len(some), USERS_A_READ))
            pages = [
                page
                for part in parts
                for page in recommender.recommend_each(part, n, filters, but_erased=True)
            ]
            count += len(pages)
            yield pages
            if recording:
                lines, recorded, _ = recording.take()
                incoming.write(lines, recorded, recommender.trending())

    with written_whole(target) as draft, draft.open("wb") as file:
        write(file, batches())
    return count


def _rows(pages: list[UserPage]) -> pl.DataFrame:
    """One for each item of each list."""
    listed = [each for page in pages for each in page.items]
    of_items = {
        "position": [position for page in pages for position in range(1, len(page.items) + 1)],
        **{
            name: [getattr(each, name) for each in listed]
            for name in ("item", "title", "score", "expected", "source")
        },
    }
    of_lists = {
        name: [value for page in pages for value in [getattr(page, name)] * len(page.items)]
        for name in ("user", "request", "variant")
    }
    columns = of_items | of_lists
    return pl.DataFrame({name: columns[name] for name in ROW}, ROW)


def _write_parquet(file: IO[bytes], batches: Batches) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, _rows([]).to_arrow().schema, compression="zstd") as writer:
        for pages in batches:
            writer.write_table(_rows(pages).to_arrow())


def _write_csv(file: IO[bytes], batches: Batches) -> None:
    """An apostrophe keeps a spreadsheet from running text as a formula. A plain negative number is none."""
    text = pl.col("user", "item", "title", "variant")
    guarded = pl.when(text.str.contains(r"^-\d+$")).then(text).otherwise(text.str.replace(_FORMULA, "'$1"))
    _rows([]).write_csv(file)
    for pages in batches:
        _rows(pages).with_columns(guarded).write_csv(file, include_header=False)


def _write_json_lines(file: IO[bytes], batches: Batches) -> None:
    file.writelines(map(msgspec.json.Encoder().encode_lines, batches))


_WRITERS: dict[str, Callable[[IO[bytes], Batches], None]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
}
