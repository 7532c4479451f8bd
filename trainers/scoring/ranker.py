"""Scores gathered candidates by the chance that the user takes each next and likes it.

The score is linear in the features below. A hidden layer on top ranked no better.
"""

import math

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.rows import DAY, FULL_WEIGHT, ITEM_KEYWORDS, TREND_DAYS, TREND_EVENTS, TRENDS, Row
from reviewcore.system.compiled import compiled, inner
from trainers.scoring import pool
from trainers.scoring.candidates import BY_LIKENESS, KEEP_ALL, Shop, gather
from trainers.scoring.inputs import VISIT_SECONDS, effect
from trainers.scoring.model import RANK_FEATURES
from trainers.scoring.table import Keys

_ITEM_FEATURES = 12  # the rest describe how the item fits the user
_OLDEST_DAYS = 3000.0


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
def _log(value: float) -> float:
    """Within 0.0001 for values from 1e-30 up, and unlike the library's it can be inlined and vectorised."""
    bits = int(np.float32(value).view(np.int32))
    fraction = (bits & 0x7FFFFF) / 0x800000
    ratio = fraction / (2 + fraction)
    return ((bits >> 23) - 127) * math.log(2) + ratio * (2 + ratio * ratio * (2 / 3 + ratio * ratio * 0.434))


@inner
def _describe_items(shop: Shop) -> None:
    work, model = shop.work[0], shop.model[0]
    x = work.features
    for trend in range(TRENDS):
        now = trend_moment(trend, model.clock, model.takings)
        for n in range(work.count):
            x[trend, n] = max(shop.items.rows[work.candidates[n].slot].trend[trend] - now, -40.0)
        for n in range(work.count):
            # Close to the log of the faded count plus a half, without a logarithm.
            lead = x[trend, n] + np.float32(1)
            x[trend, n] = np.float32(0.125) * (lead + np.sqrt(lead * lead + np.float32(4)))
    for n in range(work.count):
        item = shop.items.rows[work.candidates[n].slot]
        idle, age = (
            max(0.0, model.clock - item.last_time) / DAY,
            max(0.0, model.clock - item.first_time) / DAY,
        )
        liked = item.side.histogram[3] + item.side.histogram[4] + 2.0 * FULL_WEIGHT
        x[6, n] = 0.4 * _log(1 + item.side.taken)
        x[7, n] = 0.3 * _log(1 + min(idle, _OLDEST_DAYS))
        x[8, n] = 1 / (1 + 24 * idle)
        x[9, n] = 0.25 * _log(1 + min(age, _OLDEST_DAYS))
        x[10, n] = effect(item.side, 4.0)
        x[11, n] = 2 * liked / (item.side.weight + 3.0 * FULL_WEIGHT) - 1.3
        # The chance of liking it always counts. The weights learn only what goes beyond that.
        work.scores[n] = _log(liked / (item.side.weight + 3.0 * FULL_WEIGHT))


@inner
def _describe_links(shop: Shop, visiting: bool) -> None:
    """Each channel as a count, and as a cosine, which does not favour popular items."""
    work = shop.work[0]
    x, spread = work.features, 1 / math.sqrt(work.seeds)
    for n in range(work.count):
        taken, links = (
            shop.items.rows[work.candidates[n].slot].side.taken,
            work.entries[work.candidates[n].entry].links,
        )
        norm = 1 / math.sqrt(taken + 2.0)
        x[12, n] = links[pool.LATEST]
        x[13, n] = links[pool.RECENTLY] * spread
        x[14, n] = links[pool.EVER] * spread
        x[15, n] = 4 * links[pool.THIS_VISIT]
        x[16, n] = 4 * links[pool.LATEST] * norm
        x[17, n] = 4 * links[pool.RECENTLY] * spread * norm
        x[18, n] = 4 * links[pool.EVER] * spread * norm
        x[19, n] = links[pool.VOTES] * spread
        x[20, n] = x[17, n] * visiting
        x[21, n] = 9 * links[pool.TWO_STEPS] * spread * norm
        x[22, n] = 4 * links[pool.FROM_ALIKE] * spread * norm
        by_chance = work.link_counts * taken / (shop.model[0].takings + 1)
        x[23, n] = _log((links[pool.COUNTS] + 1) / (by_chance + 1))
        x[24, n] = 3 * min(links[pool.THIS_VISIT], 1.0)
    for feature in range(12, 23):
        for n in range(work.count):
            x[feature, n] = np.sqrt(x[feature, n])


