"""Writes a list for each of many users to a file, straight from the store and on several cores."""

import csv
import io
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from reviewcore.archive import Archive
from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from reviewcore.system.files import written_whole
from trainers.pipeline.request import Filters

ROWS_A_BATCH = 10_000
EVENTS_A_PASS = 5_000_000  # the archive is read once for so many, which bounds the ids that are in memory
ROW = pl.Schema(
    {
        **{"user": pl.String(), "position": pl.Int64(), "item": pl.String(), "title": pl.String()},
        **{"score": pl.Float64(), "expected": pl.Float64(), "source": pl.String()},
        **{"request": pl.String(), "variant": pl.String()},
    }
)
_LISTED = pl.Struct({name: ROW[name] for name in ("item", "title", "score", "expected", "source")})
_LIST = pl.Schema({**dict.fromkeys(("user", "request", "variant"), pl.String()), "items": pl.List(_LISTED)})
_USER = "user"
_FORMULA = "^([=+\\-@\t\r])"

Batches = Iterable[bytes]  # of JSON lines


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
    settings: Settings, users: Iterable[str], n: int, filters: Filters, target: Path, workers: int
) -> int:
    """Gives the number of lists. An erased user gets none. The file appears once it is whole."""
    if (write := _WRITERS.get(target.suffix.lower())) is None:
        raise BadInput(f"cannot tell the format of {target.name}: end its name in {', '.join(_WRITERS)}")
    if not target.parent.is_dir():
        raise BadInput(f"the folder {target.parent} does not exist")
    waiting, count = iter(users), 0

    def batches(pool: Executor) -> Batches:
        nonlocal count
        running: deque[Future[bytes]] = deque()
        while (some := list(islice(waiting, ROWS_A_BATCH // n))) or running:
            if some:
                running.append(pool.submit(_list_for, settings, some, n, filters))
            if len(running) > 2 * workers or not some:
                lines = running.popleft().result()
                count += lines.count(b"\n")
                yield lines

    # A fork would copy the locks of Polars's threads and of SQLite.
    with (
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _ignore_interrupts) as pool,
        written_whole(target) as draft,
        draft.open("wb") as file,
    ):
        write(file, filter(None, batches(pool)))
    return count


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _list_for(settings: Settings, users: list[str], n: int, filters: Filters) -> bytes:
    from streams.list_maker import maker_for  # only the workers load the models

    return maker_for(settings).lines(users, n, filters)


def _rows(lines: bytes) -> pl.DataFrame:
    """One for each item of each list."""
    lists = pl.read_ndjson(io.BytesIO(lines), schema=_LIST).filter(pl.col("items").list.len() > 0)
    positions = pl.int_ranges(1, pl.col("items").list.len() + 1)
    return (
        lists.with_columns(position=positions)
        .explode("items", "position")
        .unnest("items")
        .select(ROW.names())
    )


def _write_parquet(file: IO[bytes], batches: Batches) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, pl.DataFrame(schema=ROW).to_arrow().schema, compression="zstd") as writer:
        for lines in batches:
            writer.write_table(_rows(lines).to_arrow())


def _write_csv(file: IO[bytes], batches: Batches) -> None:
    """An apostrophe keeps a spreadsheet from running text as a formula. A plain negative number is none."""
    text = pl.col("user", "item", "title", "variant")
    guarded = pl.when(text.str.contains(r"^-\d+$")).then(text).otherwise(text.str.replace(_FORMULA, "'$1"))
    pl.DataFrame(schema=ROW).write_csv(file)
    for lines in batches:
        _rows(lines).with_columns(guarded).write_csv(file, include_header=False)


def _write_json_lines(file: IO[bytes], batches: Batches) -> None:
    file.writelines(batches)


_WRITERS: dict[str, Callable[[IO[bytes], Batches], None]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
}
