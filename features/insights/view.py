"""The table as one question sees it: under today's names for the aspects, and without suspicious bursts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.insights.table import ReviewTable
from reviewcore.contract.events import BadEvent, to_time
from reviewcore.errors import BadInput
from reviewcore.formats.facts import SENTIMENT_SCALE

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
# For an item's id, the first and the last sequence of each of its suspicious bursts.
Bursts = Mapping[str, Sequence[tuple[int, int]]]

# A review praises or faults an aspect if its mean sentiment about it is further than this from 0.
NEUTRAL_WITHIN = int(0.2 * SENTIMENT_SCALE)


class Opinions(NamedTuple):
    """What each of some reviews says of one aspect."""

    mentions: NDArray[np.int16]
    sentiment: NDArray[np.int16]  # summed over the mentions, times SENTIMENT_SCALE

    @property
    def praises(self) -> Mask:
        return self.sentiment > NEUTRAL_WITHIN * self.mentions

    @property
    def complains(self) -> Mask:
        return self.sentiment < -NEUTRAL_WITHIN * self.mentions


@dataclass(frozen=True)
class View:
    table: ReviewTable
    names: Sequence[str]  # by aspect slot; empty for one that is hidden or merged into another
    bursts: Bursts = field(default_factory=dict)
    # By slot. An analysis of a lower revision did not know the aspect, and has yet to be made again.
    first_revisions: Sequence[int] = ()

    @property
    def aspects(self) -> list[str]:
        return [name for name in self.names if name]

    def slot(self, aspect: str) -> int:
        if aspect not in self.aspects:
            known = ", ".join(self.aspects) or "none yet"
            raise BadInput(f"bad query: `{aspect[:40]}` is not an aspect. The aspects are {known}")
        return self.names.index(aspect)

    def first_revision(self, aspect: str) -> int:
        """An analysis of revision 0 knew no aspects at all."""
        return max(self.first_revisions[self.slot(aspect)], 1) if self.first_revisions else 1

    def rows(
        self,
        item: str | None = None,
        category: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> Rows:
        """The reviews that count, from `since` up to but without `until`."""
        table, catalogue = self.table, self.table.catalogue
        chosen = table.stands if item is None else table.stands & (table.item == catalogue.number(item))
        if category is not None:
            chosen = chosen & self._are_among(list(catalogue.members.get(category, ())), table.item)
        if since is not None:
            chosen = chosen & (table.time >= seconds_of(since, "since"))
        if until is not None:
            chosen = chosen & (table.time < seconds_of(until, "until"))
        return self._without_bursts(np.flatnonzero(chosen))

    def suspects(self, item: str, first: int, last: int) -> Rows:
        """The standing reviews that came during a burst, without proof of purchase."""
        table = self.table
        rows = np.flatnonzero(table.stands & (table.item == table.catalogue.number(item)))
        arrivals = table.arrival[rows]
        return np.compress((first <= arrivals) & (arrivals <= last) & ~table.is_verified[rows], rows)

    def opinions(self, rows: Rows, aspect: str) -> Opinions:
        slot, table = self.slot(aspect), self.table
        if slot not in table.mentions:
            return Opinions(np.zeros(len(rows), np.int16), np.zeros(len(rows), np.int16))
        return Opinions(table.mentions[slot][rows].astype(np.int16), table.aspect_sentiment[slot][rows])

    def complaints(self, aspect: str) -> Mask:
        """Whether each row of the table faults it, be it one that counts or not."""
        slot, table = self.slot(aspect), self.table
        if slot not in table.mentions:
            return np.zeros_like(table.stands)
        return Opinions(table.mentions[slot].astype(np.int16), table.aspect_sentiment[slot]).complains

    def mentioning(self, rows: Rows, aspect: str) -> tuple[Rows, Opinions]:
        mentions = self.table.mentions.get(self.slot(aspect))
        rows = rows[:0] if mentions is None else rows[np.flatnonzero(mentions[rows] > 0)]
        return rows, self.opinions(rows, aspect)

    def _without_bursts(self, rows: Rows) -> Rows:
        if not self.bursts:
            return rows
        table = self.table
        spans = {table.catalogue.number(item): spans for item, spans in self.bursts.items()}
        spans.pop(-1, None)
        doubted = np.flatnonzero(self._are_among(list(spans), table.item[rows]) & ~table.is_verified[rows])
        doubted = doubted[np.argsort(table.item[rows[doubted]])]
        items, sequences = table.item[rows[doubted]], table.arrival[rows[doubted]]
        counts = np.ones(len(rows), np.bool_)
        for item, of_item in spans.items():
            own = slice(*np.searchsorted(items, [item, item + 1]))
            for first, last in of_item:
                counts[doubted[own]] &= (sequences[own] < first) | (sequences[own] > last)
        return rows[counts]

    def _are_among(self, chosen: list[int], items: NDArray[np.int32]) -> Mask:
        is_chosen = np.zeros(len(self.table.catalogue.ids), np.bool_)
        is_chosen[chosen] = True
        return is_chosen[items]


def seconds_of(moment: str, parameter: str) -> float:
    try:
        return to_time(moment, now=math.inf) or 0.0
    except BadEvent as error:
        raise BadInput(f"bad query: `{parameter}` {error.problem}") from None
