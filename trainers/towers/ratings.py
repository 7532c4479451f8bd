"""What the stars alone say of a user or an item: the statistics behind the bias terms."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from trainers.towers.history import NONE, OTHER, SIDES, Floats, History, Rows, Side, Visibility

# Each mean is shrunk as though this many average reviews came with it. The fit weighs the two.
LIGHT_SHRINKAGE, HEAVY_SHRINKAGE = 2, 15
PLAIN_SHRINKAGE = 8  # of the plain bias model, which has only one
RECENCY_WEIGHTS = np.array([0.05, 0.1, 0.2])  # of the latest residuals, oldest first
TOP_STARS, LOW_BELOW = 5, 3
# Of an owner's statistics, the first are its shrunk counts, and the next is its mean residual.
COUNTS, STATISTICS = 2, 12


class GlobalStars(NamedTuple):
    """Of the reviews that a model learned from."""

    mean: float
    top: float  # the share of five stars
    low: float  # and of fewer than three

    @classmethod
    def of(cls, stars: pl.Series) -> Self:
        given = stars.drop_nulls().to_numpy()
        return cls(float(given.mean()), float(np.mean(given == TOP_STARS)), float(np.mean(given < LOW_BELOW)))


class Ratings:
    """The stars of a frame of reviews. Rows from `known` on are held out, unless `causal`."""

    def __init__(self, reviews: pl.DataFrame, norms: GlobalStars, known: int, causal: bool) -> None:
        self.histories = {side: History(reviews[side]) for side in SIDES}
        self.stars = reviews["rating"].cast(pl.Float64).fill_null(0).to_numpy()
        self.rated = self.stars > 0
        centred = (self.stars - norms.mean) * self.rated
        self._own = np.column_stack([self.rated, centred])
        self._running = {side: self.histories[side].running(self._own) for side in SIDES}
        self._archived = {
            side: _archived(reviews, side, norms.mean)
            for side in SIDES
            if causal and f"{side}_reviews" in reviews
        }
        visible = Visibility.of_pairs(np.arange(len(reviews)), known, causal)
        # A review's stars, less what the other side's bias would lead one to expect.
        self.residuals = {
            side: (centred - self.plain_bias(OTHER[side], self.histories[OTHER[side]].owners, visible))
            * self.rated
            for side in SIDES
        }
        extremes = np.column_stack(
            [(self.stars == TOP_STARS) - norms.top, (self.stars < LOW_BELOW) - norms.low]
        )
        self._running_details = {
            side: self.histories[side].running(self._details(side, extremes * self.rated[:, None], visible))
            for side in SIDES
        }

    def _details(self, side: Side, extremes: Floats, visible: Visibility) -> Floats:
        """[review, (rated, residuals of stars, top stars and low stars, the other side's log count)]"""
        others = self.histories[OTHER[side]]
        sums = others.total(others.running(np.column_stack([self.rated, extremes])), others.owners, visible)
        counts, totals = np.hsplit(sums, [1])
        beyond_others = extremes - totals / (counts + PLAIN_SHRINKAGE)
        details = np.column_stack([self.rated, self.residuals[side], beyond_others, np.log1p(counts)])
        return np.asarray(details * self.rated[:, None])

    def plain_bias(self, side: Side, owners: Rows, visible: Visibility) -> Floats:
        """The plain bias term: the shrunk distance of the owner's mean from everyone's."""
        count, total = self._count_and_total(side, owners, visible).T
        return np.asarray(total / (count + PLAIN_SHRINKAGE))

    def statistics(self, side: Side, owners: Rows, visible: Visibility) -> Floats:
        """STATISTICS numbers for each owner, all 0 for one with no stars."""
        count, total = self._count_and_total(side, owners, visible).T
        history = self.histories[side]
        rated, details = np.hsplit(history.total(self._running_details[side], owners, visible), [1])
        latest = history.latest(owners, visible, len(RECENCY_WEIGHTS))
        recent = np.where(latest == NONE, 0, self.residuals[side][latest]) @ RECENCY_WEIGHTS
        return np.column_stack(
            [
                count / (count + LIGHT_SHRINKAGE),
                count / (count + HEAVY_SHRINKAGE),
                *(details / (rated + strength) for strength in (LIGHT_SHRINKAGE, HEAVY_SHRINKAGE)),
                total / (count + HEAVY_SHRINKAGE),
                recent,
            ]
        )

    def _count_and_total(self, side: Side, owners: Rows, visible: Visibility) -> Floats:
        """How many stars were given, and their summed distance from the mean, over all history."""
        history = self.histories[side]
        if side not in self._archived:
            return history.total(self._running[side], owners, visible)
        archived, last = self._archived[side], history.latest(owners, visible, count=1).ravel()
        after_last = (archived[last] + self._own[last]) * (last != NONE)[:, None]
        of_pair = (visible.without != NONE) & (owners != NONE)
        return np.where(of_pair[:, None], archived[visible.without], after_last)


def _archived(reviews: pl.DataFrame, side: Side, mean: float) -> Floats:
    distance = pl.col(f"{side}_mean_rating").cast(pl.Float64).fill_nan(None)
    distance = pl.when(distance > 0).then(distance - mean)
    count = pl.col(f"{side}_reviews").cast(pl.Float64) * distance.is_not_null()
    return reviews.select(count=count, total=count * distance).fill_null(0).to_numpy()
