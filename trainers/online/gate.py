"""Weighs each tower, and lets it serve only while the blend gains from it."""

import math

from reviewcore.state.rows import Row
from reviewcore.system.compiled import inner
from trainers.scoring.blend import mean_stars, pull_of, tilt, towers_tilt
from trainers.scoring.inputs import Floats
from trainers.scoring.model import ACTIVE, DECLINED, REPLACED, ROLLED_BACK, SEATS, SHADOW

FIRST_PRECISION = 10.0
LEAST_REVIEWS = 300
MOST_SHADOW_REVIEWS = 20_000
# In standard errors of the mean gain.
PROMOTE_ABOVE = 2.0
ROLL_BACK_BELOW = -1.0
ROLL_BACK_RECENTLY_BELOW = -3.0
_VERDICT_EVERY = 100
_MEMORY, _RECENT_MEMORY = 5000.0, 300.0  # reviews
_MOST_WEIGHT = 2.0


@inner
def _squared_error(online: Floats, amount: float, stars: float, spare: Floats) -> float:
    tilt(online, amount, spare)
    return (mean_stars(spare) - stars) ** 2


@inner
def _learn_weight(seat: Row, pull: float, chances: Floats, stars: float) -> None:
    """One Newton step on the log loss. A tower is never trusted backwards."""
    mean, variance = mean_stars(chances), 0.0
    for k in range(5):
        variance += chances[k] * (k + 1 - mean) ** 2
    seat.precision += variance * pull * pull + (FIRST_PRECISION - seat.precision) / _MEMORY
    seat.weight = min(max(seat.weight + (stars - mean) * pull / seat.precision, 0.0), _MOST_WEIGHT)


@inner
def _decide(seat: Row, rival: Row) -> None:
    if seat.scored < LEAST_REVIEWS or seat.scored % _VERDICT_EVERY:
        return
    certainty = seat.gain / math.sqrt(seat.gain_squared + 1e-12)
    if seat.state == ACTIVE:
        lately = seat.recent_gain / math.sqrt(seat.recent_squared + 1e-12)
        if certainty < ROLL_BACK_BELOW or lately < ROLL_BACK_RECENTLY_BELOW:
            seat.state = ROLLED_BACK
    elif certainty > PROMOTE_ABOVE:
        seat.state = ACTIVE
        if rival.state == ACTIVE:
            rival.state = REPLACED
    elif seat.scored >= MOST_SHADOW_REVIEWS:
        seat.state = DECLINED


@inner
def judge_towers(model: Row, opinions: Floats, online: Floats, stars: float, spare: Floats) -> None:
    """An active tower is compared with its absence, and one in shadow with the active one of its kind."""
    expected = mean_stars(online)
    served = towers_tilt(model, opinions, expected)
    for s in range(SEATS):
        seat, rival = model.seats[s], model.seats[s ^ 1]
        if (seat.state != SHADOW and seat.state != ACTIVE) or not math.isfinite(opinions[s]):
            continue
        pull = pull_of(opinions[s], expected)
        with_it, without = served, served - seat.weight * pull
        if seat.state == SHADOW:
            displaced = rival.weight * pull_of(opinions[s ^ 1], expected) if rival.state == ACTIVE else 0.0
            with_it, without = served - displaced + seat.weight * pull, served
        gain = _squared_error(online, without, stars, spare) - _squared_error(online, with_it, stars, spare)
        _learn_weight(seat, pull, spare, stars)
        fading = 1 - 1 / _MEMORY
        seat.scored += 1
        seat.evidence = seat.evidence * fading + 1
        seat.gain = seat.gain * fading + gain
        seat.gain_squared = seat.gain_squared * fading * fading + gain * gain
        fading = 1 - 1 / _RECENT_MEMORY
        seat.recent_gain = seat.recent_gain * fading + gain
        seat.recent_squared = seat.recent_squared * fading * fading + gain * gain
        _decide(seat, rival)
