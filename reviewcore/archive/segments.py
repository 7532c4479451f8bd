"""A table kept as a run of Parquet files that one process changes while others read it.

Appends are numbered. A file is named after the first append that it holds, and its footer names the last.
Every change is one atomic rename: a merge replaces its first file, which makes the others leftovers.
"""

import io
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

import msgspec
import polars as pl
from msgspec import Struct

from reviewcore.errors import NewerFormat, ReviewstreamError, Unavailable, check_format
from reviewcore.formats.layouts import Layouts
from reviewcore.formats.versions import FORMAT
from reviewcore.state.head import Checkpoint
from reviewcore.system.files import written_whole

ROW_GROUP = 8192
FAN_IN = 8
SMALL_BYTES = 64 * 1024
LARGEST_BYTES = 128 * 1024 * 1024
_LISTINGS = 20


class DamagedArchive(ReviewstreamError):
    """A segment is missing or cannot be read."""


class Segment(Struct, forbid_unknown_fields=True):
    first: int
    last: int
    checkpoint: Checkpoint  # the learner's, after the last append
    through: int  # the highest sequence or reject number so far
    appended: int  # rows so far, erased ones included
    layouts: dict[str, str] = {}  # of its columns, and of the records that they hold

    @property
    def name(self) -> str:
        return f"{self.first:012d}.parquet"


class Opened(NamedTuple):
    """An open file stays readable after a merge or an erasure has replaced it."""

    segment: Segment
    file: IO[bytes]


@dataclass(frozen=True)
class TableFormat:
    """Today's columns. Files with others are read by the columns' names, and rewritten in time."""

    schema: pl.Schema
    records: Layouts = field(default_factory=dict)  # of the records that binary columns hold
    # Brings such columns from a file's layouts to today's.
    convert: Callable[[pl.LazyFrame, Layouts], pl.LazyFrame] = lambda rows, _: rows

    @property
    def layouts(self) -> dict[str, str]:
        return {"columns": ",".join(f"{name} {kind}" for name, kind in self.schema.items()), **self.records}

    def conform(self, rows: pl.LazyFrame, stored: Layouts) -> pl.LazyFrame:
        if unknown := set(rows.collect_schema()) - set(self.schema):
            raise NewerFormat.unknown(f"the archive has a column ({min(unknown)})")
        rows = rows.match_to_schema(
            self.schema, missing_columns="insert", integer_cast="upcast", float_cast="upcast"
        )
        return self.convert(rows, stored)


