"""The blend's inputs: a row for each number of stars, and a column for each input."""

import math

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.facts import SENTIMENT_SCALE
from reviewcore.settings.text import MAX_ASPECTS
from reviewcore.state.rows import (
    DAY,
    FULL_WEIGHT,
    LIST_LENGTH,
    OPINION_DAYS,
    RECENT,
    RESIDUAL_SCALE,
    TREND_DAYS,
    Row,
)
from reviewcore.system.compiled import inner

Floats = NDArray[np.float64]

# Amazon's times are whole days, so a visit is a little under one.
VISIT_SECONDS = 0.75 * DAY

# The first column of each group. The five before them are the classes' own biases.
USER, VISIT, ITEM, MF, TEXT, MOOD, INPUTS = 5, 18, 28, 46, 49, 55, 56
GROUPS = {
    "user": range(USER, VISIT),
    "visit": range(VISIT, ITEM),
    "item": range(ITEM, MF),
    "river_mf": range(MF, TEXT),
    "text": range(TEXT, MOOD),
    "mood": range(MOOD, INPUTS),
}


@inner
def effect(side: Row, doubt: float) -> float:
    """The mean residual, shrunk as if `doubt` more reviews had none."""
    return float(side.residual / RESIDUAL_SCALE / (side.weight + doubt * FULL_WEIGHT))


@inner
def share_of(stars: float, k: int) -> float:
    """Halves and inferred stars are shared between the two nearest classes."""
    return max(0.0, 1.0 - abs(stars - (k + 1)))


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
def _log1p(value: float) -> float:
    return math.log(1 + value) if value else 0.0


@inner
def _habit(inputs: Floats, column: int, side: Row, prior: Floats, doubt: float) -> None:
    """How much more often than everyone this user or item has each number of stars."""
    for k in range(5):
        inputs[k, column] = _log1p(side.histogram[k] / (doubt * FULL_WEIGHT * prior[k]))


@inner
def _odds(side: Row, prior: Floats, k: int, doubt: float) -> float:
    """Likewise for one class against all the others, as log odds."""
    given, others = side.histogram[k] / FULL_WEIGHT, max(0, side.weight - side.histogram[k]) / FULL_WEIGHT
    return _log1p(given / (doubt * prior[k])) - _log1p(others / (doubt * (1 - prior[k])))


@inner
def _user_inputs(inputs: Floats, user: Row, prior: Floats) -> None:
    count, lean = user.side.weight / FULL_WEIGHT, effect(user.side, 3.0)
    _habit(inputs, USER, user.side, prior, 2.0)
    _habit(inputs, USER + 1, user.side, prior, 10.0)
    _slope(inputs, USER + 2, lean)
    _bend(inputs, USER + 3, lean)
    _slope(inputs, USER + 4, 0.3 * _log1p(count))
    _bend(inputs, USER + 5, 0.5 * _log1p(count))
    _slope(inputs, USER + 6, 0.5 * (count == 0))
    _bend(inputs, USER + 7, 1.0 * (count == 0))
    weight, total, residual = 1.0, 1.5, 0.0
    for r in range(RECENT):
        taken = user.recent[r]
        if taken.stars > 0:
            for k in range(5):
                inputs[k, USER + 8] += weight * share_of(taken.stars, k)
            residual += weight * taken.residual
            total += weight
            weight *= 0.75
    for k in range(5):
        inputs[k, USER + 8] = _log1p(inputs[k, USER + 8] / (1.5 * prior[k]))
        inputs[k, USER + 9] = user.side.histogram[k] / FULL_WEIGHT / (count + 2)
    _slope(inputs, USER + 10, residual / total)
    inputs[4, USER + 11] = _odds(user.side, prior, 4, 1.5)
    inputs[0, USER + 12] = _odds(user.side, prior, 0, 4.0)


@inner
def _visit_inputs(inputs: Floats, user: Row, links: Row, clock: float, prior: Floats) -> None:
    """People rate alike within a visit, and give a product's variants the very same stars."""
    count = residual = last = linked = closeness = 0.0
    for r in range(RECENT):
        taken = user.recent[r]
        if taken.stars == 0:
            continue
        if last == 0:
            last, closeness = taken.stars, 1 / (1 + max(0.0, clock - taken.time) / (30 * DAY))
        if clock - taken.time > VISIT_SECONDS:
            break
        count += 1
        residual += taken.residual
        for k in range(5):
            inputs[k, VISIT] += share_of(taken.stars, k)
        for n in range(LIST_LENGTH if linked == 0 else 0):
            if links.items[n] == taken.item and links.same_visit[n] > 0.5 * links.weights[n]:
                linked = taken.stars
    visiting = count > 0
    for k in range(5):
        given = inputs[k, VISIT]
        inputs[k, VISIT] = _log1p(given / prior[k])
        inputs[k, VISIT + 1] = given / (count + 1)
        inputs[k, VISIT + 2] = 1.0 * (count > 1 and given == count)
        inputs[k, VISIT + 3] = share_of(last, k) * visiting
        inputs[k, VISIT + 4] = share_of(last, k) * (not visiting)
        inputs[k, VISIT + 5] = share_of(last, k) * closeness * (not visiting)
        inputs[k, VISIT + 6] = share_of(linked, k)
    _slope(inputs, VISIT + 7, residual / (count + 1))
    _slope(inputs, VISIT + 8, 0.5 * visiting)
    _bend(inputs, VISIT + 9, 1.0 * visiting)


