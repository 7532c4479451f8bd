"""The learner's inner loop: the components' hooks, joined, for one event after another."""

from enum import IntEnum

from reviewcore.formats.facts import Fact
from reviewcore.formats.records import Vector
from reviewcore.state.table import change
from reviewcore.system.compiled import compiled, inlined, inner
from trainers.pipeline.component import Component
from trainers.pipeline.joining import all_of, any_of, in_turn
from trainers.pipeline.rows import (
    DAY,
    PERCENT,
    PURCHASE_LIKING,
    Action,
    ModelRow,
    PairRow,
    Step,
    changes_interaction,
    has_interaction,
    is_known,
    liking_of,
)
from trainers.pipeline.schema import hooks
from trainers.pipeline.shop import Memory, Shop, Update, shop_in

# An event that lags the stream's time by more than a log's partitions usually do belongs to a backfill.
_USUAL_LAG, _LAG_HALF_LIFE = 2 * DAY, 30 * DAY

_has_rows = all_of(hooks(Component, "has_rows"))
_pauses = any_of(hooks(Component, "pauses"))
_retract = in_turn(hooks(Component, "retract"))
_predict = in_turn(hooks(Component, "predict"))
_learn = in_turn(hooks(Component, "learn"))


class Stop(IntEnum):
    DONE = 0
    ROWS_MISSING = 1
    PAUSED = 2


@inner
def _liking_after(fact: Fact, step: Step, pair: PairRow) -> int:
    if step.action == Action.ADD:
        return round(PERCENT * liking_of(float(fact.rating or fact.analysis.stars)))
    if (step.action == Action.SEE and not pair.reviewed) or (step.action == Action.DELETE and pair.seen):
        return round(PERCENT * PURCHASE_LIKING)
    return 0 if step.action in (Action.DELETE, Action.ERASE) else int(pair.liking)


@inlined
def _update(shop: Shop, fact: Fact, step: Step) -> Update:
    pair = shop.pairs.rows[step.pair]
    if changes_interaction(step):
        step.is_first = step.action in (Action.ADD, Action.SEE) and not has_interaction(pair)
        step.liking_before, step.liking = pair.liking, _liking_after(fact, step, pair)
        step.lateness = max(0.0, shop.model.clock - fact.time - _USUAL_LAG) / _LAG_HALF_LIFE
    return Update(fact, step, shop.users.rows[step.user], shop.items.rows[step.item], pair)


@inner
def _count_listing(model: ModelRow, update: Update) -> None:
    if not is_known(update.item):
        model.items += 1
        update.item.first_time = update.fact.time
    update.item.edition += 1


@inner
def _count_interaction(model: ModelRow, update: Update) -> None:
    """Brings the fields that every row has up to date."""
    fact, step, user, item, pair = update
    if step.is_first:
        model.interactions, model.last_item = model.interactions + 1, item.key
        user.begun += 1
        pair.first_time, pair.position = fact.time, user.begun
        item.first_time = min(item.first_time, fact.time) if item.interactions else fact.time
    if step.action in (Action.ADD, Action.SEE):
        model.clock, item.last_time = max(model.clock, fact.time), max(item.last_time, fact.time)
    had, was_reviewed = has_interaction(pair), pair.reviewed
    pair.reviewed = step.action == Action.ADD or (step.action == Action.SEE and pair.reviewed)
    pair.seen = step.action == Action.SEE or (step.action != Action.ERASE and pair.seen)
    pair.liking = step.liking
    model.reviews += pair.reviewed - was_reviewed
    model.users -= user.interactions > 0
    model.items -= is_known(item)
    user.interactions += has_interaction(pair) - had
    item.interactions += has_interaction(pair) - had
    model.users += user.interactions > 0
    model.items += is_known(item)


@compiled
def look_ahead(memory: Memory, facts: Vector[Fact], steps: Vector[Step]) -> None:
    """Notes the rows that the events will probably need, so that one round trip fetches most of them."""
    shop = shop_in(memory)
    for n in range(len(facts)):
        if steps[n].action >= Action.ADD:
            _has_rows(shop, _update(shop, facts[n], steps[n]))


@compiled
def learn(memory: Memory, facts: Vector[Fact], steps: Vector[Step], start: int) -> tuple[int, int]:
    """Gives the first event that is not learned yet, and why."""
    shop = shop_in(memory)
    for n in range(start, len(facts)):
        step = steps[n]
        if step.action < Action.ADD:
            continue
        update = _update(shop, facts[n], step)
        if not _has_rows(shop, update):
            return n, Stop.ROWS_MISSING.value
        if not step.paused and _pauses(shop, update) | step.observed:
            step.paused = True
            return n, Stop.PAUSED.value
        change(shop.items, step.item)
        if step.action == Action.LIST_ITEM:
            _count_listing(shop.model, update)
        else:
            change(shop.users, step.user)
            change(shop.pairs, step.pair)
        if changes_interaction(step):
            if step.action != Action.SEE and has_interaction(update.pair):
                _retract(shop, update)
            _predict(shop, update)
            _count_interaction(shop.model, update)
        _learn(shop, update)
    return len(facts), Stop.DONE.value
