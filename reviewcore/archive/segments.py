"""A table kept as a run of Parquet files that one process changes while others read it.

Appends are numbered. A file is named after the first append that it holds, and its footer names the last.
Every change replaces one file at once: a merge replaces its first file, which makes the others leftovers.

In a bucket, a writer that has lost the lock may still have one write on its way. So each write names the
version that it replaces. A merge also relies on the files that it does not replace, so it announces itself
first, and the next writer gives its first file a new version before it changes anything else.
"""

import io
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, field
from errno import ENOENT
from itertools import groupby
from typing import IO, ClassVar, NamedTuple, TypeVar

import msgspec
import polars as pl
from msgspec import Struct

from reviewcore.errors import NewerFormat, ReviewstreamError, Unavailable, check_format
from reviewcore.formats.layouts import Layouts
from reviewcore.formats.versions import FORMAT
from reviewcore.state.head import Checkpoint
from reviewcore.storage import Conflict, Entry, Expected, Folder

ROW_GROUP = 8192
FAN_IN = 8
SMALL_BYTES = 64 * 1024
LARGEST_BYTES = 128 * 1024 * 1024
_LISTINGS = 20
_FOOTER_BYTES = 16 * 1024  # read at first, which is enough for a small segment's
_TRAILER_BYTES = 8  # after the footer: its length, and Parquet's magic number
_SEGMENT = re.compile(r"(\d+)\.parquet")
_ANNOUNCEMENT = re.compile(r"\.(\d+)\.\w+\.merging")

Result = TypeVar("Result")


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
        return name_of(self.first)


def name_of(first: int) -> str:
    return f"{first:012d}.parquet"


