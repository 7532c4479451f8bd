"""Lines reviews up by item and time, and chooses the moments at which a rise might have begun."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.insights.rises import (
    FEWEST_COMPLAINTS,
    FEWEST_EARLIER,
    LEAST_RISE,
    Counts,
    Floats,
    Prior,
    Rises,
    Tallies,
)

# A rise is new if it began within the days in question or, since few reviews prove nothing, within so many.
NEW_REVIEWS = 120
BASELINE_REVIEWS = 500  # the most that count from before those
# The prior rests on early reviews, or else items that go wrong together would excuse one another.
EARLY_SHARE = 1 / 3  # of an item's history, at least
# A split is tried this many reviews from the end: at every one at first, then ever further apart.
_DISTANCES = np.unique(np.rint(FEWEST_COMPLAINTS * 1.15 ** np.arange(150))).astype(np.int64)


class NewRises(NamedTuple):
    """One for an item at most. Its baseline runs from start to split, and the rise from there to the end."""

    evidence: Floats
    starts: Counts
    splits: Counts
    ends: Counts


class Histories:
    """Of the items with enough reviews since `since`. Positions are places in `order`."""

    def __init__(self, items: NDArray[np.int32], times: Floats, since: float) -> None:
        recent = np.bincount(items[times >= since], minlength=items.max(initial=0) + 1)
        active = np.flatnonzero((recent >= FEWEST_COMPLAINTS)[items])
        by_time = active[np.argsort(times[active], kind="stable")]
        # Sorting packed integers is several times quicker than sorting by two keys.
        packed = np.sort(items[by_time].astype(np.int64) << 32 | np.arange(len(by_time)))
        self.order = by_time[packed & 0xFFFFFFFF]
        items, times = items[self.order], times[self.order]

        is_new_item = np.diff(items, prepend=-1) != 0
        firsts = np.flatnonzero(is_new_item)
        ends = np.append(firsts[1:], len(items))[: len(firsts)]
        # Reviews of one time stay together, so that a time alone says which of them were counted.
        moments = np.flatnonzero(is_new_item | (np.diff(times, prepend=-1) != 0))

        def rounded(positions: Counts) -> Counts:
            return moments[np.searchsorted(moments, positions, "right") - 1]

        self._ends, self._in_days = ends, ends - recent[items[firsts]]
        self._new = rounded(np.maximum(firsts, np.minimum(self._in_days, ends - NEW_REVIEWS)))
        self._starts = rounded(np.maximum(firsts, self._new - BASELINE_REVIEWS))
        self._early = np.maximum(
            self._new, ends - ((ends - self._starts) * (1 - EARLY_SHARE)).astype(np.int64)
        )
        tries = np.searchsorted(_DISTANCES, ends - self._starts - FEWEST_EARLIER, "right")
        owners = np.repeat(np.arange(len(firsts)), tries)
        turns = np.arange(len(owners)) - np.repeat(np.cumsum(tries) - tries, tries)
        splits = rounded(ends[owners] - _DISTANCES[turns])
        is_distinct = np.diff(splits, prepend=-1) != 0
        self._splits, owners = splits[is_distinct], owners[is_distinct]
        self._rises = Rises.at(owners, ends[owners] - self._splits, ends - self._new)

    def new_rises(self, complains: NDArray[np.bool_], least_evidence: float) -> NewRises:
        """Among reviews in `order`. An older rise is no news: the baseline then begins with it."""
        so_far = np.zeros(len(complains) + 1, np.int32)
        np.cumsum(complains, dtype=np.int32, out=so_far[1:])

        def tally(firsts: Counts, ends: Counts) -> Tallies:
            return Tallies((so_far[ends] - so_far[firsts]).astype(np.int64), ends - firsts)

        starts, ends, owners = self._starts.copy(), self._ends, self._rises.item
        prior, recent = Prior.of(tally(starts, self._early)), so_far[ends][owners] - so_far[self._splits]
        evidence, splits = np.full(len(ends), -np.inf), starts.copy()
        is_open = tally(self._in_days, ends).complaints > 0
        while is_open.any():
            found, likeliest = self._rises.weigh(
                tally(starts, ends), recent * is_open[owners], prior, least_evidence
            )
            evidence[is_open] = found[is_open]
            is_open &= found >= least_evidence
            splits[is_open] = self._splits[likeliest[is_open]]
            is_open &= splits < self._new
            starts[is_open] = splits[is_open]

        at = np.flatnonzero(evidence >= least_evidence)
        # One that began before the days may be over by now.
        before = tally(starts[at], splits[at])
        lately = tally(np.maximum(splits[at], self._in_days[at]), ends[at])
        at = at[np.divide(*lately) > np.divide(*before) + LEAST_RISE / 2]
        return NewRises(evidence[at], starts[at], splits[at], ends[at])
