"""The archive's record of served lists, and of the events that were credited to them.

Servers leave small files in `incoming`. One process moves those into the tables, and adds the tables up.
"""

import io
import itertools
import math
import secrets
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl
from msgspec import Struct

from reviewcore.archive.marks import Mark
from reviewcore.archive.segments import Segment, Segments, TableFormat, naming_damage
from reviewcore.errors import check_format
from reviewcore.formats.facts import id_key
from reviewcore.state.head import Checkpoint
from reviewcore.storage import Entry, Expected, Folder, as_folder

FORMAT = 1
_TIME_DIGITS = 11  # hexadecimal ones, of milliseconds, with which a request's id begins


class ServedList(Struct, gc=False, omit_defaults=True):
    request: str
    time: float
    placement: str
    items: list[str]
    sources: list[str]
    skipped: int  # items on earlier pages
    is_recommendation: bool  # a first page of /v1/recommend, whose hit rate is measured
    user: str | None = None
    # These three are set within an experiment. The unit is the key by which the variant was chosen.
    experiment: int | None = None
    variant: str | None = None
    unit: int | None = None


class _Header(Struct):
    """The first line of an incoming file."""

    format: int
    trending: list[str] = []  # at that moment, best first


_ARM = {"experiment": pl.Int64(), "variant": pl.String(), "unit": pl.Int64()}
_SERVED = pl.Schema(
    {
        **{"request": pl.String(), "time": pl.Float64(), "placement": pl.String()},
        **{"items": pl.List(pl.String), "sources": pl.List(pl.String)},
        **{"skipped": pl.Int32(), "is_recommendation": pl.Boolean(), "user": pl.String(), **_ARM},
    }
)
LISTS = pl.Schema({**_SERVED, "trending": pl.String()})  # as JSON, which is read for few of the rows
CREDITS = pl.Schema(
    {
        **{"sequence": pl.Int64(), "time": pl.Float64(), "actor": pl.String(), "item": pl.String()},
        # Of the list.
        **{"request": pl.String(), "shown": pl.Float64(), "user": pl.String(), "placement": pl.String()},
        **{**_ARM, "source": pl.String(), "position": pl.Int32()},
        # What the row adds to which count.
        **{"outcome": pl.String(), "amount": pl.Float64()},
    }
)
VISITORS = pl.Schema({"time": pl.Float64(), "visitor": pl.String(), "user": pl.String()})


class RequestIds:
    """An id holds its time, so that the list is found without a search of every file."""

    def __init__(self) -> None:
        self._process, self._numbers = secrets.token_hex(5), itertools.count()

    def next(self, now: float) -> str:
        return f"{int(1000 * now):011x}{self._process}{next(self._numbers):x}"


def times_of(requests: pl.Series) -> pl.Series:
    """Null for what is no request's id."""
    return requests.str.head(_TIME_DIGITS).str.to_integer(base=16, strict=False) / 1000


class Incoming:
    """Files of JSON lines, each named after its time and its number of lists."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    @staticmethod
    def pack(lines: bytes | bytearray, count: int, trending: list[str]) -> tuple[str, bytes]:
        """A file's name and content."""
        name = f"{time.time_ns():020d}-{secrets.token_hex(4)}-{count}.jsonl"
        return name, b"\n".join([msgspec.json.encode(_Header(FORMAT, trending)), lines])

    def put(self, name: str, content: bytes) -> None:
        """Without waiting for the disk: a power cut may cost the last seconds' lists."""
        self.folder.make()
        self.folder.write(name, content, durable=False)

    def write(self, lines: bytes | bytearray, count: int, trending: list[str]) -> None:
        self.put(*self.pack(lines, count, trending))

    def waiting(self) -> dict[str, int]:
        """The size of each, by its name, oldest first."""
        return {name: entry.size for name, entry in self.folder.files().items() if name.endswith(".jsonl")}

    def remove_drafts(self, before: float) -> None:
        """Those that a killed server left."""
        for name in self.folder.files():
            if name.endswith(".draft") and int(name.lstrip(".").partition("-")[0]) < 1e9 * before:
                self.folder.delete(name)

    def read(self, name: str) -> pl.DataFrame | None:
        """None for a file that was cut short."""
        first, _, lines = self.folder.read(name)[0].partition(b"\n")
        try:
            header = msgspec.json.decode(first, type=_Header)
            check_format(f"{self.folder}/{name}", header.format, FORMAT)
            rows = pl.read_ndjson(io.BytesIO(lines), schema=_SERVED)
        except (msgspec.DecodeError, pl.exceptions.PolarsError):
            return None
        return rows.with_columns(trending=pl.lit(msgspec.json.encode(header.trending).decode()))