class Opened(NamedTuple):
    """An open file stays readable after a merge or an erasure has replaced it."""

    segment: Segment
    file: IO[bytes]
    location: str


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

    def __init__(self, folder: Folder, durable: bool, table: TableFormat) -> None:
        self.folder = folder
        self._table, self._layouts = table, table.layouts
        self._durable = durable
        self._footers: dict[tuple[str, Entry], Segment] = {}  # of the last listing
        # Only the one who writes may trust these two.
        self._known: list[Segment] | None = None
        self._entries: dict[str, Entry] = {}

    def listed(self) -> list[Segment]:
        """The table as of one moment, oldest first."""
        return self._retrying(lambda: self._list()[0])

    @contextmanager
    def snapshot(self, choose: Callable[[list[Segment]], list[Segment]] = list) -> Iterator[list[Opened]]:
        """The same with their files, or some of them."""
        with ExitStack() as files:

            def open_chosen() -> list[Opened]:
                files.close()
                segments, entries = self._list()
                return [self._open(segment, entries, files) for segment in choose(segments)]

            yield self._retrying(open_chosen)

    def walk(self, through: int) -> Iterator[Opened]:
        """The segments that reach `through` or beyond, opened one by one. After a merge they may overlap."""
        segments, entries = self._retrying(self._list)
        end, done = segments[-1].last if segments else 0, 0
        while waiting := [each for each in segments if each.through >= through and each.last > done]:
            if waiting[0].first > end:
                return
            with ExitStack() as files:
                try:
                    opened = self._open(waiting[0], entries, files)
                except FileNotFoundError:
                    segments, entries = self._retrying(self._list)
                    continue
                yield opened
            done = opened.segment.last

    def scan(self, after: int) -> pl.LazyFrame | None:
        """The segments that reach beyond `after`, if any. The frame keeps their files open."""
        with self.snapshot(lambda segments: [each for each in segments if each.through > after]) as opened:
            return self.rows_of(*opened) if opened else None

    def rows_of(self, *opened: Opened) -> pl.LazyFrame:
        """In today's layout."""
        parts = []
        for layouts, run in groupby(opened, lambda each: each.segment.layouts):
            rows = pl.scan_parquet([each.file for each in run], glob=False)
            parts.append(rows if layouts == self._layouts else self._table.conform(rows, layouts))
        return pl.concat(parts)

    def copy_to(self, folder: Folder) -> None:
        folder.make()
        with self.snapshot() as opened:
            for segment, file, _ in opened:
                folder.write(segment.name, os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0))

    def latest(self) -> Segment:
        """Where the next append goes on from. For the one who writes."""
        known = self.tidy()
        return known[-1] if known else Segment(0, 0, Checkpoint(), 0, 0)

    def tidy(self) -> list[Segment]:
        """Removes what a crash left behind, and gives the segments."""
        if self._known is None:
            with self._changing():
                known, self._entries = self._retrying(self._list)
                self.folder.make()
                self._remove_leftovers({segment.first: segment for segment in known})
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
        with ExitStack() as files:
            try:
                return self.rows_of(*(self._open(segment, self._entries, files) for segment in segments))
            except FileNotFoundError as error:
                self._known = None
                raise Conflict(f"another process has changed {error.filename}") from None

    def write(self, segment: Segment, rows: pl.LazyFrame) -> None:
        segment.layouts = self._layouts
        footer = {"format": str(FORMAT), "segment": msgspec.json.encode(segment).decode()}
        with self._changing():
            content = io.BytesIO()  # Polars would not always say that the disk is full
            rows.sink_parquet(
                content,
                compression="zstd" if self._durable else "lz4",
                compression_level=1,
                statistics=False,
                row_group_size=ROW_GROUP,
                metadata=footer | {"nonce": secrets.token_hex(8)},  # a bucket's versions are checksums
            )
            replaced = self._entries.get(segment.name, Expected.NOTHING)
            self._entries[segment.name] = self.folder.write(
                segment.name, content.getvalue(), replaced, self._durable
            )

    def delete(self, is_gone: pl.Expr) -> None:
        """Rewrites the segments that have such rows."""
        is_gone = is_gone.fill_null(False)
        for segment in self.tidy_again():
            if self.read(segment).select(is_gone.any()).collect().item():
                self.write(segment, self.read(segment).filter(~is_gone))

    def tidy_again(self) -> list[Segment]:
        """For an erasure. In a bucket, an earlier writer's last append may have landed as a leftover."""
        if self.folder.is_remote:
            self._known = None
        return self.tidy()

    def compact(self) -> bool:
        """Rewrites one segment of an earlier layout, or else makes one merge if any is worth it."""
        known = self.tidy()
        for segment in known:
            if segment.layouts != self._layouts:
                self.write(segment, self.read(segment))
                return True
        run = worth_merging([self._entries[segment.name].size for segment in known])
        if run is None:
            return False
        parts = known[run]
        merged = msgspec.structs.replace(parts[-1], first=parts[0].first)
        announcement = f".{merged.first:012d}.{secrets.token_hex(8)}.merging"
        with self._changing():
            if self.folder.is_remote:
                self.folder.write(announcement, b"")
            self.write(merged, self.read(*parts))
            for part in parts[1:]:
                self.folder.delete(part.name)
                del self._entries[part.name]
            if self.folder.is_remote:
                self.folder.delete(announcement)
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

    def _remove_leftovers(self, known: dict[int, Segment]) -> None:
        for name in list(self._entries):
            announced, numbered = _ANNOUNCEMENT.fullmatch(name), _SEGMENT.fullmatch(name)
            if announced and (first := known.get(int(announced[1]))):
                self.write(first, self.read(first))
            if announced or name.endswith(".draft") or (numbered and int(numbered[1]) not in known):
                self.folder.delete(name)
                del self._entries[name]

    def _retrying(self, attempt: Callable[[], Result]) -> Result:
        for _ in range(_LISTINGS):
            try:
                return attempt()
            except FileNotFoundError as error:
                missing = error.filename  # merged away since the listing, or lost
        raise DamagedArchive(f"the archive lacks {missing}: restore it from a backup")

    def _list(self) -> tuple[list[Segment], dict[str, Entry]]:
        entries, remembered, footers = self.folder.files(), self._footers, {}
        expected, name = 1, ""
        for number in (int(found[1]) for found in map(_SEGMENT.fullmatch, entries) if found):
            if number >= expected:
                if (name := name_of(expected)) not in entries:
                    raise self._missing(name)
                key = name, entries[name]
                segment = footers[key] = remembered[key] = remembered.get(key) or self._footer(*key)
                expected = segment.last + 1
        # A listing takes time. One that met a merge may have its first file's old version, and not the rest.
        if name and self.folder.entry(name) != entries[name]:
            raise self._missing(name)
        segments, self._footers = [copy(segment) for segment in footers.values()], footers
        return segments, entries

    def _missing(self, name: str) -> FileNotFoundError:
        return FileNotFoundError(ENOENT, "it is gone", f"{self.folder}/{name}")

    def _open(self, segment: Segment, entries: dict[str, Entry], files: ExitStack) -> Opened:
        file = files.enter_context(self.folder.open(segment.name, entries[segment.name]))
        return Opened(segment, file, f"{self.folder}/{segment.name}")

    def _footer(self, name: str, entry: Entry) -> Segment:
        tail, location = self.folder.tail(name, entry, _FOOTER_BYTES), f"{self.folder}/{name}"
        size = int.from_bytes(tail[-_TRAILER_BYTES:][:4], "little") + _TRAILER_BYTES
        if len(tail) < size <= entry.size:
            tail = self.folder.tail(name, entry, size)
        with naming_damage(location):
            footer = pl.read_parquet_metadata(io.BytesIO(b"PAR1" + tail))
            check_format(f"the archive's {location}", int(footer["format"]), FORMAT)
            return msgspec.json.decode(footer["segment"], type=Segment)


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
def naming_damage(location: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, KeyError, ValueError) as error:
        raise DamagedArchive(f"cannot read {location}: restore it from a backup ({error})") from None
