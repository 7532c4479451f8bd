"""The learner's inner loop: for each admitted event, predict and then learn."""

import math
from typing import cast

import numpy as np

from reviewcore.monitoring.accuracy import MODELS
from reviewcore.state.rows import RESIDUAL_SCALE, Row
from reviewcore.system.compiled import compiled, inner
from trainers.online import sums, takings
from trainers.online.blending import learn_blend
from trainers.online.gate import judge_towers
from trainers.online.ranking import is_lesson, learn_ranker
from trainers.online.steps import ADD, DELETE, FORGET, LIST_ITEM, REANALYSE, REDATE, SEE, Batch, Desk
from trainers.scoring.blend import blend, is_known, mean_stars, median_stars, tilt, towers_tilt
from trainers.scoring.history import forget, place_of, remember
from trainers.scoring.inputs import INPUTS, Floats
from trainers.scoring.model import ACTIVE, SEATS, SHADOW
from trainers.scoring.ranker import rank
from trainers.scoring.table import change

_SERVED, _ONLINE, _MF, _FIRST_TOWER, _MEAN, _MEDIAN = (
    MODELS.index(name) for name in ("served", "online", "river_mf", "adlrp", "running_mean", "running_median")
)
_LEAST_LESSON_LIKING = 75
# Numba would compile a function anew for each literal value.
_YES, _NO, _ZERO = cast(bool, np.True_), cast(bool, np.False_), cast(int, np.int64(0))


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
def _withdraw(model: Row, user: Row, item: Row, pair: Row, step: Row) -> None:
    """Takes the pair's review back, if it has one. The item keeps its place among the user's latest."""
    if pair.weight:
        sums.count_review(model, user, item, pair, -1)
        sums.withdraw_quotes(item, user.key, step)
        place = place_of(user, item.key)
        if place >= 0:
            user.recent[place].stars = user.recent[place].residual = 0


@inner
def _apply(desk: Desk, batch: Batch, n: int, inputs: Floats, spare: Floats) -> None:
    fact, step, model = batch.facts[n], batch.steps[n], desk.shop.model[0]
    user, item = change(desk.users, step.user), change(desk.shop.items, step.item)
    pair = change(desk.pairs, step.pair)
    if step.verdict == REDATE or step.verdict == REANALYSE:
        for sign in (-1, 1):
            sums.count_profile(user.side.profile, pair, sign)
            sums.count_profile(item.side.profile, pair, sign)
            if sign < 0:
                batch.users_before[n], batch.items_before[n] = user.side.profile, item.side.profile
            if sign < 0 and step.verdict == REANALYSE:
                sums.note_aspects(pair, fact.analysis)
                sums.offer_quotes(item, fact, step)
        return
    if step.verdict != SEE:
        _withdraw(model, user, item, pair, step)
    surprise = 0.0
    if step.verdict == ADD:
        batch.users_before[n], batch.items_before[n] = user.side.profile, item.side.profile
        if fact.rating > 0 and not pair.scored:
            if pair.weight:
                # It came without stars before, and nothing learned from those words may predict it.
                step.mf = mean_stars(model.stars)
                takings.set_liking(desk, step, pair.taken_time, _ZERO, _YES)
            pair.scored, surprise = 1, _score(desk, step, fact.rating, inputs, spare)
    takings.update_sources(desk, fact, step, _YES)
    if step.verdict == ADD or step.verdict == SEE:
        sums.advance_item(item, fact.time)
        model.clock = max(model.clock, fact.time)
        pair.seen |= step.verdict == SEE
    if step.verdict == ADD:
        sums.note_review(pair, fact, model, user, item)
        sums.count_review(model, user, item, pair, 1)
        sums.follow_shop(model, pair, surprise)
        sums.offer_quotes(item, fact, step)
    elif step.verdict != SEE:
        if step.verdict == FORGET or (pair.weight and not pair.seen):
            takings.count_taken(model, user, item, -1)
        if step.verdict == DELETE:
            sums.clear_review(pair)
    # An erasure goes through the user's history anew, so as to find each link that they made.
    if pair.weight or pair.seen:
        remember(user, fact.item, pair.taken_time, pair.stars, pair.user_residual / RESIDUAL_SCALE)
    else:
        forget(user, fact.item)


@inner
def _teaches_ranker(desk: Desk, fact: Row, step: Row) -> bool:
    """A run of reviews of one item is a file sorted by item, and says nothing of what is taken next."""
    pair, is_run = desk.pairs.rows[step.pair], fact.item == desk.shop.model[0].last_taken
    liked = takings.liking_after(fact, step, pair) >= _LEAST_LESSON_LIKING
    return takings.is_first(step, pair) and liked and not is_run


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
        ready = takings.update_sources(desk, fact, step, _NO)
        if look_ahead:
            continue
        if not ready:
            return n
        if step.verdict == LIST_ITEM:
            change(desk.shop.items, step.item)
            takings.update_sources(desk, fact, step, _YES)
            continue
        if _teaches_ranker(desk, fact, step):
            pair = desk.pairs.rows[step.pair]
            if is_known(desk.shop.items.rows[step.item]) and is_lesson(memory, pair.key):
                if not rank(desk.shop, desk.users.rows, step.user, nothing, nothing, _ZERO):
                    return n
                learn_ranker(desk.shop.model[0], memory, desk.shop.work[0], fact.item, spare)
            memory.chances += 1
        _apply(desk, batch, n, inputs, spare)
    return stop
