"""The learner's inner loop: for each admitted event, predict and then learn."""

import math
from typing import cast

import numpy as np

from reviewcore.accuracy import MODELS
from reviewcore.compiled import compiled, inner
from reviewcore.rows import ITEM_CATEGORIES, RESIDUAL_SCALE, Row
from trainers.online import sources, sums
from trainers.online.blending import learn_blend
from trainers.online.gate import judge_towers
from trainers.online.ranking import is_lesson, learn_ranker
from trainers.online.steps import ADD, DELETE, FORGET, LIST_ITEM, REANALYSE, SEE, Batch, Desk
from trainers.scoring.blend import blend, is_known, mean_stars, median_stars, tilt, towers_tilt
from trainers.scoring.candidates import Shop
from trainers.scoring.history import forget, liking_of, remember, sift
from trainers.scoring.inputs import INPUTS, Floats
from trainers.scoring.lists import WHOLE_SHOP
from trainers.scoring.model import ACTIVE, SEATS, SHADOW
from trainers.scoring.ranker import rank
from trainers.scoring.table import change

_SERVED, _ONLINE, _MF, _FIRST_TOWER, _MEAN, _MEDIAN = (
    MODELS.index(name) for name in ("served", "online", "river_mf", "adlrp", "running_mean", "running_median")
)
_LEAST_LESSON_LIKING = 0.75
_TITLE_EMPHASIS = 2.0
# Numba would compile a function anew for each literal value.
_YES, _NO, _PLAIN_MODE = cast(bool, np.True_), cast(bool, np.False_), cast(int, np.int64(0))


@inner
def _score(desk: Desk, step: Row, stars: float, inputs: Floats, spare: Floats) -> float:
    """Notes what every model would have answered, lets the blend learn, and gives its surprise."""
    shop, model = desk.shop, desk.shop.model[0]
    user, item, links = desk.users.rows[step.user], shop.items.rows[step.item], shop.links.rows[step.links]
    online = spare[3]
    blend(model, user, item, links, step.mf, inputs, online)
    expected = mean_stars(online)
    tilt(online, towers_tilt(model, step.opinions, expected), step.chances)
    step.scored = 1
    step.means[_SERVED], step.medians[_SERVED] = mean_stars(step.chances), median_stars(step.chances)
    step.means[_ONLINE], step.medians[_ONLINE] = expected, median_stars(online)
    step.means[_MF] = step.medians[_MF] = min(max(step.mf, 1.0), 5.0)
    step.means[_MEAN] = step.medians[_MEAN] = mean_stars(model.stars)
    step.means[_MEDIAN] = step.medians[_MEDIAN] = median_stars(model.stars)
    for s in range(SEATS):
        state, column = model.seats[s].state, _FIRST_TOWER + s // 2
        if s % 2 == 0:
            step.means[column] = math.nan
        if state == ACTIVE or (state == SHADOW and model.seats[s ^ 1].state != ACTIVE):
            step.means[column] = step.opinions[s]
        step.medians[column] = step.means[column]
    judge_towers(model, step.opinions, online, stars, spare[0])
    learn_blend(model, desk.blend_memory[0], inputs, online, stars, spare)
    return stars - expected


@inner
def _count_taken(model: Row, user: Row, item: Row, pair: Row, sign: int) -> None:
    model.users -= user.side.taken > 0
    model.items -= is_known(item)
    user.side.taken += sign
    item.side.taken += sign
    model.users += user.side.taken > 0
    model.items += is_known(item)
    sources.count_trend(item, pair.taken_time, pair.taken_as, sign)


@inner
def _take(desk: Desk, fact: Row, step: Row, stars: float, act: bool) -> bool:
    """The first review or purchase of an item by a user."""
    shop, model = desk.shop, desk.shop.model[0]
    user, item, pair = desk.users.rows[step.user], shop.items.rows[step.item], desk.pairs.rows[step.pair]
    if act:
        model.takings += 1
        pair.taken_time, pair.taken_as = fact.time, model.takings
        item.first_time = min(item.first_time, fact.time) if item.side.taken else fact.time
        _count_taken(model, user, item, pair, 1)
        sift(user, fact.item)
    whole = sources.link_items(shop.links, user, fact, stars, step.links, act)
    whole &= sources.post_trends(shop.lists, item, act)
    return whole & _shelve(shop, item, act)


@inner
def _shelve(shop: Shop, item: Row, act: bool) -> bool:
    whole = item.shelved != 0 or sources.shelve(shop, WHOLE_SHOP, item.key, act)
    item.shelved |= act
    return bool(whole)


@inner
def _list_item(shop: Shop, fact: Row, step: Row, act: bool) -> bool:
    item, model = shop.items.rows[step.item], shop.model[0]
    whole = _shelve(shop, item, act)
    for c in range(ITEM_CATEGORIES):
        joins = step.categories[c] != 0
        for old in range(ITEM_CATEGORIES if joins else 0):
            joins &= item.categories[old] != step.categories[c]
        if joins:
            whole &= sources.shelve(shop, step.categories[c], item.key, act)
    if step.reworded:
        whole &= sources.add_keywords(shop.lists, item, fact.analysis, _TITLE_EMPHASIS, act)
    if act:
        model.items += not is_known(item)
        if item.side.taken == 0 and not item.listed:
            item.first_time = fact.time
        item.listed, item.unavailable = item.listed + 1, step.unavailable
        for c in range(ITEM_CATEGORIES):
            item.categories[c] = step.categories[c]
    return whole & sources.post_categories(shop.lists, item, step.categories, act)


