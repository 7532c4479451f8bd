"""What the stars alone say of a user or an item: the statistics behind the bias terms."""

import numpy as np
import polars as pl

from trainers.towers.history import NONE, OTHER, SIDES, Floats, History, Rows, Side, Sight

# Each mean is shrunk as though this many average reviews came with it. The fit weighs the two.
LIGHT, HEAVY = 3, 15
PLAIN = 8  # the one strength of the plain bias model
STATISTICS = 9


class Ratings:
    """The stars of a frame of reviews. Rows from `known` on are held out, unless `causal`."""

    def __init__(self, reviews: pl.DataFrame, mean: float, known: int, causal: bool) -> None:
        self.histories = {side: History(reviews[side]) for side in SIDES}
        self.stars = reviews["rating"].cast(pl.Float64).fill_null(0).to_numpy()
        self.rated = self.stars > 0
        self._own = np.column_stack([self.rated, (self.stars - mean) * self.rated])
        self._running = {side: self.histories[side].running(self._own) for side in SIDES}
        self._archived = {
            side: _archived(reviews, side, mean) for side in SIDES if causal and f"{side}_reviews" in reviews
        }
        sight = Sight.of_pairs(np.arange(len(reviews)), known, causal)
        # A review's stars, less what the other side's record would lead one to expect.
        self.surprise = {
            side: (self._own[:, 1] - self.lean(OTHER[side], self.histories[OTHER[side]].owners, sight))
            * self.rated
            for side in SIDES
        }
        extremes = [self.stars == 5, self.rated & (self.stars < 3)]
        self._detail = {
            side: self.histories[side].running(np.column_stack([self.rated, self.surprise[side], *extremes]))
            for side in SIDES
        }

    def lean(self, side: Side, owners: Rows, sight: Sight) -> Floats:
        """The plain bias term: the shrunk distance of the owner's mean from everyone's."""
        count, total = self._record(side, owners, sight).T
        return np.asarray(total / (count + PLAIN))

    def statistics(self, side: Side, owners: Rows, sight: Sight) -> Floats:
        """STATISTICS numbers for each owner, all 0 for one with no stars."""
        count, total = self._record(side, owners, sight).T
        seen, surprise, top, low = self.histories[side].total(self._detail[side], owners, sight).T
        latest = self.histories[side].latest(owners, sight, 3)
        recent = np.where(latest == NONE, 0, self.surprise[side][latest]) @ np.array([0.05, 0.1, 0.2])
        return np.column_stack(
            [
                count / (count + LIGHT),
                count / (count + HEAVY),
                total / (count + LIGHT),
                total / (count + HEAVY),
                surprise / (seen + LIGHT),
                surprise / (seen + HEAVY),
                top / (seen + LIGHT),
                low / (seen + LIGHT),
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
        return np.where((sight.without != NONE)[:, None], archived[sight.without], after_last)


def _archived(reviews: pl.DataFrame, side: Side, mean: float) -> Floats:
    distance = pl.col(f"{side}_mean_rating").cast(pl.Float64).fill_nan(None)
    distance = pl.when(distance > 0).then(distance - mean)
    count = pl.col(f"{side}_reviews").cast(pl.Float64) * distance.is_not_null()
    return reviews.select(count=count, total=count * distance).fill_null(0).to_numpy()
