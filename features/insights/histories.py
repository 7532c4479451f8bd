"""Lines reviews up by item and time, and chooses the moments at which a rise might have begun."""

import numpy as np
from numpy.typing import NDArray

from features.insights.rises import FEWEST_COMPLAINTS, Counts, Floats, Rises

# How many reviews from before the days in question make an item's baseline, and how few will do.
BASELINE_REVIEWS, FEWEST_EARLIER = 500, 10
# A split is tried this many reviews from the end: at every one at first, then ever further apart.
_DISTANCES = np.unique(np.rint(FEWEST_COMPLAINTS * 1.15 ** np.arange(150))).astype(np.int64)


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
        self.ends: Counts = np.append(firsts[1:], len(items))[: len(firsts)]
        recent = recent[items[firsts]]
        # Reviews of one time stay together, so that a time alone says which of them were counted.
        moments = np.flatnonzero(is_new_item | (np.diff(times, prepend=-1) != 0))

        def rounded(positions: Counts) -> Counts:
            return moments[np.searchsorted(moments, positions, "right") - 1]

        self.starts = rounded(np.maximum(firsts, self.ends - recent - BASELINE_REVIEWS))
        tries = np.searchsorted(_DISTANCES, recent) + 1
        owners = np.repeat(np.arange(len(firsts)), tries)
        turns = np.arange(len(owners)) - np.repeat(np.cumsum(tries) - tries, tries)
        splits = rounded(self.ends[owners] - np.minimum(_DISTANCES[turns], recent[owners]))
        kept = (splits - self.starts[owners] >= FEWEST_EARLIER) & (np.diff(splits, prepend=-1) != 0)
        self.splits, owners = splits[kept], owners[kept]
        self.rises = Rises(owners, self.ends - self.starts, self.ends[owners] - self.splits)

    def weigh(self, complains: NDArray[np.bool_]) -> tuple[Floats, Counts]:
        """For each item, the evidence of a rise and the position at which it most likely began."""
        so_far = np.zeros(len(complains) + 1, np.int32)
        np.cumsum(complains, dtype=np.int32, out=so_far[1:])
        totals = so_far[self.ends].astype(np.int64)
        evidence, likeliest = self.rises.weigh(
            totals - so_far[self.starts], totals[self.rises.item] - so_far[self.splits]
        )
        return evidence, self.splits[likeliest] if len(self.splits) else likeliest
