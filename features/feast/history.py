"""Feast's offline store: each user's and item's features after every change, from when it was served."""

from bisect import bisect_left
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from features.feast.changes import NEVER, Changes, stamped
from features.feast.layout import VIEWS, Row, View
from reviewcore.archive.rows import feature_columns
from reviewcore.archive.segments import Segments, TableFormat
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import COUNTS
from reviewcore.formats.outbox import Outgoing
from reviewcore.formats.records import take
from reviewcore.state.head import Checkpoint
from reviewcore.storage import Folder, as_folder

FOLDER = "feast/history"
_REMEMBERED_APPENDS = 10_000
_TIME = pl.Datetime("us", "UTC")
_STAMP = pl.col("event_timestamp").cast(pl.Int64)


class History:
    """For the holder of the archive's lock."""

    def __init__(self, data_dir: Path | Folder) -> None:
        self._folder = as_folder(data_dir) / FOLDER
        self._open()

    @property
    def through(self) -> int:
        """The sequence of the last event that it covers."""
        return self._tables[VIEWS[-1]].through

    def append(self, entries: Sequence[Outgoing], aspects: int) -> None:
        """Skips what it has."""
        through = max((entry.checkpoint.sequence for entry in entries), default=0)
        for view, table in self._tables.items():
            # The last table says how far all of them are, so the others need no file for nothing.
            if (
                view == VIEWS[-1]
                or not table.segments.tidy()
                or any(part.ids for part in view.changes_in(entries))
            ):
                table.append(entries, aspects, through)

    def skip_to(self, sequence: int) -> None:
        """Covers events that changed no profile. Even with 0 it makes the empty files that a query needs."""
        for table in self._tables.values():
            table.append([], 0, sequence)

    def latest(self, view: View, ids: Sequence[str]) -> list[Row]:
        """What the online store has for these entities once it has come as far."""
        rows, found = self._tables[view].segments.scan(0), {}
        if rows is not None:
            theirs = rows.filter(pl.col(view.side).is_in(ids)).sort("event_timestamp", "precedence")
            last = theirs.select(view.side, *view.features).unique(view.side, keep="last").collect()
            found = {id_: values for id_, *values in last.iter_rows()}
        return [view.encode_values(found.get(id_, [None] * len(view.features))) for id_ in ids]

    def erase(self, erasures: Mapping[str, int]) -> None:
        """Removes each user's rows from before that sequence."""
        erased_at = pl.col("user").replace_strict(erasures, default=0, return_dtype=pl.Int64)
        for view, table in self._tables.items():
            if view.side == "user":
                table.segments.delete(pl.col("precedence").cast(pl.Int64) < erased_at)

    def thin_activity(self, before: float) -> None:
        """Of the counts from before that time, each file keeps only each entity's last."""
        is_old = round(before * 1e6) > _STAMP
        for view, table in self._tables.items():
            if view.group == "activity":
                table.segments.delete(is_old & ~pl.struct(view.side, is_old).is_last_distinct())

    def compact(self) -> bool:
        return any(table.segments.compact() for table in self._tables.values())

    def clear(self) -> None:
        (self._folder / VIEWS[-1].name).remove()  # first, as it says how far all of them are
        self._folder.remove()
        self._open()

    def _open(self) -> None:
        self._tables = {view: _Table(self._folder / view.name, view) for view in VIEWS}


class _Table:
    def __init__(self, folder: Folder, view: View) -> None:
        self._view = view
        # For recent appends: the latest stamp so far, and the last sequence. It says where a look-up starts.
        self._clock: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED_APPENDS)
        self.segments = Segments(folder, True, TableFormat(_schema(view)))

    @property
    def through(self) -> int:
        return self.segments.latest().through

    def append(self, entries: Sequence[Outgoing], aspects: int, through: int) -> None:
        stored = self.through
        if through <= stored and self.segments.tidy():
            return
        if not self._clock:
            self._clock.append((_latest_stamp(self.segments.scan(0)), stored))
        rows = self._rows(entries, aspects, stored)
        try:
            self.segments.append(rows, Checkpoint(through), through)
        except Unavailable:
            self._clock.clear()  # this append, or an earlier writer's, may have landed
            raise
        self._clock.append((max(self._clock[-1][0], _latest_stamp(rows.lazy())), through))

    def _rows(self, entries: Sequence[Outgoing], aspects: int, after: int) -> pl.DataFrame:
        view, changes = self._view, Changes.of(entries, self._view, after)
        stamps = stamped(changes, self._latest_stamps(changes))
        openings, kept = np.flatnonzero(stamps["opens"]), np.flatnonzero(stamps["is_kept"])
        chosen = np.concatenate([openings, kept])
        before, standing = take(changes.before, changes.events[openings]), take(changes.after, kept)
        rows = pl.DataFrame(
            [
                changes.ids.gather(chosen),
                pl.Series(
                    "event_timestamp", np.concatenate([changes.times[openings], stamps["time"][kept]])
                ).cast(_TIME),
                pl.Series("precedence", changes.sequences[chosen]).cast(_TIME),  # Feast breaks ties by a time
                pl.Series("live", stamps["is_live"][chosen]),
                *_features(view, before.tobytes() + standing.tobytes(), aspects),
            ]
        )
        is_served = np.concatenate([np.ones(len(openings), bool), ~view.is_empty(standing)])
        if not is_served.all():
            rows = rows.with_columns(pl.when(pl.Series(is_served)).then(pl.col(view.features)))
        return rows

    def _latest_stamps(self, changes: Changes) -> pl.DataFrame:
        """Of those entities that have rows no earlier than one of these changes."""
        first = int(changes.times.min(initial=np.iinfo(np.int64).max))
        older, rows = bisect_left(self._clock, (first, 0)), None
        if older < len(self._clock):
            rows = self.segments.scan(self._clock[older - 1][1] if older else 0)
        if rows is None:
            return pl.DataFrame(schema={"id": pl.String, "last": pl.Int64, "last_live": pl.Int64})
        return (
            rows.filter(first <= _STAMP, pl.col(self._view.side).is_in(changes.ids.implode()))
            .group_by(id=self._view.side)
            .agg(last=_STAMP.max(), last_live=_STAMP.filter("live").max().fill_null(NEVER))
            .collect()
        )


def _features(view: View, records: bytes, aspects: int) -> list[pl.Series]:
    if view.group == "profile":
        return feature_columns(view.side, records, aspects)
    counts = pl.from_numpy(np.frombuffer(records, COUNTS)).cast(pl.Int64)
    return [column.alias(f"{view.side}_{column.name}") for column in counts]


def _schema(view: View) -> pl.Schema:
    features = {column.name: column.dtype for column in _features(view, b"", 0)}
    keys = {str(view.side): pl.String(), "event_timestamp": _TIME, "precedence": _TIME, "live": pl.Boolean()}
    return pl.Schema(keys | features)


def _latest_stamp(rows: pl.LazyFrame | None) -> int:
    return NEVER if rows is None else int(rows.select(_STAMP.max().fill_null(NEVER)).collect().item())
