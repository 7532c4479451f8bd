"""The probability of each number of stars: a softmax over inputs that the five classes share.

    P(k) ∝ prior(k) · exp(Σ_j weight_j · input_j(k))

Sharing leaves a few dozen weights, which a few hundred reviews already settle. Towers then tilt the
result towards their own answer, as a second stage, so that no tower can disturb those weights.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reviewcore.compiled import compiled, inner
from reviewcore.facts import SENTIMENT_SCALE, Records
from reviewcore.rows import (
    DAY,
    FACTORS,
    FULL_WEIGHT,
    LIST_LENGTH,
    OPINION_DAYS,
    RECENT,
    RESIDUAL_SCALE,
    TREND_DAYS,
    Row,
)
from reviewcore.settings.text import MAX_ASPECTS
from trainers.scoring.model import ACTIVE, BLEND_INPUTS, SEATS
from trainers.scoring.table import Keys

Floats = NDArray[np.float64]

# Amazon's times are whole days, so a visit is a little under one.
VISIT_SECONDS = 0.75 * DAY
MOST_TILT = 1.5
# The columns of an answer, after its five chances.
EXPECTED, MEDIAN, KNOWN_USER, KNOWN_ITEM = range(5, 9)

# The inputs of each group, for ablations. The first five are the classes' own biases.
GROUPS: dict[str, Sequence[int]] = {
    "user": range(5, 15),
    "visit": range(15, 25),
    "item": [*range(25, 35), *range(44, 50), 51],
    "river_mf": range(35, 38),
    "text": [*range(38, 43), 50],
    "mood": range(43, 44),
}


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
def effect(side: Row, doubt: float) -> float:
    """The mean residual, shrunk as if `doubt` more reviews had none."""
    return float(side.residual / RESIDUAL_SCALE / (side.weight + doubt * FULL_WEIGHT))


@inner
def share_of(stars: float, k: int) -> float:
    """Halves and inferred stars are shared between the two nearest classes."""
    return max(0.0, 1.0 - abs(stars - (k + 1)))


@inner
def mf_prediction(model: Row, user: Row, item: Row) -> float:
    stars: float = model.mf_mean + user.side.bias + item.side.bias
    for f in range(FACTORS):
        stars += user.side.factors[f] * item.side.factors[f]
    return stars


@inner
def _slope(inputs: Floats, column: int, value: float) -> None:
    """An input that moves weight towards more stars."""
    for k in range(5):
        inputs[k, column] = value * (k - 2)


@inner
def _bend(inputs: Floats, column: int, value: float) -> None:
    """An input that moves weight towards both ends."""
    for k in range(5):
        inputs[k, column] = value * (k - 2) * (k - 2) * 0.25


@inner
def _habit(inputs: Floats, column: int, side: Row, prior: Floats, doubt: float) -> None:
    """How much more often than everyone this user or item has each number of stars."""
    for k in range(5):
        inputs[k, column] = math.log1p(side.histogram[k] / (doubt * FULL_WEIGHT * prior[k]))


@inner
def _user_inputs(inputs: Floats, user: Row, prior: Floats) -> None:
    count = user.side.weight / FULL_WEIGHT
    _habit(inputs, 5, user.side, prior, 2.0)
    _habit(inputs, 6, user.side, prior, 10.0)
    _slope(inputs, 7, effect(user.side, 3.0))
    _bend(inputs, 8, effect(user.side, 3.0))
    _slope(inputs, 9, 0.3 * math.log1p(count))
    _bend(inputs, 10, 0.5 * math.log1p(count))
    _slope(inputs, 11, 0.5 * (count == 0))
    _bend(inputs, 12, 1.0 * (count == 0))
    weight, total, residual = 1.0, 1.5, 0.0
    for r in range(RECENT):
        taken = user.recent[r]
        if taken.stars > 0:
            for k in range(5):
                inputs[k, 13] += weight * share_of(taken.stars, k)
            residual += weight * taken.residual
            total += weight
            weight *= 0.75
    for k in range(5):
        inputs[k, 13] = math.log1p(inputs[k, 13] / (1.5 * prior[k]))
    _slope(inputs, 14, residual / total)


@inner
def _visit_inputs(inputs: Floats, user: Row, links: Row, clock: float, prior: Floats) -> None:
    """People rate alike within a visit, and give a product's variants the very same stars."""
    count = residual = 0.0
    last = linked = 0.0
    closeness = 0.0
    for r in range(RECENT):
        taken = user.recent[r]
        if taken.item == 0:
            break
        if taken.stars == 0:
            continue
        if last == 0:
            last = taken.stars
            closeness = 1 / (1 + max(0.0, clock - taken.time) / (30 * DAY))
        if clock - taken.time > VISIT_SECONDS:
            break
        count += 1
        residual += taken.residual
        for k in range(5):
            inputs[k, 15] += share_of(taken.stars, k)
        for n in range(LIST_LENGTH if linked == 0 else 0):
            if links.items[n] == taken.item and links.same_visit[n] > 0.5 * links.weights[n]:
                linked = taken.stars
    visiting = count > 0
    for k in range(5):
        given = inputs[k, 15]
        inputs[k, 15] = math.log1p(given / prior[k])
        inputs[k, 16] = given / (count + 1)
        inputs[k, 17] = 1.0 * (count > 1 and given == count)
        inputs[k, 18] = share_of(last, k) * visiting
        inputs[k, 19] = share_of(last, k) * (not visiting)
        inputs[k, 20] = share_of(last, k) * closeness * (not visiting)
        inputs[k, 21] = share_of(linked, k)
    _slope(inputs, 22, residual / (count + 1))
    _slope(inputs, 23, 0.5 * visiting)
    _bend(inputs, 24, 1.0 * visiting)


