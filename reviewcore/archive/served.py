"""The archive's record of served lists, and of the events that were credited to them.

Servers leave small files in `incoming`. One process moves those into the tables, and adds the tables up.
"""

import io
import itertools
import math
import secrets
import shutil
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
from reviewcore.system.files import written_whole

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

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, lines: bytes | bytearray, count: int, trending: list[str]) -> None:
        """Without waiting for the disk: a power cut may cost the last seconds' lists."""
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{time.time_ns():020d}-{secrets.token_hex(4)}-{count}.draft"
        try:
            draft.write_bytes(b"\n".join([msgspec.json.encode(_Header(FORMAT, trending)), lines]))
            draft.replace(draft.with_suffix(".jsonl"))
        finally:
            draft.unlink(missing_ok=True)

    def waiting(self) -> list[Path]:
        return sorted(self.folder.glob("*.jsonl"))

    @staticmethod
    def read(path: Path) -> pl.DataFrame | None:
        """None for a file that was cut short."""
        first, _, lines = path.read_bytes().partition(b"\n")
        try:
            header = msgspec.json.decode(first, type=_Header)
            check_format(str(path), header.format, FORMAT)
            rows = pl.read_ndjson(io.BytesIO(lines), schema=_SERVED)
        except (msgspec.DecodeError, pl.exceptions.PolarsError):
            return None
        return rows.with_columns(trending=pl.lit(msgspec.json.encode(header.trending).decode()))


class TimedTable(Segments):
    """Rows with a `time`, each marked with the `batch` that it came in. For the one who writes."""

    def __init__(self, folder: Path, schema: pl.Schema) -> None:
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

    def __init__(self, path: Path, schema: pl.Schema) -> None:
        self.path, self.schema = path, schema

    def read(self) -> tuple[pl.DataFrame, Added]:
        if not self.path.exists():
            return pl.DataFrame(schema=self.schema), Added()
        with self.path.open("rb") as file, naming_damage(file):
            content = file.read()
            footer = pl.read_parquet_metadata(io.BytesIO(content))
            check_format(str(self.path), int(footer["format"]), FORMAT)
            return pl.read_parquet(io.BytesIO(content)), Added(*(int(footer[name]) for name in Added._fields))

    def write(self, rows: pl.DataFrame, added: Added) -> None:
        footer = {name: str(number) for name, number in {"format": FORMAT, **added._asdict()}.items()}
        content = io.BytesIO()
        rows.select(self.schema.names()).cast(self.schema).write_parquet(
            content, compression="lz4", statistics=False, metadata=footer
        )
        with written_whole(self.path) as draft:
            draft.write_bytes(content.getbuffer())


_SUM = {"outcome": pl.String(), "amount": pl.Float64()}
_PLACE = {"day": pl.Int32(), "placement": pl.String(), "source": pl.String(), "position": pl.Int32()}


class ServedLists:
    def __init__(self, data_dir: Path) -> None:
        self.folder = folder = data_dir.absolute() / "archive" / "served"
        self.incoming = Incoming(folder / "incoming")
        self.lists = TimedTable(folder / "lists", LISTS)
        self.credits = TimedTable(folder / "credits", CREDITS)
        self.visitors = TimedTable(folder / "visitors", VISITORS)  # who signed in as whom
        self.credited = Mark(folder / "credited.json")  # the last event that was looked at
        self.totals = Summary(folder / "totals.parquet", pl.Schema({**_PLACE, **_SUM}))
        self.units = Summary(folder / "units.parquet", pl.Schema({**_ARM, **_SUM}))
        self.last_shown = Summary(folder / "items.parquet", pl.Schema({"item": pl.String, "day": pl.Int32}))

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

    def copy_to(self, data_dir: Path) -> None:
        """In this order each part is at least as new as what was made from it. Copy the events afterwards."""
        if not self.lists.folder.exists():
            return
        copy = ServedLists(data_dir)
        copy.folder.mkdir(parents=True)
        for path in (self.totals.path, self.units.path, self.last_shown.path, self.credited.path):
            with suppress(FileNotFoundError), written_whole(copy.folder / path.name) as draft:
                shutil.copyfile(path, draft)
        for table in (self.credits, self.visitors, self.lists):
            table.copy_to(copy.folder / table.folder.name)
