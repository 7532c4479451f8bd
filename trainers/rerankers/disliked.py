"""Keeps an item that is expected to be disliked from leading a list, however popular it was."""

from reviewcore.system.compiled import inner
from trainers.pipeline.component import Reranker
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop
from trainers.profiles.rating_stats import averages_of, bias_of, ratings_of
from trainers.profiles.recent_ratings import SEASON, decay, late_ratings_of
from trainers.ratings.stars import mean_stars

_NEUTRAL_STARS = 3.0
_PENALTY = 5.0  # in logits, for each star below neutral
_SHRINKAGE = 4.0  # reviews


class DemoteDisliked(Reranker):
    """It goes by the item's last weeks, shrunk towards its long-run bias, and is the same for all users."""

    name = "disliked"

    @staticmethod
    @inner
    def adjust(shop: Shop, user: UserRow) -> None:
        pool, mean = shop.work.pool, mean_stars(averages_of(shop.model).histogram)
        for n in range(pool.count):
            item = shop.items.rows[pool.candidates[n].slot]
            late, bias = late_ratings_of(item), bias_of(ratings_of(item), _SHRINKAGE)
            if mean + min(bias, late.season.residual / (late.season.weight + _SHRINKAGE)) < _NEUTRAL_STARS:
                left = decay(shop.model.clock - late.time, SEASON)
                lately = (left * late.season.residual + _SHRINKAGE * bias) / (
                    left * late.season.weight + _SHRINKAGE
                )
                pool.logits[n] -= _PENALTY * max(0.0, _NEUTRAL_STARS - mean - lately)
