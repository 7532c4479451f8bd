"""The probability of each number of stars: a softmax over inputs that the five classes share.

    P(k) ∝ prior(k) · exp(Σ_j weight_j · input_j(k))

Sharing leaves a few dozen weights, which a few hundred reviews already settle. Towers then tilt the
result towards their own answer, as a second stage, so that no tower can disturb those weights.
"""

import math

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.rows import FACTORS, Row
from reviewcore.system.compiled import compiled, inner
from trainers.scoring.inputs import INPUTS, Floats, fill_inputs
from trainers.scoring.model import ACTIVE, SEATS
from trainers.scoring.table import Keys

MOST_TILT = 1.5
# The columns of an answer, after its five chances.
EXPECTED, MEDIAN, KNOWN_USER, KNOWN_ITEM = range(5, 9)


@inner
def is_known(item: Row) -> bool:
    return bool(item.side.taken > 0 or item.listed != 0)


@inner
def mean_stars(weights: Floats) -> float:
    total = stars = 0.0
    for k in range(5):
        total += weights[k]
        stars += (k + 1) * weights[k]
    return stars / total


@inner
def median_stars(weights: Floats) -> int:
    half = (weights[0] + weights[1] + weights[2] + weights[3] + weights[4]) / 2
    for k in range(4):
        half -= weights[k]
        if half <= 0:
            return k + 1
    return 5


@inner
def mf_prediction(model: Row, user: Row, item: Row) -> float:
    stars: float = model.mf_mean + user.side.bias + item.side.bias
    for f in range(FACTORS):
        stars += user.side.factors[f] * item.side.factors[f]
    return stars


@inner
def blend(model: Row, user: Row, item: Row, links: Row, mf: float, inputs: Floats, chances: Floats) -> None:
    """Fills `inputs`, a row a class, and `chances`."""
    total = model.stars[0] + model.stars[1] + model.stars[2] + model.stars[3] + model.stars[4]
    for k in range(5):
        chances[k] = model.stars[k] / total
    # River says 0 until it has learned something.
    lead = min(max(mf - mean_stars(chances), -3.0), 3.0) if 0 < abs(mf) < math.inf else 0.0
    fill_inputs(inputs, model, user, item, links, lead, chances)
    most = -math.inf
    for k in range(5):
        logit = math.log(chances[k])
        for j in range(INPUTS):
            logit += model.blend[j] * inputs[k, j]
        chances[k] = logit
        most = max(most, logit)
    for k in range(5):
        chances[k] = math.exp(chances[k] - most) + 1e-6
    tilt(chances, 0.0, chances)


@inner
def tilt(chances: Floats, amount: float, tilted: Floats) -> None:
    step, factor, total = math.exp(amount), 1.0, 0.0
    for k in range(5):
        tilted[k] = chances[k] * factor
        total += tilted[k]
        factor *= step
    for k in range(5):
        tilted[k] /= total


@inner
def pull_of(opinion: float, expected: float) -> float:
    """How far a tower's answer lies from the blend's. A missing or broken one pulls nowhere."""
    return min(max(opinion - expected, -MOST_TILT), MOST_TILT) if math.isfinite(opinion) else 0.0


@inner
def towers_tilt(model: Row, opinions: Floats, expected: float) -> float:
    amount = 0.0
    for seat in range(SEATS):
        if model.seats[seat].state == ACTIVE:
            amount += model.seats[seat].weight * pull_of(opinions[seat], expected)
    return amount


@compiled
def predict_all(
    models: Records, users: Records, items: Records, links: Records, slots: Keys, opinions: Floats
) -> Floats:
    """`slots` has a row of users, one of items and one of links."""
    answers = np.empty((slots.shape[1], KNOWN_ITEM + 1))
    inputs = np.empty((5, INPUTS))
    model = models[0]
    for n in range(len(answers)):
        user, item, chances = users[slots[0, n]], items[slots[1, n]], answers[n]
        blend(model, user, item, links[slots[2, n]], mf_prediction(model, user, item), inputs, chances)
        tilt(chances, towers_tilt(model, opinions[n], mean_stars(chances)), chances)
        answers[n, EXPECTED], answers[n, MEDIAN] = mean_stars(chances), median_stars(chances)
        answers[n, KNOWN_USER], answers[n, KNOWN_ITEM] = user.side.taken > 0, is_known(item)
    return answers