@inner
def _item_inputs(inputs: Floats, item: Row, prior: Floats) -> None:
    count = item.side.weight / FULL_WEIGHT
    _habit(inputs, 25, item.side, prior, 5.0)
    _habit(inputs, 26, item.side, prior, 40.0)
    _slope(inputs, 27, effect(item.side, 4.0))
    _slope(inputs, 28, effect(item.side, 25.0))
    _bend(inputs, 29, effect(item.side, 4.0))
    for h in range(2):
        # What the recent reviews say beyond the long-run effect.
        surprise = item.opinion_residual[h] - item.opinion_weight[h] * effect(item.side, 4.0)
        _slope(inputs, 30 + h, surprise / (item.opinion_weight[h] + 8.0))
    _slope(inputs, 32, 0.2 * math.log1p(count))
    _bend(inputs, 33, 0.3 * math.log1p(count))
    _slope(inputs, 34, 0.5 * (count == 0))


@inner
def _recent_item_inputs(inputs: Floats, model: Row, user: Row, item: Row, prior: Floats) -> None:
    fading = 0.5 ** (max(0.0, model.clock - item.last_time) / (OPINION_DAYS[-1] * DAY))
    lean, volume = effect(item.side, 4.0), math.log1p(fading * item.opinion_weight[len(OPINION_DAYS) - 1])
    _slope(inputs, 44, 2 * lean * effect(user.side, 3.0))
    _slope(inputs, 45, 0.4 * volume)
    _bend(inputs, 46, 0.6 * volume)
    inputs[2, 47] = inputs[1, 48] = 2 * lean
    for k in range(5):
        inputs[k, 49] = math.log1p(fading * item.opinion_stars[0, k] / (12 * prior[k]))
        inputs[k, 50] = math.log1p(fading * item.opinion_stars[1, k] / (12 * prior[k]))
    _slope(inputs, 51, math.log1p(2.0 ** min(item.trend[0] - model.clock / (TREND_DAYS[0] * DAY), 20.0)))


@inner
def _tone(profile: Row, usual: float, doubt: float) -> float:
    return float((profile.sentiment / SENTIMENT_SCALE - usual * profile.written) / (profile.written + doubt))


@inner
def _text_inputs(inputs: Floats, user: Row, item: Row, usual: float) -> None:
    writer, product = user.side.profile, item.side.profile
    _slope(inputs, 38, 2 * _tone(writer, usual, 2.0))
    _slope(inputs, 39, 2 * _tone(product, usual, 4.0))
    said = told = felt = 0.0
    for a in range(MAX_ASPECTS):
        said += writer.mentions[a]
        told += product.mentions[a]
        felt += product.aspect_sentiment[a] / SENTIMENT_SCALE
    overall = felt / (told + 5.0)
    match = 0.0
    for a in range(MAX_ASPECTS):
        # How the item does, against its own average, on what this user writes about.
        opinion = product.aspect_sentiment[a] / SENTIMENT_SCALE - overall * product.mentions[a]
        match += writer.mentions[a] * opinion / (product.mentions[a] + 4.0)
    _slope(inputs, 40, 4 * match / (said + 5.0))
    wordiness = math.log((said + 5.0) / (5.0 * writer.written + 5.0)) if said > 0 else 0.0
    _slope(inputs, 41, 0.5 * wordiness)
    _bend(inputs, 42, wordiness)


@inner
def blend(model: Row, user: Row, item: Row, links: Row, mf: float, inputs: Floats, chances: Floats) -> None:
    """Fills `inputs`, a row a class, and `chances`."""
    total = model.stars[0] + model.stars[1] + model.stars[2] + model.stars[3] + model.stars[4]
    for k in range(5):
        chances[k] = model.stars[k] / total
        for j in range(BLEND_INPUTS):
            inputs[k, j] = j == k
    _user_inputs(inputs, user, chances)
    _visit_inputs(inputs, user, links, model.clock, chances)
    _item_inputs(inputs, item, chances)
    lead = min(max(mf - mean_stars(chances), -3.0), 3.0) if model.takings and math.isfinite(mf) else 0.0
    _slope(inputs, 35, lead)
    _bend(inputs, 36, lead)
    _slope(inputs, 37, lead * min(1.0, min(user.side.taken, item.side.taken) / 50))
    _text_inputs(inputs, user, item, model.sentiment)
    _slope(inputs, 43, 2 * model.mood)
    _recent_item_inputs(inputs, model, user, item, chances)
    most = -math.inf
    for k in range(5):
        logit = math.log(chances[k])
        for j in range(BLEND_INPUTS):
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
    inputs = np.empty((5, BLEND_INPUTS))
    model = models[0]
    for n in range(len(answers)):
        user, item, chances = users[slots[0, n]], items[slots[1, n]], answers[n]
        blend(model, user, item, links[slots[2, n]], mf_prediction(model, user, item), inputs, chances)
        tilt(chances, towers_tilt(model, opinions[n], mean_stars(chances)), chances)
        answers[n, EXPECTED], answers[n, MEDIAN] = mean_stars(chances), median_stars(chances)
        answers[n, KNOWN_USER], answers[n, KNOWN_ITEM] = user.side.taken > 0, is_known(item)
    return answers