@inner
def _item_inputs(inputs: Floats, user: Row, item: Row, clock: float, fading: float, prior: Floats) -> None:
    count, lean = item.side.weight / FULL_WEIGHT, effect(item.side, 4.0)
    volume = _log1p(fading * item.opinion_weight[1])
    _habit(inputs, ITEM, item.side, prior, 5.0)
    _habit(inputs, ITEM + 1, item.side, prior, 40.0)
    _slope(inputs, ITEM + 2, lean)
    _slope(inputs, ITEM + 3, effect(item.side, 25.0))
    _bend(inputs, ITEM + 4, lean)
    for h in range(2):
        # What the recent reviews say beyond the long-run effect.
        surprise = item.opinion_residual[h] - item.opinion_weight[h] * lean
        _slope(inputs, ITEM + 5 + h, surprise / (item.opinion_weight[h] + 8.0))
    _slope(inputs, ITEM + 7, 0.2 * _log1p(count))
    _bend(inputs, ITEM + 8, 0.3 * _log1p(count))
    _slope(inputs, ITEM + 9, 0.5 * (count == 0))
    _slope(inputs, ITEM + 10, 2 * lean * effect(user.side, 3.0))
    _slope(inputs, ITEM + 11, 0.4 * volume)
    _bend(inputs, ITEM + 12, 0.6 * volume)
    inputs[2, ITEM + 13] = inputs[1, ITEM + 14] = 2 * lean
    for k in range(5):
        inputs[k, ITEM + 15] = _log1p(fading * item.opinion_stars[0, k] / (12 * prior[k]))
    burst = item.trend[0] - clock / (TREND_DAYS[0] * DAY)
    _slope(inputs, ITEM + 16, _log1p(2.0 ** min(burst, 20.0)) if burst > -20 else 0.0)
    inputs[4, ITEM + 17] = _odds(item.side, prior, 4, 8.0)


@inner
def _tone(profile: Row, usual: float, doubt: float) -> float:
    return float((profile.sentiment / SENTIMENT_SCALE - usual * profile.written) / (profile.written + doubt))


@inner
def _text_inputs(inputs: Floats, user: Row, item: Row, usual: float, fading: float, prior: Floats) -> None:
    writer, product = user.side.profile, item.side.profile
    _slope(inputs, TEXT, 2 * _tone(writer, usual, 2.0))
    _slope(inputs, TEXT + 1, 2 * _tone(product, usual, 4.0))
    said = told = felt = 0.0
    for a in range(MAX_ASPECTS):
        said += writer.mentions[a]
        told += product.mentions[a]
        felt += product.aspect_sentiment[a]
    overall, match = felt / (told + 5.0), 0.0
    for a in range(MAX_ASPECTS if said > 0 else 0):
        # How the item does, against its own average, on what this user writes about.
        opinion = product.aspect_sentiment[a] - overall * product.mentions[a]
        match += writer.mentions[a] * opinion / (product.mentions[a] + 4.0)
    _slope(inputs, TEXT + 2, 4 * match / SENTIMENT_SCALE / (said + 5.0))
    wordiness = math.log((said + 5.0) / (5.0 * writer.written + 5.0)) if said > 0 else 0.0
    _slope(inputs, TEXT + 3, 0.5 * wordiness)
    _bend(inputs, TEXT + 4, wordiness)
    for k in range(5):
        inputs[k, TEXT + 5] = _log1p(fading * item.opinion_stars[1, k] / (12 * prior[k]))


@inner
def fill_inputs(
    inputs: Floats, model: Row, user: Row, item: Row, links: Row, lead: float, prior: Floats
) -> None:
    """`lead` is how far River's prediction lies above the shop's mean."""
    for k in range(5):
        for j in range(INPUTS):
            inputs[k, j] = 0
        inputs[k, k] = 1
    fading = 0.5 ** (max(0.0, model.clock - item.last_time) / (OPINION_DAYS[1] * DAY))
    _user_inputs(inputs, user, prior)
    _visit_inputs(inputs, user, links, model.clock, prior)
    _item_inputs(inputs, user, item, model.clock, fading, prior)
    _slope(inputs, MF, lead)
    _bend(inputs, MF + 1, lead)
    _slope(inputs, MF + 2, lead * min(1.0, min(user.side.taken, item.side.taken) / 50))
    _text_inputs(inputs, user, item, model.sentiment, fading, prior)
    _slope(inputs, MOOD, 2 * model.mood)
