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
    Action,
    ModelRow,
    PairRow,
    Step,
    changes_interaction,
    counts_review,
    has_interaction,
    is_known,
    is_signal,
    liking_of,
)
from trainers.pipeline.schema import hooks
from trainers.pipeline.shop import Memory, Shop, Update, shop_in
from trainers.profiles.signals import is_news, signal_liking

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
def _plan_interaction(fact: Fact, step: Step, pair: PairRow) -> None:
    """Works out the pair's influence and liking after the event."""
    step.is_first = step.action in (Action.ADD, Action.SEE) and not has_interaction(pair)
    step.liking_before = pair.liking
    if step.action == Action.SEE and pair.reviewed:
        step.influence, step.liking = pair.influence, pair.liking
        return
    if step.action in (Action.DELETE, Action.ERASE):
        step.influence = PERCENT if pair.seen and step.action == Action.DELETE else 0
    step.liking = round(step.influence * liking_of(float(fact.rating or fact.analysis.stars)))


@inlined
def _update(shop: Shop, fact: Fact, step: Step) -> Update:
    user, item, pair = shop.users.rows[step.user], shop.items.rows[step.item], shop.pairs.rows[step.pair]
    step.lateness = max(0.0, shop.model.clock - fact.time - _USUAL_LAG) / _LAG_HALF_LIFE
    if changes_interaction(step):
        _plan_interaction(fact, step, pair)
    elif is_signal(step):
        step.is_news = is_news(user, fact, step.action)
        step.liking = round(step.influence * signal_liking(step.action)) * step.is_news
    return Update(fact, step, user, item, pair)


@inner
def _count_interaction(model: ModelRow, update: Update) -> None:
    fact, step, user, item, pair = update
    if step.is_first:
        user.begun += 1
        pair.first_time, pair.position = fact.time, user.begun
    had, was_reviewed = has_interaction(pair), pair.reviewed
    pair.reviewed = counts_review(step) or (step.action == Action.SEE and pair.reviewed)
    pair.seen = step.action == Action.SEE or (step.action != Action.ERASE and pair.seen)
    model.reviews += pair.reviewed - was_reviewed
    user.interactions += has_interaction(pair) - had
    item.interactions += has_interaction(pair) - had
    item.popularity += round(float(step.influence) - pair.influence)
    pair.influence, pair.liking = step.influence, step.liking


@inner
def _count_signal(update: Update) -> None:
    fact, step, user, item, pair = update
    user.signals += 1
    item.popularity += step.influence * step.is_news
    if step.action == Action.BUY:
        pair.bought, pair.bought_time, user.has_bought = True, fact.time, True


@inner
def _count(model: ModelRow, update: Update) -> None:
    """Brings the fields that every row has up to date."""
    fact, step, user, item, _ = update
    if step.is_first or is_signal(step):
        item.first_time = min(item.first_time, fact.time) if item.popularity else fact.time
        model.last_item = item.key
    if step.action in (Action.ADD, Action.SEE) or is_signal(step):
        model.clock = max(model.clock, fact.time)
    was_active, was_known, popularity = user.interactions + user.signals > 0, is_known(item), item.popularity
    if step.action == Action.LIST_ITEM:
        item.first_time, item.edition = item.first_time if was_known else fact.time, item.edition + 1
    elif is_signal(step):
        _count_signal(update)
    elif changes_interaction(step):
        _count_interaction(model, update)
    model.users += (user.interactions + user.signals > 0) - was_active
    model.items += is_known(item) - was_known
    model.popularity += item.popularity - popularity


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
        if step.action != Action.LIST_ITEM:
            change(shop.users, step.user)
        if step.action not in (Action.LIST_ITEM, Action.VIEW, Action.CART):
            change(shop.pairs, step.pair)
        if changes_interaction(step) and step.action != Action.SEE and has_interaction(update.pair):
            _retract(shop, update)
        _predict(shop, update)
        _count(shop.model, update)
        _learn(shop, update)
    return len(facts), Stop.DONE.value
