"""The archive: every accepted event with its facts and pre-review features, and the kept rejects.

Any process may read it at any time. Only one may change it: the one that holds `lock`.
"""

import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from reviewcore.archive.marks import Mark
from reviewcore.archive.rejects import REJECT_SCHEMA, KeptRejects
from reviewcore.archive.rows import events_format, events_of, facts_in, to_rows
from reviewcore.archive.segments import ROW_GROUP, Segment, Segments, TableFormat, naming_damage, reach
from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Reject
from reviewcore.formats.facts import Kind, Records
from reviewcore.formats.outbox import Outgoing
from reviewcore.settings.text import TextSettings
from reviewcore.state.head import Checkpoint
from reviewcore.storage import Folder, as_folder

_ASPECTS = TextSettings().aspects
_BATCH_ROWS = 4 * ROW_GROUP
_IS_ERASURE = pl.col("kind") == Kind.DELETE_USER.value
_IS_TOMBSTONE = _IS_ERASURE | (pl.col("kind") == Kind.LIFT_ERASURE.value)


class Archive:
    def __init__(self, data_dir: Path | Folder, durable: bool = True, aspects: int = _ASPECTS) -> None:
        self.lock = as_folder(data_dir).lock("writer")
        self.storage = as_folder(data_dir).fenced_by(self.lock)  # for all that the lock's holder writes
        self._folder = folder = self.storage / "archive"
        self.folder, self.events_folder = folder.location, (folder / "events").location
        self.announced = Mark(folder, "announced.json")  # the last reject on the rejected topic
        self.purged = Mark(folder, "purged.json")  # the last sequence whose erasure is done
        self.rewritten = Mark(folder, "rewritten.json")  # and done in Redis's append-only file too
        self.aspects = aspects  # the length of the arrays in the rows that are appended
        self._events = Segments(folder / "events", durable, events_format())
        self._rejects = Segments(folder / "rejects", durable, TableFormat(REJECT_SCHEMA))
        self.kept_rejects = KeptRejects(self._rejects)
        self._erased: dict[str, float] | None = None

    def checkpoint(self) -> Checkpoint:
        segments = self._events.listed()
        return deepcopy(segments[-1].checkpoint) if segments else Checkpoint()

    def refresh(self) -> None:
        """Lets go of its copies of a bucket's files that have been replaced since it last read them."""
        self._events.folder.files()
        self._rejects.folder.files()

    def missed(self) -> int:
        """How many accepted events never came, as when a store goes on beside a new data folder."""
        segments = self._events.listed()
        return segments[-1].through - segments[-1].appended if segments else 0

    def scan(self, after: int = 0) -> pl.LazyFrame:
        """Accepted events in order of sequence, as of this call, whenever the frame is collected."""
        rows = self._events.scan(after)
        return to_rows([], self.aspects).lazy() if rows is None else rows.filter(pl.col("sequence") > after)

    def replay(self, after: int = 0) -> Iterator[tuple[list[Event], Records, Checkpoint | None]]:
        """Batches of events with their facts. A checkpoint covers its batch and all before it."""
        for opened in self._events.walk(after):
            rows = self._events.rows_of(opened).drop(pl.selectors.starts_with("user_", "item_"))
            count, checkpoint = rows.select(pl.len()).collect().item(), deepcopy(opened.segment.checkpoint)
            for start in range(0, max(count, 1), ROW_GROUP):
                with naming_damage(opened.location):
                    batch = rows.slice(start, ROW_GROUP).collect().filter(pl.col("sequence") > after)
                last = start + ROW_GROUP >= count
                if last or batch.height:
                    yield events_of(batch), facts_in(batch), checkpoint if last else None
            after = opened.segment.through

    def batches(self, after: int, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """As `scan`, in bounded memory. It passes over the earlier rows of a segment without reading them."""
        for opened in self._events.walk(after + 1):
            with naming_damage(opened.location):
                rows = self._events.rows_of(opened)
                sequences = rows.select("sequence").collect().to_series()
            first = int(sequences.search_sorted(after, "right"))
            for start in range(first, len(sequences), _BATCH_ROWS):
                with naming_damage(opened.location):
                    batch = rows.select(columns).slice(start, _BATCH_ROWS).collect()
                yield batch
            after = opened.segment.through

    def rows_at(self, sequences: Sequence[int], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Those of these events that it holds. It reads only their row groups."""
        wanted = pl.Series(sequences, dtype=pl.Int64)

        def holding(segments: list[Segment]) -> list[Segment]:
            ends = [0, *(segment.through for segment in segments)]
            return [
                each
                for each, end in zip(segments, ends, strict=False)
                if wanted.is_between(end + 1, each.through).any()
            ]

        with self._events.snapshot(holding) as opened:
            for each in opened:
                with naming_damage(each.location):
                    rows = self._events.rows_of(each)
                    found = rows.select(columns).filter(pl.col("sequence").is_in(sequences)).collect()
                yield found

    def rejects(self, most: int) -> list[Reject]:
        """Newest first."""
        return list(reversed(self.kept_rejects.newest(most).values()))

    def export_user(self, user: str) -> list[dict[str, Any]]:
        """The user's events as they could be sent again, edits included, then their kept rejects.

        They include what each visitor did who was identified as the user.
        """
        events, is_theirs = self.scan(), pl.col("user") == user
        visitors = events.filter(is_theirs).select(pl.col("visitor").drop_nulls()).collect()["visitor"]
        behaviours = [Kind.VIEW.value, Kind.CART.value, Kind.PURCHASE.value]
        as_visitor = pl.col("user").is_in(visitors.implode()) & pl.col("kind").is_in(behaviours)
        rows = events.filter(is_theirs | as_visitor, pl.col("kind") != Kind.REANALYSIS.value).collect()
        exported: list[dict[str, Any]] = msgspec.to_builtins(events_of(rows))
        for fields, kind in zip(exported, rows["kind"], strict=True):
            if kind == Kind.LIFT_ERASURE:
                fields["type"] = "lift_erasure"
        for reject in self.kept_rejects.of_user(user).values():
            original = reject.original.decode(errors="replace")
            exported.append({"type": "rejected", "user": user, "reason": reject.reason, "original": original})
        return exported

    def copy_to(self, data_dir: Path | Folder) -> None:
        """Makes a consistent copy, even while the writer works."""
        copy = Archive(data_dir)
        copy._folder.make()
        # In this order each part is at least as new as what relies on it.
        copy.purged.set(self.purged.get())
        copy.announced.set(self.announced.get())
        self._events.copy_to(copy._events.folder)
        self._rejects.copy_to(copy._rejects.folder)

    def append(self, entries: Sequence[Outgoing]) -> None:
        """Adds what is new in these entries. The checkpoint moves last, with the events."""
        stored = self._events.latest().checkpoint
        fresh = [entry for entry in entries if reach(entry.checkpoint) > reach(stored)]
        if not fresh:
            return
        rows = to_rows(fresh, self.aspects)
        # A store that went back in time repeats itself, also within one call.
        is_new = rows["sequence"] > rows["sequence"].cum_max().shift(fill_value=0).clip(stored.sequence)
        rows = rows if is_new.all() else rows.filter(is_new)
        just_erased = _erased_until(rows.lazy())
        self.kept_rejects.append(fresh, lambda: ChainMap(just_erased, self._erased_users()))
        checkpoint = max(reversed([entry.checkpoint for entry in fresh]), key=reach)
        erased, self._erased = self._erased, None  # a write that fails may still have landed
        self._events.append(rows, checkpoint, checkpoint.sequence)
        if erased is not None:
            erased |= just_erased
            self._erased = erased

    def compact(self) -> bool:
        """Merges one run of small segments. Says whether it found one."""
        return self._events.compact() or self._rejects.compact()

    def forget_browsing(self, before: float) -> None:
        """Drops the views and carts from before that time. As an erasure does, it leaves gaps."""
        self._events.delete(
            pl.col("kind").is_in([Kind.VIEW.value, Kind.CART.value]) & (pl.col("time") < before)
        )

    def latest_sequence(self) -> int:
        """As in `checkpoint`, without opening a file. For the one who writes."""
        return self._events.latest().through

    def purge(self, also: Callable[[Mapping[str, int]], object] = lambda _: None) -> list[str]:
        """Removes all but the tombstones of the users erased since the last purge, and names them.

        `also` gets each with the sequence of their erasure, and is called again if a crash cuts it short.
        """
        through = self._events.latest().through
        erasures = self.scan(self.purged.get()).filter(_IS_ERASURE).select("user", "sequence").collect()
        latest: dict[str, int] = dict(erasures.iter_rows())
        if not latest:
            return []
        erased_at = pl.col("user").replace_strict(latest, default=0, return_dtype=pl.Int64)
        self._events.delete((pl.col("sequence") < erased_at) & ~_IS_TOMBSTONE)
        self.kept_rejects.blank({user: self._erased_users()[user] for user in latest})
        also(latest)
        self.purged.set(through)
        return list(latest)

    def _erased_users(self) -> dict[str, float]:
        if self._erased is None:
            self._erased = _erased_until(self.scan())
        return self._erased


def _erased_until(rows: pl.LazyFrame) -> dict[str, float]:
    until = pl.when(_IS_ERASURE).then(math.inf).otherwise("logged")
    return dict(rows.filter(_IS_TOMBSTONE).select("user", until).collect().iter_rows())