class Segments:
    # When this process last took up a segment of any table. It tells long work from work that is stuck.
    last_step: ClassVar[float] = 0.0

    def __init__(self, folder: Path, durable: bool, table: TableFormat) -> None:
        self.folder = folder
        self._table, self._layouts = table, table.layouts
        self._durable = durable
        self._sizes: dict[int, int] = {}
        self._known: list[Segment] | None = None  # only the one who writes may trust this

    @contextmanager
    def snapshot(self) -> Iterator[list[Opened]]:
        """The table as of one moment, oldest first."""
        for _ in range(_LISTINGS):
            with ExitStack() as files:
                try:
                    opened = self._open_all(files)
                except FileNotFoundError as error:
                    missing = error.filename  # merged away since the listing, or lost
                    continue
                yield opened
                return
        raise DamagedArchive(f"the archive lacks {missing}: restore it from a backup")

    def scan(self, after: int) -> pl.LazyFrame | None:
        """The segments that reach beyond `after`, if any. The frame keeps their files open."""
        with self.snapshot() as opened:
            files = [(segment, file) for segment, file in opened if segment.through > after]
            return self.rows_of(files) if files else None

    def rows_of(self, files: Sequence[tuple[Segment, Any]]) -> pl.LazyFrame:
        """In today's layout. Each segment comes with its open file or its path."""
        parts = []
        for layouts, run in groupby(files, lambda file: file[0].layouts):
            rows = pl.scan_parquet([file for _, file in run], glob=False)
            parts.append(rows if layouts == self._layouts else self._table.conform(rows, layouts))
        return pl.concat(parts)

    def copy_to(self, folder: Path) -> None:
        folder.mkdir()
        with self.snapshot() as opened:
            for segment, file in opened:
                with written_whole(folder / segment.name) as draft, draft.open("wb") as copy:
                    shutil.copyfileobj(file, copy)

    def latest(self) -> Segment:
        """Where the next append goes on from. For the one who writes."""
        known = self.tidy()
        return known[-1] if known else Segment(0, 0, Checkpoint(), 0, 0)

    def tidy(self) -> list[Segment]:
        """Removes what a crash left behind, and gives the segments."""
        if self._known is None:
            with self._changing(), self.snapshot() as opened:
                self.folder.mkdir(parents=True, exist_ok=True)
                known = [segment for segment, _ in opened]
                self._sizes = {segment.first: os.fstat(file.fileno()).st_size for segment, file in opened}
                found = {*self.folder.glob(".*.draft"), *self.folder.glob("[0-9]*.parquet")}
                for leftover in found - {self.folder / segment.name for segment in known}:
                    leftover.unlink()
            self._known = known
        return self._known

    def append(self, rows: pl.DataFrame, checkpoint: Checkpoint, through: int) -> None:
        latest = self.latest()
        segment = Segment(
            latest.last + 1, latest.last + 1, checkpoint, through, latest.appended + rows.height
        )
        self.write(segment, rows.lazy())
        self.tidy().append(segment)

    def read(self, *segments: Segment) -> pl.LazyFrame:
        """For the one who writes, under whom no file changes."""
        Segments.last_step = time.monotonic()
        return self.rows_of([(segment, self.folder / segment.name) for segment in segments])

    def write(self, segment: Segment, rows: pl.LazyFrame) -> None:
        path, segment.layouts = self.folder / segment.name, self._layouts
        footer = {"format": str(FORMAT), "segment": msgspec.json.encode(segment).decode()}
        with self._changing(), ExitStack() as stack:
            draft = path.with_name(f".{path.stem}.draft")
            if self._durable:
                draft = stack.enter_context(written_whole(path))
            content = io.BytesIO()  # Polars would not always say that the disk is full
            rows.sink_parquet(
                content,
                compression="zstd" if self._durable else "lz4",
                compression_level=1,
                statistics=False,
                row_group_size=ROW_GROUP,
                metadata=footer,
            )
            self._sizes[segment.first] = draft.write_bytes(content.getbuffer())
            if not self._durable:
                draft.replace(path)

    def delete(self, is_gone: pl.Expr) -> None:
        """Rewrites the segments that have such rows."""
        is_gone = is_gone.fill_null(False)
        for segment in self.tidy():
            if self.read(segment).select(is_gone.any()).collect().item():
                self.write(segment, self.read(segment).filter(~is_gone))

    def compact(self) -> bool:
        """Rewrites one segment of an earlier layout, or else makes one merge if any is worth it."""
        known = self.tidy()
        for segment in known:
            if segment.layouts != self._layouts:
                self.write(segment, self.read(segment))
                return True
        run = worth_merging([self._sizes[segment.first] for segment in known])
        if run is None:
            return False
        parts = known[run]
        merged = msgspec.structs.replace(parts[-1], first=parts[0].first)
        self.write(merged, self.read(*parts))
        with self._changing():
            for part in parts[1:]:
                (self.folder / part.name).unlink()
                del self._sizes[part.first]
        known[run] = [merged]
        return True

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._known = None
            if isinstance(error, OSError | pl.exceptions.ComputeError):
                raise Unavailable(f"cannot write the archive in {self.folder}: {error}") from None
            raise

    def _open_all(self, files: ExitStack) -> list[Opened]:
        opened: list[Opened] = []
        expected = 1
        for path in sorted(self.folder.glob("[0-9]*.parquet")):
            if int(path.stem) < expected:
                continue
            file = files.enter_context(path.with_stem(f"{expected:012d}").open("rb"))
            opened.append(Opened(_footer(file), file))
            expected = opened[-1].segment.last + 1
        return opened


def reach(checkpoint: Checkpoint) -> tuple[int, int]:
    """Orders checkpoints by how much they cover. Offsets cannot: they restart with their topic."""
    return checkpoint.sequence, sum(checkpoint.rejected.values())


def worth_merging(sizes: Sequence[int]) -> slice | None:
    """A run of neighbours in which none is over a quarter of the whole, so a byte is rewritten few times."""
    for stop in range(len(sizes), 0, -1):
        total = largest = 0
        best = None
        for start in range(stop - 1, max(stop - 8 * FAN_IN, 0) - 1, -1):
            size = max(sizes[start], SMALL_BYTES)
            total, largest = total + size, max(largest, size)
            if total > LARGEST_BYTES:
                break
            if stop - start >= FAN_IN and largest * 4 <= total:
                best = slice(start, stop)
        if best:
            return best
    return None


@contextmanager
def naming_damage(file: IO[bytes]) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, KeyError, ValueError) as error:
        raise DamagedArchive(f"cannot read {file.name}: restore it from a backup ({error})") from None


def _footer(file: IO[bytes]) -> Segment:
    with naming_damage(file):
        footer = pl.read_parquet_metadata(file)
        file.seek(0)
        check_format(f"the archive's {file.name}", int(footer["format"]), FORMAT)
        return msgspec.json.decode(footer["segment"], type=Segment)
