"""Which reviews a pair may see. Every input of the towers is looked up through this module."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

Side = Literal["user", "item"]
SIDES: tuple[Side, Side] = ("user", "item")
OTHER: dict[Side, Side] = {"user": "item", "item": "user"}
NONE = -1

Rows = NDArray[np.int64]
Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Visibility:
    """For each query, the reviews in rows below `before`, but for the row `without`."""

    before: Rows
    without: Rows

    @classmethod
    def of_pairs(cls, rows: Rows, known: int, causal: bool) -> Self:
        """A pair sees the reviews before it or, in the papers' protocol, the first `known` but its own."""
        return cls(rows if causal else np.full_like(rows, known), rows)

    def widened(self) -> "Visibility":
        """The same, for queries that have one more axis."""
        return Visibility(self.before[..., None], self.without[..., None])


class History:
    """The reviews of each user, or of each item, in log order. Their owner is a number, or NONE.

    >>> history = History(pl.Series(["ann", "bo", "ann", "ann"]))
    >>> last_pair = Visibility.of_pairs(np.array([3]), known=4, causal=True)
    >>> history.latest(history.find(pl.Series(["ann"])), last_pair, count=3)
    array([[-1,  0,  2]])
    """

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids.unique(maintain_order=True)
        self.owners = self.find(ids)
        self._order = np.argsort(self.owners, kind="stable")
        self._span = len(ids) + 1
        self._keys = self.owners[self._order] * self._span + self._order
        self._starts = np.searchsorted(self._keys, np.arange(len(self.ids)) * self._span)
        self._places = np.argsort(self._order)

    def find(self, ids: pl.Series) -> Rows:
        numbers = pl.int_range(len(self.ids), eager=True)
        return ids.replace_strict(self.ids, numbers, default=NONE, return_dtype=pl.Int64).to_numpy()

    def latest(self, owners: Rows, visible: Visibility, count: int) -> Rows:
        """Rows of each owner's latest visible reviews, oldest first, with NONE in front where too few."""
        start, end, hidden = self._ranges(owners, visible)
        places = end[..., None] + np.arange(-count, 0)
        places -= places <= np.where(hidden, self._places[visible.without], -count - 1)[..., None]
        return np.where(places >= start[..., None], self._order[np.maximum(places, 0)], NONE)

    def running(self, values: Floats) -> Floats:
        """Prepares one row of values a review for `total`."""
        return np.vstack([np.zeros(values.shape[1]), values[self._order].cumsum(0, dtype=np.float64)])

    def total(self, running: Floats, owners: Rows, visible: Visibility) -> Floats:
        """Sums over all of each owner's visible reviews."""
        start, end, hidden = self._ranges(owners, visible)
        own = self._places[visible.without]
        sums = running[end] - running[start] - hidden[..., None] * (running[own + 1] - running[own])
        return np.asarray(sums * (end - start > hidden)[..., None])  # nothing visible is exactly 0

    def _ranges(self, owners: Rows, visible: Visibility) -> tuple[Rows, Rows, NDArray[np.bool_]]:
        start = np.where(owners == NONE, 0, self._starts[owners])
        end = np.searchsorted(self._keys, owners * self._span + visible.before)
        own = (
            (visible.without != NONE)
            & (visible.without < visible.before)
            & (self.owners[visible.without] == owners)
        )
        return start, end, own
