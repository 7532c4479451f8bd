"""How the user usually rates."""

from reviewcore.formats.records import Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import PERCENT, STARS, UserRow
from trainers.profiles.history import latest_of
from trainers.profiles.rating_stats import RESIDUAL_SCALE, USER_SHRINKAGE, bias_of, ratings_of
from trainers.ratings.inputs.shapes import habit, log1p, odds, slope, spread
from trainers.ratings.stars import FIVE_STARS, ONE_STAR, PerStar, share_of

# Shrinkage, in reviews. With a light and a heavy one, the weights find the amount that suits the shop.
_LIGHT, _HEAVY = 2.0, 10.0
_RECENT_SHRINKAGE = _FIVE_STAR_SHRINKAGE = 1.5
_ONE_STAR_SHRINKAGE = 4.0
_STEP_DECAY = 0.75  # with each later rating


class UserInputs(Record):
    quick_habit: PerStar
    habit: PerStar
    bias: PerStar
    bias_spread: PerStar
    count: PerStar
    count_spread: PerStar
    is_new: PerStar
    is_new_spread: PerStar
    recent_habit: PerStar
    shares: PerStar
    recent_bias: PerStar
    five_star_odds: PerStar
    one_star_odds: PerStar


INITIAL_WEIGHTS = {
    "habit": 0.3,
    "bias": 0.1,
    "bias_spread": 0.1,
    "count_spread": -0.2,
    "is_new_spread": 0.25,
    "shares": 0.5,
    "recent_bias": 0.1,
    "five_star_odds": 0.3,
}


@inner
def fill(inputs: UserInputs, user: UserRow, prior: Vector[float]) -> None:
    ratings = ratings_of(user)
    count, bias = ratings.weight / PERCENT, bias_of(ratings, USER_SHRINKAGE)
    habit(inputs.quick_habit, ratings, prior, _LIGHT)
    habit(inputs.habit, ratings, prior, _HEAVY)
    slope(inputs.bias, bias)
    spread(inputs.bias_spread, bias)
    slope(inputs.count, 0.3 * log1p(count))
    spread(inputs.count_spread, 0.5 * log1p(count))
    slope(inputs.is_new, 0.5 * (count == 0))
    spread(inputs.is_new_spread, 1.0 * (count == 0))
    weight, total, residual = 1.0, _RECENT_SHRINKAGE, 0.0
    for interaction in latest_of(user).interactions:
        if interaction.stars > 0:
            for k in range(STARS):
                inputs.recent_habit[k] += weight * share_of(interaction.stars, k)
            residual += weight * interaction.residual / RESIDUAL_SCALE
            total += weight
            weight *= _STEP_DECAY
    for k in range(STARS):
        inputs.recent_habit[k] = log1p(inputs.recent_habit[k] / (_RECENT_SHRINKAGE * prior[k]))
        inputs.shares[k] = ratings.histogram[k] / PERCENT / (count + _LIGHT)
    slope(inputs.recent_bias, residual / total)
    odds(inputs.five_star_odds, FIVE_STARS, ratings, prior, _FIVE_STAR_SHRINKAGE)
    odds(inputs.one_star_odds, ONE_STAR, ratings, prior, _ONE_STAR_SHRINKAGE)
