"""The archive: every accepted event with its facts and pre-review features, and the kept rejects.

Any process may read it at any time. Only one may change it: the one that holds `lock`.
"""

import math
import shutil
from collections import ChainMap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from filelock import FileLock

from reviewcore.analysed import Reject
from reviewcore.archive import rejects as reject_rows
from reviewcore.archive.marks import Mark
from reviewcore.archive.rows import events_of, facts_in, to_rows
from reviewcore.archive.segments import ROW_GROUP, Segments
from reviewcore.events import Event
from reviewcore.facts import Kind, Records
from reviewcore.files import written_whole
from reviewcore.head import Checkpoint
from reviewcore.outbox import Outgoing
from reviewcore.settings.text import TextSettings

_ASPECTS = TextSettings().aspects
_IS_ERASURE = pl.col("kind") == Kind.DELETE_USER.value
_IS_TOMBSTONE = _IS_ERASURE | (pl.col("kind") == Kind.LIFT_ERASURE.value)


def reach(checkpoint: Checkpoint) -> tuple[int, int]:
    """Orders checkpoints by how much they cover. Offsets cannot: they restart with their topic."""
    return checkpoint.sequence, sum(checkpoint.rejected.values())


class Archive:
    def __init__(self, data_dir: Path, durable: bool = True, aspects: int = _ASPECTS) -> None:
        self.folder = data_dir.absolute() / "archive"
        self.lock = FileLock(data_dir / "writer.lock", thread_local=False)
        self.announced = Mark(self.folder / "announced.json")  # the last reject on the rejected topic
        self._purged = Mark(self.folder / "purged.json")  # the last sequence whose erasure is done
        self._aspects = aspects
        self.events_folder = self.folder / "events"
        self._events = Segments(self.events_folder, durable)
        self._rejects = Segments(self.folder / "rejects", durable)
        self._erased: dict[str, float] | None = None

    def checkpoint(self) -> Checkpoint:
        with self._events.snapshot() as opened:
            return opened[-1].segment.checkpoint if opened else Checkpoint()

    def scan(self, after: int = 0) -> pl.LazyFrame:
        """Accepted events in order of sequence, as of this call, whenever the frame is collected."""
        rows = _scan(self._events, after)
        return to_rows([], self._aspects).lazy() if rows is None else rows.filter(pl.col("sequence") > after)

    def replay(self, after: int = 0) -> Iterator[tuple[list[Event], Records, Checkpoint | None]]:
        """Batches of events with their facts. A checkpoint covers its batch and all before it."""
        with self._events.snapshot() as opened:
            for part in opened:
                if part.segment.through < after:
                    continue
                rows = part.rows().drop(pl.selectors.starts_with("user_", "item_"))
                count = rows.select(pl.len()).collect().item()
                for start in range(0, max(count, 1), ROW_GROUP):
                    batch = rows.slice(start, ROW_GROUP).collect().filter(pl.col("sequence") > after)
                    last = start + ROW_GROUP >= count
                    if last or batch.height:
                        yield events_of(batch), facts_in(batch), part.segment.checkpoint if last else None

    def rejects(self, most: int) -> list[Reject]:
        """Newest first."""
        rows = _scan(self._rejects, 0)
        return [] if rows is None else [*reject_rows.rejects_of(rows.tail(most).collect()).values()][::-1]

    def rejects_after(self, number: int, most: int) -> dict[int, Reject]:
        """Oldest first, by their numbers."""
        rows = _scan(self._rejects, number)
        if rows is None:
            return {}
        return reject_rows.rejects_of(
            rows.filter(pl.col("number").is_between(number + 1, number + most)).collect()
        )

    def export_user(self, user: str) -> list[dict[str, Any]]:
        """The user's events as they could be sent again, edits included, then their kept rejects."""
        own = pl.col("user") == user
        rows = self.scan().filter(own, pl.col("kind") != Kind.REANALYSIS.value).collect(engine="streaming")
        exported: list[dict[str, Any]] = msgspec.to_builtins(events_of(rows))
        for fields, kind in zip(exported, rows["kind"], strict=True):
            if kind == Kind.LIFT_ERASURE:
                fields["type"] = "lift_erasure"
        if (rejects := _scan(self._rejects, 0)) is not None:
            for reject in reject_rows.rejects_of(rejects.filter(own).collect()).values():
                original = reject.original.decode(errors="replace")
                exported.append(
                    {"type": "rejected", "user": user, "reason": reject.reason, "original": original}
                )
        return exported

    def copy_to(self, data_dir: Path) -> None:
        """Makes a consistent copy, even while the writer works."""
        copy = Archive(data_dir)
        copy.folder.mkdir(parents=True)
        # In this order each part is at least as new as what relies on it.
        copy._purged.set(self._purged.get())
        copy.announced.set(self.announced.get())
        for segments, target in ((self._events, copy._events), (self._rejects, copy._rejects)):
            target.folder.mkdir()
            with segments.snapshot() as opened:
                for segment, file in opened:
                    with written_whole(target.folder / segment.name) as draft, draft.open("wb") as out:
                        shutil.copyfileobj(file, out)

    def append(self, entries: Sequence[Outgoing]) -> None:
        """Adds what is new in these entries. The checkpoint moves last, with the events."""
        stored = self._events.latest().checkpoint
        fresh = [entry for entry in entries if reach(entry.checkpoint) > reach(stored)]
        if not fresh:
            return
        rows = to_rows(fresh, self._aspects)
        # A store that went back in time repeats itself, also within one call.
        sequence = pl.col("sequence")
        if not (rows["sequence"].diff().fill_null(rows["sequence"] - stored.sequence) > 0).all():
            rows = rows.filter(sequence > sequence.cum_max().shift(fill_value=0).clip(stored.sequence))
        tombstones = rows.select("kind", "user", "logged").filter(_IS_TOMBSTONE)
        self._append_rejects(fresh, _erased_until(tombstones))
        checkpoint = max(reversed([entry.checkpoint for entry in fresh]), key=reach)
        self._events.append(rows, checkpoint, checkpoint.sequence)
        if self._erased is not None:
            self._erased |= _erased_until(tombstones)

    def compact(self) -> bool:
        """Merges one run of small segments. Says whether it found one."""
        return self._events.compact() or self._rejects.compact()

    def purge(self) -> list[str]:
        """Removes what the users erased since the last purge left, except their tombstones. Names them."""
        through = self._events.latest().through
        erasures = self.scan(self._purged.get()).filter(_IS_ERASURE).select("user", "sequence").collect()
        latest: dict[str, int] = dict(erasures.iter_rows())
        if not latest:
            return []
        erased_at = pl.col("user").replace_strict(latest, default=0, return_dtype=pl.Int64)
        gone = ((pl.col("sequence") < erased_at) & ~_IS_TOMBSTONE).fill_null(False)
        for segment in self._events.tidy():
            rows = self._events.read(segment)
            if rows.select(gone.any()).collect().item():
                self._events.write(segment, rows.filter(~gone))

        erased = self._erased_users()
        for segment in self._rejects.tidy():
            rows = self._rejects.read(segment)
            if numbers := reject_rows.holding(rows, {user: erased[user] for user in latest}):
                blanked = pl.when(pl.col("number").is_in(numbers)).then(pl.lit(b"")).otherwise("original")
                self._rejects.write(segment, rows.with_columns(original=blanked))
        self._purged.set(through)
        return list(latest)

    def _append_rejects(self, entries: Sequence[Outgoing], just_erased: dict[str, float]) -> None:
        if not any(entry.rejects for entry in entries):
            return
        latest = self._rejects.latest()
        covered, new = latest.checkpoint, []
        for entry in entries:
            if reach(entry.checkpoint) > reach(covered):
                new += [
                    r for r in entry.rejects if (r.offset, r.index) >= covered.sources.get(r.source, (0, 0))
                ]
                covered = entry.checkpoint
        if new:
            erased = ChainMap(just_erased, self._erased_users())
            kept = [reject_rows.without_content(reject, erased) for reject in new]
            self._rejects.append(
                reject_rows.to_rows(kept, latest.through), covered, latest.through + len(new)
            )

    def _erased_users(self) -> dict[str, float]:
        if self._erased is None:
            tombstones = self.scan().select("kind", "user", "logged").filter(_IS_TOMBSTONE)
            self._erased = _erased_until(tombstones.collect(engine="streaming"))
        return self._erased


def _erased_until(tombstones: pl.DataFrame) -> dict[str, float]:
    """When each user's erasure was lifted, which is never for most."""
    return {
        user: math.inf if kind == Kind.DELETE_USER else logged
        for kind, user, logged in tombstones.iter_rows()
    }


def _scan(segments: Segments, after: int) -> pl.LazyFrame | None:
    with segments.snapshot() as opened:
        files = [file for segment, file in opened if segment.through > after]
        return pl.scan_parquet(files) if files else None