@inner
def _stars_of(fact: Row, step: Row) -> float:
    return float(0.0 if step.verdict == SEE else fact.rating or fact.analysis.stars)


@inner
def _is_first(step: Row, pair: Row) -> bool:
    return bool((step.verdict == ADD or step.verdict == SEE) and not (pair.weight or pair.seen))


@inner
def _update_sources(desk: Desk, fact: Row, step: Row, act: bool) -> bool:
    """Without `act`, only says whether the rows that it needs are in memory."""
    if step.verdict == LIST_ITEM:
        return _list_item(desk.shop, fact, step, act)
    # Keywords go first: which lists they touch depends on the count that taking raises.
    shop, item = desk.shop, desk.shop.items.rows[step.item]
    whole = step.verdict != ADD or sources.add_keywords(shop.lists, item, fact.analysis, 1.0, act)
    if _is_first(step, desk.pairs.rows[step.pair]):
        whole &= _take(desk, fact, step, _stars_of(fact, step), act)
    return bool(whole)


@inner
def _withdraw(model: Row, user: Row, item: Row, pair: Row, step: Row) -> None:
    """Takes the pair's review back, if it has one."""
    if pair.weight:
        sums.count_review(model, user, item, pair, -1)
        sums.withdraw_quotes(item, user.key, step)
        forget(user, item.key)


@inner
def _apply(desk: Desk, batch: Batch, n: int, inputs: Floats, spare: Floats) -> None:
    fact, step, model = batch.facts[n], batch.steps[n], desk.shop.model[0]
    user, item = change(desk.users, step.user), change(desk.shop.items, step.item)
    pair = change(desk.pairs, step.pair)
    if step.verdict == ADD:
        _withdraw(model, user, item, pair, step)
        batch.users_before[n], batch.items_before[n] = user.side.profile, item.side.profile
        surprise = 0.0
        if fact.rating > 0 and not pair.scored:
            pair.scored, surprise = 1, _score(desk, step, fact.rating, inputs, spare)
        _update_sources(desk, fact, step, _YES)
        sums.note_review(pair, fact, model, user, item)
        sums.advance_item(item, fact.time)
        sums.count_review(model, user, item, pair, 1)
        sums.follow_shop(model, pair, surprise)
        sums.offer_quotes(item, fact, step)
        remember(user, fact.item, fact.time, pair.stars, pair.user_residual / RESIDUAL_SCALE)
        model.clock = max(model.clock, fact.time)
    elif step.verdict == SEE:
        _update_sources(desk, fact, step, _YES)
        if not pair.weight:
            sums.advance_item(item, fact.time)
            remember(user, fact.item, fact.time, 0.0, 0.0)
        pair.seen, model.clock = 1, max(model.clock, fact.time)
    elif step.verdict == DELETE or step.verdict == FORGET:
        was_taken = pair.weight or pair.seen
        _withdraw(model, user, item, pair, step)
        if pair.seen and step.verdict == DELETE:
            remember(user, fact.item, pair.taken_time, 0.0, 0.0)
        elif was_taken:
            _count_taken(model, user, item, pair, -1)
        sums.clear_review(pair)
    else:  # the same words again, with a later time or with their aspects
        for sign in (-1, 1):
            sums.count_profile(user.side.profile, pair, sign)
            sums.count_profile(item.side.profile, pair, sign)
            if sign < 0:
                batch.users_before[n], batch.items_before[n] = user.side.profile, item.side.profile
            if sign < 0 and step.verdict == REANALYSE:
                sums.note_aspects(pair, fact.analysis)
                sums.offer_quotes(item, fact, step)


@compiled
def learn(desk: Desk, batch: Batch, start: int, stop: int, look_ahead: bool) -> int:
    """Gives `stop`, or the first event that wants rows which are not in memory.

    To look ahead is to change nothing, and to note the rows that the events will probably want.
    """
    inputs, spare = np.empty((5, INPUTS)), np.empty((4, INPUTS))
    nothing, memory = np.empty(0, np.int64), desk.ranker_memory[0]
    for n in range(start, stop):
        fact, step = batch.facts[n], batch.steps[n]
        if step.verdict < ADD:
            continue
        ready = _update_sources(desk, fact, step, _NO)
        if look_ahead:
            continue
        if not ready:
            return n
        if step.verdict == LIST_ITEM:
            change(desk.shop.items, step.item)
            _update_sources(desk, fact, step, _YES)
            continue
        pair = desk.pairs.rows[step.pair]
        if _is_first(step, pair) and liking_of(_stars_of(fact, step)) >= _LEAST_LESSON_LIKING:
            if is_known(desk.shop.items.rows[step.item]) and is_lesson(memory, pair.key):
                if not rank(desk.shop, desk.users.rows, step.user, nothing, nothing, _PLAIN_MODE):
                    return n
                learn_ranker(desk.shop.model[0], memory, desk.shop.work[0], fact.item, spare)
            memory.chances += 1
        _apply(desk, batch, n, inputs, spare)
    return stop
