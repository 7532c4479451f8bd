"""How the item is rated, overall and lately."""

import math

from reviewcore.formats.records import Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import PERCENT, STARS, ItemRow, ModelRow, UserRow
from trainers.profiles.rating_stats import USER_SHRINKAGE, Ratings, bias_of, ratings_of
from trainers.profiles.recent_ratings import YEAR, Decayed, decay, late_ratings_of
from trainers.ratings.inputs.shapes import habit, log1p, odds, slope, spread
from trainers.ratings.stars import FIVE_STARS, THREE_STARS, TWO_STARS, PerStar
from trainers.retrievers.trending import DAYS, log2_count

# Shrinkage, in reviews. With a light and a heavy one, the weights find the amount that suits the shop.
_LIGHT_HABIT, _HEAVY_HABIT = 5.0, 40.0
_LIGHT_BIAS, _HEAVY_BIAS = 4.0, 25.0
_CHANGE_SHRINKAGE = _FIVE_STAR_SHRINKAGE = 8.0
RECENT_HABIT_SHRINKAGE = 12.0
_MOST_LOG2_PACE = 20.0
# A change point is a shift beyond the usual drift and three standard errors. All are in stars.
_USUAL_DRIFT, _THREE_DEVIATIONS = 0.25, 3.3


class ItemInputs(Record):
    quick_habit: PerStar
    habit: PerStar
    bias: PerStar
    slow_bias: PerStar
    bias_spread: PerStar
    season_change: PerStar
    year_change: PerStar
    change_point: PerStar
    count: PerStar
    count_spread: PerStar
    is_new: PerStar
    both_biases: PerStar
    volume: PerStar
    volume_spread: PerStar
    bias_on_three: PerStar
    bias_on_two: PerStar
    recent_habit: PerStar
    pace: PerStar
    five_star_odds: PerStar


INITIAL_WEIGHTS = {
    "habit": 0.3,
    "bias": 0.4,
    "slow_bias": -0.25,
    "bias_spread": 0.1,
    "season_change": 0.1,
    "change_point": 0.3,
    "count": -0.1,
    "count_spread": -0.1,
    "five_star_odds": 0.1,
}


@inner
def _change(lately: Decayed, bias: float) -> float:
    """What the recent reviews say beyond the long-run bias."""
    return (lately.residual - lately.weight * bias) / (lately.weight + _CHANGE_SHRINKAGE)


@inner
def _change_point(lately: Decayed, ratings: Ratings) -> float:
    """Nearly always zero. Items seldom turn outright, so the other weights cannot learn to believe it."""
    earlier = ratings.weight / PERCENT - lately.weight
    if min(earlier, lately.weight) < 1:
        return 0.0
    shift = (lately.residual / lately.weight - bias_of(ratings, 0.0)) * (1 + lately.weight / earlier)
    noise = _USUAL_DRIFT + _THREE_DEVIATIONS * math.sqrt(1 / lately.weight + 1 / earlier)
    return math.copysign(max(0.0, abs(shift) - noise), shift)


@inner
def fill(inputs: ItemInputs, user: UserRow, item: ItemRow, model: ModelRow, prior: Vector[float]) -> None:
    ratings, late = ratings_of(item), late_ratings_of(item)
    count, bias = ratings.weight / PERCENT, bias_of(ratings, _LIGHT_BIAS)
    decayed = decay(model.clock - late.time, YEAR)
    volume = log1p(decayed * late.year.weight)
    habit(inputs.quick_habit, ratings, prior, _LIGHT_HABIT)
    habit(inputs.habit, ratings, prior, _HEAVY_HABIT)
    slope(inputs.bias, bias)
    slope(inputs.slow_bias, bias_of(ratings, _HEAVY_BIAS))
    spread(inputs.bias_spread, bias)
    slope(inputs.season_change, _change(late.season, bias))
    slope(inputs.year_change, _change(late.year, bias))
    slope(inputs.change_point, _change_point(late.season, ratings))
    slope(inputs.count, 0.2 * log1p(count))
    spread(inputs.count_spread, 0.3 * log1p(count))
    slope(inputs.is_new, 0.5 * (count == 0))
    slope(inputs.both_biases, 2 * bias * bias_of(ratings_of(user), USER_SHRINKAGE))
    slope(inputs.volume, 0.4 * volume)
    spread(inputs.volume_spread, 0.6 * volume)
    inputs.bias_on_three[THREE_STARS] = inputs.bias_on_two[TWO_STARS] = 2 * bias
    for k in range(STARS):
        inputs.recent_habit[k] = log1p(decayed * late.given[k] / (RECENT_HABIT_SHRINKAGE * prior[k]))
    pace = log2_count(item, DAYS, model)
    slope(inputs.pace, log1p(2.0 ** min(pace, _MOST_LOG2_PACE)) if pace > -_MOST_LOG2_PACE else 0.0)
    odds(inputs.five_star_odds, FIVE_STARS, ratings, prior, _FIVE_STAR_SHRINKAGE)
