"""Scores gathered candidates by the chance that the user takes each next and likes it.

The score is a linear part plus one hidden layer. A feature is a row, so each step runs over all candidates.
"""

import math

import numpy as np

from reviewcore.compiled import compiled, inner
from reviewcore.facts import Records
from reviewcore.rows import DAY, FULL_WEIGHT, ITEM_KEYWORDS, TREND_DAYS, TREND_EVENTS, TRENDS, Row
from trainers.scoring.blend import VISIT_SECONDS, effect
from trainers.scoring.candidates import (
    BY_LIKENESS,
    EVER,
    LATEST,
    RECENTLY,
    TASTE_BUCKETS,
    THIS_VISIT,
    VOTES,
    Shop,
    gather,
)
from trainers.scoring.model import RANK_FEATURES, RANK_HIDDEN
from trainers.scoring.table import Keys

_ITEM_FEATURES = 12  # the rest describe how the item fits the user


@inner
def features_in_use(work: Row) -> int:
    return RANK_FEATURES if work.seeds > 0 else _ITEM_FEATURES


@inner
def trend_moment(trend: int, time: float, takings: int) -> float:
    """A moment, in half-lives of the trend."""
    if trend < len(TREND_DAYS):
        return time / (TREND_DAYS[trend] * DAY)
    return takings / TREND_EVENTS[trend - len(TREND_DAYS)]


@inner
def text_likeness(work: Row, item: Row, channel: int) -> float:
    likeness = np.float32(0)
    for k in range(ITEM_KEYWORDS):
        likeness += work.taste[item.keywords[k] % TASTE_BUCKETS, channel] * item.keyword_weights[k]
    return float(likeness / item.keyword_norm) if item.keyword_norm > 0 else 0.0


@inner
def _describe_items(shop: Shop) -> None:
    work, model = shop.work[0], shop.model[0]
    x = work.features
    for trend in range(TRENDS):
        now = trend_moment(trend, model.clock, model.takings)
        for n in range(work.count):
            x[trend, n] = max(shop.items.rows[work.slots[n]].trend[trend] - now, -40.0)
        for n in range(work.count):
            # Close to the log of the faded count plus a half, without a logarithm.
            lead = x[trend, n] + np.float32(1)
            x[trend, n] = np.float32(0.125) * (lead + np.sqrt(lead * lead + np.float32(4)))
    for n in range(work.count):
        item = shop.items.rows[work.slots[n]]
        idle = max(0.0, model.clock - item.last_time) / DAY
        x[6, n] = 0.4 * math.log(np.float32(1 + item.side.taken))
        x[7, n] = 0.3 * math.log(np.float32(1 + min(idle, 3000.0)))
        x[8, n] = 1 / (1 + 24 * idle)
        x[9, n] = 0.25 * math.log(np.float32(1 + min(max(0.0, model.clock - item.first_time) / DAY, 3000.0)))
        x[10, n] = effect(item.side, 4.0)
        liked = item.side.histogram[3] + item.side.histogram[4] + 2.0 * FULL_WEIGHT
        x[11, n] = 2 * liked / (item.side.weight + 3.0 * FULL_WEIGHT) - 1.3


@inner
def _describe_fit(shop: Shop, user: Row) -> None:
    work, clock = shop.work[0], shop.model[0].clock
    x = work.features
    if work.seeds == 0:
        return
    away = max(0.0, clock - user.recent[0].time)
    visiting = away <= VISIT_SECONDS
    spread = 1 / math.sqrt(work.seeds)
    history, absence = 0.3 * math.log1p(user.side.taken), 0.2 * math.log1p(away / DAY)
    for n in range(work.count):
        item, links = shop.items.rows[work.slots[n]], work.pool[work.entries[n]].links
        norm = 1 / math.sqrt(item.side.taken + 2.0)
        x[12, n] = math.sqrt(links[LATEST])
        x[13, n] = math.sqrt(links[RECENTLY] * spread)
        x[14, n] = math.sqrt(links[EVER] * spread)
        x[15, n] = 2 * math.sqrt(links[THIS_VISIT])
        x[16, n] = 2 * math.sqrt(links[LATEST] * norm)
        x[17, n] = 2 * math.sqrt(links[RECENTLY] * spread * norm)
        x[18, n] = 2 * math.sqrt(links[EVER] * spread * norm)
        x[19, n] = math.sqrt(links[VOTES] * spread)
        x[20, n] = x[17, n] * visiting
        x[21, n] = 2 * math.sqrt(text_likeness(work, item, 0) * spread)
        x[22, n] = 2 * math.sqrt(text_likeness(work, item, 1) * spread)
        x[23, n] = x[21, n] * visiting
        x[24, n] = 0.5 * x[21, n] * x[21, n]
        x[25, n] = abs(x[6, n] - 0.4 * work.usual_popularity / work.seeds)
        gap = abs(item.first_time - work.usual_era / work.seeds) / DAY
        x[26, n] = gap / (gap + 200)
        x[27, n] = x[6, n] * history
        x[28, n] = x[8, n] * visiting
        x[29, n], x[30, n], x[31, n] = visiting, history, absence


@inner
def _score(shop: Shop, user: Row) -> None:
    """Fills the work record's features, hidden layer and scores."""
    _describe_items(shop)
    _describe_fit(shop, user)
    work, weights = shop.work[0], shop.model[0].ranker
    x, hidden, scores, count = work.features, work.hidden, work.scores, work.count
    used = features_in_use(work)
    for n in range(count):
        scores[n] = 0
    for feature in range(used):
        weight = weights[RANK_HIDDEN, feature]
        for n in range(count):
            scores[n] += weight * x[feature, n]
    for unit in range(RANK_HIDDEN):
        w, h = weights[unit], hidden[unit]
        bias, output = w[RANK_FEATURES], w[RANK_FEATURES + 1]
        for n in range(count):
            h[n] = bias
        for f in range(0, used, 4):
            a, b, c, d = w[f], w[f + 1], w[f + 2], w[f + 3]
            for n in range(count):
                h[n] += a * x[f, n] + b * x[f + 1, n] + c * x[f + 2, n] + d * x[f + 3, n]
        for n in range(count):
            h[n] = max(h[n], np.float32(0))
            scores[n] += output * h[n]


@inner
def _score_likeness(shop: Shop) -> None:
    """For a user whose only item is the one asked about: the cosine of co-reviewers, plus that of words."""
    work = shop.work[0]
    for n in range(work.count):
        item = shop.items.rows[work.slots[n]]
        shared = work.pool[work.entries[n]].links[EVER] / math.sqrt(item.side.taken + 2.0)
        # Popularity only breaks ties.
        work.scores[n] = shared + 0.5 * text_likeness(work, item, 1) + 1e-4 * math.log1p(item.side.taken)


@compiled
def rank(shop: Shop, users: Records, slot: int, given: Keys, categories: Keys, mode: int) -> bool:
    """Gathers and scores. False means that rows are wanted: fetch them and call again."""
    if not gather(shop, users[slot], given, categories, mode):
        return False
    if mode & BY_LIKENESS:
        _score_likeness(shop)
    else:
        _score(shop, users[slot])
    return True