class TimedTable(Segments):
    """Rows with a `time`, each marked with the `batch` that it came in. For the one who writes."""

    def __init__(self, folder: Folder, schema: pl.Schema) -> None:
        self._schema = pl.Schema({**schema, "batch": pl.Int64()})
        super().__init__(folder, True, TableFormat(self._schema))
        self._spans: dict[tuple[int, int], tuple[float, float] | None] = {}

    def add(self, rows: pl.DataFrame, checkpoint: Checkpoint) -> None:
        batch = self.latest().last + 1
        rows = rows.with_columns(batch=batch).select(self._schema.names()).cast(self._schema)
        self.append(rows, checkpoint, batch)

    def after(self, batch: int) -> pl.LazyFrame:
        return self._rows([each for each in self.tidy() if each.last > batch]).filter(pl.col("batch") > batch)

    def since(self, moment: float) -> pl.LazyFrame:
        segments = [each for each, _, latest in self._with_spans() if latest >= moment]
        return self._rows(segments).filter(pl.col("time") >= moment)

    def earliest(self) -> float:
        return min((low for _, low, _ in self._with_spans()), default=math.inf)

    def around(self, moments: pl.Series) -> pl.LazyFrame:
        """At least the rows within a second of any of these times."""
        spans = self._with_spans()
        return self._rows([each for each, low, high in spans if moments.is_between(low - 1, high + 1).any()])

    def _rows(self, segments: Sequence[Segment]) -> pl.LazyFrame:
        return self.read(*segments) if segments else pl.LazyFrame(schema=self._schema)

    def _with_spans(self) -> list[tuple[Segment, float, float]]:
        """The segments that have rows, each with its earliest and latest time."""
        known, self._spans, found = self._spans, {}, []
        for segment in self.tidy():
            key = segment.first, segment.last
            if key not in known:
                times = self.read(segment).select(low=pl.min("time"), high=pl.max("time"))
                known[key] = next(times.drop_nulls().collect().iter_rows(), None)
            span = self._spans[key] = known[key]
            if span:
                found.append((segment, *span))
        return found


class Added(NamedTuple):
    """The last batch of each table that a summary holds."""

    lists: int = 0
    credits: int = 0


class Summary:
    """Sums over the tables, in one file that is replaced whole. It outlasts the rows that it came from."""

    def __init__(self, folder: Folder, name: str, schema: pl.Schema) -> None:
        self._folder, self.name, self.schema = folder, name, schema
        self._read: Entry | Expected = Expected.ANYTHING  # what a write may replace

    def read(self) -> tuple[pl.DataFrame, Added]:
        try:
            content, self._read = self._folder.read(self.name)
        except FileNotFoundError:
            self._read = Expected.NOTHING
            return pl.DataFrame(schema=self.schema), Added()
        with naming_damage(location := f"{self._folder}/{self.name}"):
            footer = pl.read_parquet_metadata(io.BytesIO(content))
            check_format(location, int(footer["format"]), FORMAT)
            return pl.read_parquet(io.BytesIO(content)), Added(*(int(footer[name]) for name in Added._fields))

    def write(self, rows: pl.DataFrame, added: Added) -> None:
        footer = {name: str(number) for name, number in {"format": FORMAT, **added._asdict()}.items()}
        content = io.BytesIO()
        rows.select(self.schema.names()).cast(self.schema).write_parquet(
            content, compression="lz4", statistics=False, metadata=footer
        )
        self._read = self._folder.write(self.name, content.getvalue(), self._read)


_SUM = {"outcome": pl.String(), "amount": pl.Float64()}
_PLACE = {"day": pl.Int32(), "placement": pl.String(), "source": pl.String(), "position": pl.Int32()}


class ServedLists:
    def __init__(self, data_dir: Path | Folder) -> None:
        self.folder = folder = as_folder(data_dir) / "archive" / "served"
        self.incoming = Incoming(folder / "incoming")
        self.lists = TimedTable(folder / "lists", LISTS)
        self.credits = TimedTable(folder / "credits", CREDITS)
        self.visitors = TimedTable(folder / "visitors", VISITORS)  # who signed in as whom
        self.credited = Mark(folder, "credited.json")  # the last event that was looked at
        self.totals = Summary(folder, "totals.parquet", pl.Schema({**_PLACE, **_SUM}))
        self.units = Summary(folder, "units.parquet", pl.Schema({**_ARM, **_SUM}))
        self.last_shown = Summary(folder, "items.parquet", pl.Schema({"item": pl.String, "day": pl.Int32}))

    def erase(self, users: Collection[str]) -> set[str]:
        """With the visitors who signed in as them, whom it also names. Anonymous totals stay."""
        signed_in = self.visitors.after(0).filter(pl.col("user").is_in(users)).select("visitor").collect()
        ids = {*users, *signed_in.to_series()}
        is_theirs = pl.col("user").is_in(ids)
        self.lists.delete(is_theirs)
        self.credits.delete(is_theirs | pl.col("actor").is_in(ids))
        units, added = self.units.read()
        if (kept := units.filter(~pl.col("unit").is_in(list(map(id_key, ids))))).height < units.height:
            self.units.write(kept, added)
        self.visitors.delete(is_theirs | pl.col("visitor").is_in(ids))
        return ids

    def copy_to(self, data_dir: Path | Folder) -> None:
        """In this order each part is at least as new as what was made from it. Copy the events afterwards."""
        if not self.lists.folder.exists():
            return
        copy = ServedLists(data_dir)
        copy.folder.make()
        for part in (self.totals, self.units, self.last_shown, self.credited):
            with suppress(FileNotFoundError):
                self.folder.copy_file(part.name, copy.folder)
        self.credits.copy_to(copy.credits.folder)
        self.visitors.copy_to(copy.visitors.folder)
        self.lists.copy_to(copy.lists.folder)
