"""A table kept as a run of Parquet files that one process changes while others read it.

Appends are numbered. A file is named after the first append that it holds, and its footer names the last.
Every change is one atomic rename: a merge replaces its first file, which makes the others leftovers.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import polars as pl

from reviewcore.errors import ReviewstreamError, Unavailable, check_format
from reviewcore.state.head import Checkpoint
from reviewcore.system.files import written_whole

FORMAT = 1
ROW_GROUP = 8192
FAN_IN = 8
SMALL_BYTES = 64 * 1024
LARGEST_BYTES = 128 * 1024 * 1024
_LISTINGS = 20


class DamagedArchive(ReviewstreamError):
    """A segment is missing or cannot be read."""


class Segment(msgspec.Struct):
    first: int
    last: int
    checkpoint: Checkpoint  # the learner's, after the last append
    through: int  # the highest sequence or reject number so far
    appended: int  # rows so far, erased ones included

    @property
    def name(self) -> str:
        return f"{self.first:012d}.parquet"


class Opened(NamedTuple):
    """An open file stays readable after a merge or an erasure has replaced it."""

    segment: Segment
    file: IO[bytes]


class Segments:
    def __init__(self, folder: Path, durable: bool) -> None:
        self.folder = folder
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
            files = [file for segment, file in opened if segment.through > after]
            return pl.scan_parquet(files) if files else None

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
        return pl.scan_parquet([self.folder / segment.name for segment in segments], glob=False)

    def write(self, segment: Segment, rows: pl.LazyFrame) -> None:
        path = self.folder / segment.name
        footer = {"format": str(FORMAT), "segment": msgspec.json.encode(segment).decode()}
        with self._changing(), ExitStack() as stack:
            draft = path.with_name(f".{path.stem}.draft")
            if self._durable:
                draft = stack.enter_context(written_whole(path))
            rows.sink_parquet(
                draft,
                compression="zstd" if self._durable else "lz4",
                compression_level=1,
                statistics=False,
                row_group_size=ROW_GROUP,
                metadata=footer,
            )
            self._sizes[segment.first] = draft.stat().st_size
            if not self._durable:
                draft.replace(path)

    def compact(self) -> bool:
        """Makes one merge, if any is worth it."""
        known = self.tidy()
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
        except (OSError, pl.exceptions.ComputeError) as error:
            self._known = None
            raise Unavailable(f"cannot write the archive in {self.folder}: {error}") from None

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