@inner
def _compare_words(work: Row, item: Row) -> None:
    """Fills the work record's `likeness`: the item's cosine with each taste."""
    a = b = c = d = e = f = np.float32(0)
    for k in range(ITEM_KEYWORDS if item.keyword_norm > 0 else 0):
        t, w = item.keywords[k] % pool.TASTE_BUCKETS, item.keyword_weights[k]
        a, b, c = a + w * work.taste[t, 0], b + w * work.taste[t, 1], c + w * work.taste[t, 2]
        d, e, f = d + w * work.taste[t, 3], e + w * work.taste[t, 4], f + w * work.taste[t, 5]
    for taste, total in enumerate((a, b, c, d, e, f)):
        work.likeness[taste] = total / max(item.keyword_norm, np.float32(1e-6))


@inner
def _describe_fit(shop: Shop, user: Row) -> None:
    work = shop.work[0]
    x, spread = work.features, 1 / math.sqrt(work.seeds)
    away = max(0.0, shop.model[0].clock - user.recent[0].time)
    visiting, history = away <= VISIT_SECONDS, 0.3 * math.log1p(user.side.taken)
    absence = 0.2 * math.log1p(min(away / DAY, _OLDEST_DAYS))
    _describe_links(shop, visiting)
    for n in range(work.count):
        item = shop.items.rows[work.candidates[n].slot]
        _compare_words(work, item)
        # Nearly the same words mean a variant within a visit, and later a thing that the user has already.
        closest = max(max(work.likeness[0], work.likeness[1]), max(work.likeness[2], work.likeness[3]))
        gap = abs(item.first_time - work.usual_era / work.seeds) / DAY
        x[25, n] = 2 * math.sqrt(work.likeness[pool.RECENT_TASTE] * spread)
        x[26, n] = 2 * math.sqrt(work.likeness[pool.WHOLE_TASTE] * spread)
        x[27, n], x[28, n] = x[25, n] * visiting, 0.5 * x[25, n] * x[25, n]
        x[29, n], x[30, n] = 2 * closest, 3 * closest * closest * closest
        x[31, n], x[32, n] = x[29, n] * visiting, x[30, n] * visiting
        x[33, n] = abs(x[6, n] - 0.4 * work.usual_popularity / work.seeds)
        x[34, n] = gap / (gap + 200)
        x[35, n], x[36, n] = x[6, n] * history, x[2, n] * visiting
        x[37, n], x[38, n], x[39, n] = x[8, n] * visiting, x[17, n] * absence, x[17, n] * history


@inner
def _score(shop: Shop, user: Row) -> None:
    work, weights = shop.work[0], shop.model[0].ranker
    _describe_items(shop)
    if work.seeds > 0:
        _describe_fit(shop, user)
    for feature in range(features_in_use(work)):
        weight = np.float32(weights[feature])
        for n in range(work.count):
            work.scores[n] += weight * work.features[feature, n]


@inner
def _score_likeness(shop: Shop) -> None:
    """For a user whose only item is the one asked about: the cosine of co-reviewers, plus that of words."""
    work = shop.work[0]
    for n in range(work.count):
        item = shop.items.rows[work.candidates[n].slot]
        _compare_words(work, item)
        shared = work.entries[work.candidates[n].entry].links[pool.EVER] / math.sqrt(item.side.taken + 2.0)
        # Popularity only breaks ties.
        work.scores[n] = shared + 0.5 * work.likeness[pool.WHOLE_TASTE] + 1e-4 * _log(1 + item.side.taken)


@inner
def _share_out(work: Row, mode: int, is_first: bool) -> None:
    """A softmax. Later candidates for the same list are measured against the first ones."""
    most, total = -1e30, 0.0
    for n in range(work.count):
        most = max(most, work.scores[n])
    for n in range(work.count):
        work.candidates[n].share = math.exp(np.float32(max(work.scores[n] - most, -80.0)))
        total += work.candidates[n].share
    if is_first or work.log_total < -1e29:
        work.log_total = most + math.log(max(total, 1.0))
    factor = math.exp(min(most - work.log_total, 0.0))
    for n in range(work.count):
        work.candidates[n].share = work.scores[n] if mode & BY_LIKENESS else work.candidates[n].share * factor


@compiled
def rank(shop: Shop, users: Records, slot: int, given: Keys, categories: Keys, mode: int) -> bool:
    """Gathers and scores. False means that rows are wanted: fetch them and call again."""
    if not gather(shop, users[slot], given, categories, mode):
        return False
    if mode & BY_LIKENESS:
        _score_likeness(shop)
    else:
        _score(shop, users[slot])
    _share_out(shop.work[0], mode, len(given) == 0 or mode & KEEP_ALL != 0)
    return True
