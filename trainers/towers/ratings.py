"""What the stars alone say of a user or an item: the statistics behind the bias terms."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trainers.towers.history import NONE, OTHER, SIDES, Floats, History, Rows, Side, Sight

# Each mean is shrunk as though this many average reviews came with it. The fit weighs the two.
LIGHT, HEAVY = 2, 15
PLAIN = 8  # the one strength of the plain bias model
COUNTS, STATISTICS = 2, 12


class Norms(NamedTuple):
    """Of the reviews that a model learned from."""

    mean: float
    top: float  # the share of five stars
    low: float  # and of fewer than three

    @classmethod
    def of(cls, stars: pl.Series) -> Self:
        given = stars.drop_nulls().to_numpy()
        return cls(float(given.mean()), float(np.mean(given == 5)), float(np.mean(given < 3)))


class Ratings:
    """The stars of a frame of reviews. Rows from `known` on are held out, unless `causal`."""

    def __init__(self, reviews: pl.DataFrame, norms: Norms, known: int, causal: bool) -> None:
        self.histories = {side: History(reviews[side]) for side in SIDES}
        self.stars = reviews["rating"].cast(pl.Float64).fill_null(0).to_numpy()
        self.rated = self.stars > 0
        self._own = np.column_stack([self.rated, (self.stars - norms.mean) * self.rated])
        self._running = {side: self.histories[side].running(self._own) for side in SIDES}
        self._archived = {
            side: _archived(reviews, side, norms.mean)
            for side in SIDES
            if causal and f"{side}_reviews" in reviews
        }
        self._sight = sight = Sight.of_pairs(np.arange(len(reviews)), known, causal)
        # A review's stars, less what the other side's record would lead one to expect.
        self.surprise = {
            side: (self._own[:, 1] - self.lean(OTHER[side], self.histories[OTHER[side]].owners, sight))
            * self.rated
            for side in SIDES
        }
        extremes = np.column_stack([(self.stars == 5) - norms.top, (self.stars < 3) - norms.low])
        self.details = {side: self._details(side, extremes * self.rated[:, None]) for side in SIDES}
        self._running_details = {side: self.histories[side].running(self.details[side]) for side in SIDES}

    def beyond(self, side: Side, values: Floats, counted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Each review's values, less the shrunk mean on its other side; and how many that mean rests on."""
        others = self.histories[OTHER[side]]
        sums = others.total(others.running(np.column_stack([counted, values])), others.owners, self._sight)
        return (values - sums[:, 1:] / (sums[:, :1] + PLAIN)) * counted[:, None], sums[:, 0]

    def _details(self, side: Side, extremes: Floats) -> Floats:
        """[review, (rated, surprise, of five stars, of low stars, how well known the other side is)]"""
        unusual, counts = self.beyond(side, extremes, self.rated)
        return np.column_stack([self.rated, self.surprise[side], unusual, np.log1p(counts) * self.rated])

    def lean(self, side: Side, owners: Rows, sight: Sight) -> Floats:
        """The plain bias term: the shrunk distance of the owner's mean from everyone's."""
        count, total = self._record(side, owners, sight).T
        return np.asarray(total / (count + PLAIN))

    def statistics(self, side: Side, owners: Rows, sight: Sight) -> Floats:
        """STATISTICS numbers for each owner, all 0 for one with no stars."""
        count, total = self._record(side, owners, sight).T
        details = self.histories[side].total(self._running_details[side], owners, sight)
        latest = self.histories[side].latest(owners, sight, 3)
        recent = np.where(latest == NONE, 0, self.surprise[side][latest]) @ np.array([0.05, 0.1, 0.2])
        return np.column_stack(
            [
                count / (count + LIGHT),
                count / (count + HEAVY),
                *(details[:, 1:] / (details[:, :1] + strength) for strength in (LIGHT, HEAVY)),
                total / (count + HEAVY),
                recent,
            ]
        )

    def _record(self, side: Side, owners: Rows, sight: Sight) -> Floats:
        """How many stars were given, and their summed distance from the mean, over all history."""
        history = self.histories[side]
        if side not in self._archived:
            return history.total(self._running[side], owners, sight)
        archived, last = self._archived[side], history.latest(owners, sight, 1)[:, 0]
        after_last = (archived[last] + self._own[last]) * (last != NONE)[:, None]
        of_pair = (sight.without != NONE) & (owners != NONE)
        return np.where(of_pair[:, None], archived[sight.without], after_last)


def _archived(reviews: pl.DataFrame, side: Side, mean: float) -> Floats:
    distance = pl.col(f"{side}_mean_rating").cast(pl.Float64).fill_nan(None)
    distance = pl.when(distance > 0).then(distance - mean)
    count = pl.col(f"{side}_reviews").cast(pl.Float64) * distance.is_not_null()
    return reviews.select(count=count, total=count * distance).fill_null(0).to_numpy()
