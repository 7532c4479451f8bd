"""How popular, how new and how well liked a candidate is, whoever asks.

Each column is scaled to vary by about one, since every weight has the same prior.
"""

import math

import numpy as np

from reviewcore.formats.records import Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column
from trainers.pipeline.rows import DAY, PERCENT, UserRow, popularity_of
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.rating_stats import bias_of, ratings_of
from trainers.ranking.maths import OLDEST_DAYS, fast_log
from trainers.ratings.stars import FIVE_STARS, FOUR_STARS
from trainers.retrievers.trending import (
    DAYS,
    HALF_LIVES,
    HOURS,
    HUNDREDS,
    MONTHS,
    THOUSANDS,
    WEEKS,
    YEARS,
    log2_count,
)

COUNT_SCALE = 0.4
_LEAST_LOG2_COUNT = -40.0
_BIAS_SHRINKAGE = 4.0  # reviews
_PRIOR_LIKED, _PRIOR_REVIEWS = 2.0, 3.0
_USUAL_LIKED_SHARE = 0.65


class Popularity(Record):
    trend_hours: Column
    trend_days: Column
    trend_weeks: Column
    trend_months: Column
    trend_years: Column
    trend_hundreds: Column
    trend_thousands: Column
    interactions: Column
    idle_days: Column
    age: Column
    bias: Column
    liked_share: Column


popularity_columns_of = getter(Work, Popularity)


@inner
def _describe_trend(shop: Shop, trend: int, column: Vector[float]) -> None:
    pool, model = shop.work.pool, shop.model
    for n in range(pool.count):
        item = shop.items.rows[pool.candidates[n].slot]
        column[n] = max(log2_count(item, trend, model), _LEAST_LOG2_COUNT)
    for n in range(pool.count):
        # A softplus without a logarithm: close to the log of the count plus a half.
        lead = np.float32(column[n] + np.float32(1))
        column[n] = np.float32(0.125) * (lead + math.sqrt(lead * lead + np.float32(4)))  # type: ignore[assignment]


class PopularityFeatures(Feature):
    name = "popularity"
    columns = Popularity
    initial_weights = {
        "trend_days": 0.3,
        "trend_weeks": 0.3,
        "trend_months": 0.8,
        "trend_years": 0.9,
        "trend_hundreds": 0.3,
        "trend_thousands": 0.7,
        "interactions": 0.2,
        "age": -0.5,
        "bias": 0.1,
        "liked_share": -0.8,
    }

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        pool, columns, clock = shop.work.pool, popularity_columns_of(shop.work), shop.model.clock
        for trend, column in (
            (HOURS, columns.trend_hours),
            (DAYS, columns.trend_days),
            (WEEKS, columns.trend_weeks),
            (MONTHS, columns.trend_months),
            (YEARS, columns.trend_years),
            (HUNDREDS, columns.trend_hundreds),
            (THOUSANDS, columns.trend_thousands),
        ):
            _describe_trend(shop, trend, column)
        for n in range(pool.count):
            item = shop.items.rows[pool.candidates[n].slot]
            ratings = ratings_of(item)
            # Told from the trend, so that a review that is taken back leaves no trace here.
            idle = HALF_LIVES[DAYS] * max(0.0, -log2_count(item, DAYS, shop.model))
            age = max(0.0, clock - item.first_time)
            liked = ratings.histogram[FOUR_STARS] + ratings.histogram[FIVE_STARS] + _PRIOR_LIKED * PERCENT
            liked_share = liked / (ratings.weight + _PRIOR_REVIEWS * PERCENT)
            columns.interactions[n] = COUNT_SCALE * fast_log(1.0 + popularity_of(item))
            columns.idle_days[n] = 0.3 * fast_log(1 + min(idle / DAY, OLDEST_DAYS))
            columns.age[n] = 0.25 * fast_log(1 + min(age / DAY, OLDEST_DAYS))
            columns.bias[n] = bias_of(ratings, _BIAS_SHRINKAGE)
            columns.liked_share[n] = 2 * (liked_share - _USUAL_LIKED_SHARE)
            # The chance of liking it always counts. The weights learn only what goes beyond that.
            pool.logits[n] += fast_log(liked_share)
