"""How popular, how new and how well liked a candidate is, whoever asks.

Each column is scaled to vary by about one, since every weight has the same prior.
"""

import math

from reviewcore.formats.records import Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column
from trainers.pipeline.rows import DAY, PERCENT, UserRow, popularity_of
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.rating_stats import bias_of, ratings_of
from trainers.ranking.maths import OLDEST_DAYS, fast_log, single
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
def _read_rows(shop: Shop, columns: Popularity) -> None:
    """Leaves plain counts, seconds and shares in the columns, for loops that can then be vectorised."""
    pool, model = shop.work.pool, shop.model
    for n in range(pool.count):
        item = shop.items.rows[pool.candidates[n].slot]
        columns.trend_hours[n] = log2_count(item, HOURS, model)
        columns.trend_days[n] = log2_count(item, DAYS, model)
        columns.trend_weeks[n] = log2_count(item, WEEKS, model)
        columns.trend_months[n] = log2_count(item, MONTHS, model)
        columns.trend_years[n] = log2_count(item, YEARS, model)
        columns.trend_hundreds[n] = log2_count(item, HUNDREDS, model)
        columns.trend_thousands[n] = log2_count(item, THOUSANDS, model)
        ratings = ratings_of(item)
        liked = ratings.histogram[FOUR_STARS] + ratings.histogram[FIVE_STARS] + _PRIOR_LIKED * PERCENT
        columns.liked_share[n] = liked / (ratings.weight + _PRIOR_REVIEWS * PERCENT)
        columns.interactions[n], columns.age[n] = popularity_of(item), model.clock - item.first_time
        columns.bias[n] = bias_of(ratings, _BIAS_SHRINKAGE)


@inner
def _log_days(seconds: float) -> float:
    return fast_log(single(1) + min(max(seconds * single(1 / DAY), single(0)), single(OLDEST_DAYS)))


@inner
def _soften(log2_counts: Vector[float], count: int) -> None:
    """A softplus without a logarithm: close to the log of the count plus a half."""
    for n in range(count):
        lead = max(log2_counts[n], single(_LEAST_LOG2_COUNT)) + single(1)
        log2_counts[n] = single(0.125) * (lead + math.sqrt(lead * lead + single(4)))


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
        pool, columns = shop.work.pool, popularity_columns_of(shop.work)
        _read_rows(shop, columns)
        for n in range(pool.count):
            # Told from the trend, so that a review that is taken back leaves no trace here.
            columns.idle_days[n] = single(0.3) * _log_days(single(-HALF_LIVES[DAYS]) * columns.trend_days[n])
            columns.interactions[n] = single(COUNT_SCALE) * fast_log(single(1) + columns.interactions[n])
            columns.age[n] = single(0.25) * _log_days(columns.age[n])
            # The chance of liking it always counts. The weights learn only what goes beyond that.
            pool.logits[n] += fast_log(columns.liked_share[n])
            columns.liked_share[n] = single(2) * (columns.liked_share[n] - single(_USUAL_LIKED_SHARE))
        for column in (
            columns.trend_hours,
            columns.trend_days,
            columns.trend_weeks,
            columns.trend_months,
            columns.trend_years,
            columns.trend_hundreds,
            columns.trend_thousands,
        ):
            _soften(column, pool.count)
