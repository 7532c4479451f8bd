"""The reviews whose analysis is out of date, and the messages that bring them a new one."""

import time
from collections.abc import Sequence

import msgspec
import polars as pl

from features.analyser import Reader, facts_of
from reviewcore.archive import Archive
from reviewcore.archive.rows import events_of
from reviewcore.contract import wire
from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import FACT, Kind
from trainers.jobs.corpus import IS_ERASURE, WORDS

_IS_ANALYSIS = pl.col("kind").is_in([Kind.REVIEW.value, Kind.REANALYSIS.value])
_REPLACES = _IS_ANALYSIS | (pl.col("kind") == Kind.DELETE_REVIEW.value)
_KEYS = (pl.struct("user", "item").hash().alias("pair"), pl.col("user").hash().alias("writer"))
_SCHEMA = {
    "sequence": pl.Int64,
    "time": pl.Float64,
    "revision": pl.UInt32,
    "pair": pl.UInt64,
    "writer": pl.UInt64,
}


class Backlog:
    """The latest row of each standing review with text whose revision is under a target.

    It is worked out from the archive alone, so a restart loses nothing. It takes 36 bytes a review.
    """

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._rows, self._through, self._target = pl.DataFrame(schema=_SCHEMA), 0, 0

    def update(self, target: int, through: int) -> None:
        if target != self._target:
            self._rows, self._through, self._target = self._rows.clear(), 0, target
        if not target or through <= self._through:
            return
        new = self._archive.scan(self._through).filter(pl.col("sequence") <= through)
        outdated = new.filter(_IS_ANALYSIS & (pl.col("revision") < target)).filter(WORDS != "")
        outdated = outdated.select("sequence", "time", "revision", *_KEYS)
        rows = pl.concat([self._rows, outdated.collect(engine="streaming")])
        if len(rows):
            later = (
                new.filter(_REPLACES | IS_ERASURE)
                .select("sequence", "kind", *_KEYS)
                .collect(engine="streaming")
            )
            for key, ends in (("pair", later.filter(_REPLACES)), ("writer", later.filter(IS_ERASURE))):
                last = ends.group_by(key).agg(ended=pl.col("sequence").max())
                rows = rows.join(last, on=key, how="left", maintain_order="left")
                rows = rows.filter(pl.col("sequence") >= pl.col("ended").fill_null(0)).drop("ended")
        self._rows, self._through = rows, through

    def count(self, under: int) -> int:
        return int((self._rows["revision"] < under).sum())

    def newest(self, under: int, most: int, among: pl.Series | None = None) -> list[int]:
        """Sequences, by the review's own time. `among` narrows them."""
        rows = self._rows.filter(pl.col("revision") < under)
        rows = rows if among is None else rows.filter(pl.col("sequence").is_in(among.implode()))
        return rows.top_k(most, by=["time", "sequence"])["sequence"].to_list()

    def take(self, sequences: Sequence[int], revision: int) -> list[Event]:
        """Their reviews, which count as having that revision from now on."""
        if not sequences:
            return []
        chosen = pl.col("sequence").is_in(sequences)
        rows = self._archive.scan(min(sequences) - 1).filter(pl.col("sequence") <= max(sequences), chosen)
        events = events_of(rows.collect(engine="streaming"))
        marked = pl.when(chosen).then(pl.lit(revision, pl.UInt32)).otherwise("revision")
        self._rows = self._rows.with_columns(revision=marked).filter(pl.col("revision") < self._target)
        return events

    def forget(self) -> None:
        """After a failure: what was taken and never sent is found again by the next update."""
        self._target = 0


def reanalyses(reviews: Sequence[Event], reader: Reader) -> list[Analysed]:
    messages = []
    for events in wire.in_messages(reviews, lambda event: len(msgspec.msgpack.encode(event)) + FACT.itemsize):
        facts = facts_of(events, reader)
        facts["kind"], facts["logged"] = Kind.REANALYSIS, time.time()
        messages.append(Analysed(events, facts.tobytes()))
    return messages
