"""What an event does to the sources of candidates. See trainers.online.sources for `act`."""

from reviewcore.state.rows import FULL_WEIGHT, ITEM_CATEGORIES, Row
from reviewcore.system.compiled import inner
from trainers.online import sources
from trainers.online.linking import link_items
from trainers.online.steps import ADD, DELETE, FORGET, LIST_ITEM, SEE, Desk
from trainers.scoring.blend import is_known
from trainers.scoring.candidates import Shop
from trainers.scoring.history import liking_of, place_of, sift
from trainers.scoring.lists import EVER_TAKEN, WHOLE_SHOP

_TITLE_EMPHASIS = 2.0


@inner
def is_first(step: Row, pair: Row) -> bool:
    """Whether the event is the user's first review or purchase of the item."""
    return bool((step.verdict == ADD or step.verdict == SEE) and not (pair.weight or pair.seen))


@inner
def liking_after(fact: Row, step: Row, pair: Row) -> int:
    """Out of FULL_WEIGHT."""
    if step.verdict == ADD:
        return round(FULL_WEIGHT * liking_of(fact.rating or fact.analysis.stars))
    if (step.verdict == SEE and not pair.weight) or (step.verdict == DELETE and pair.seen):
        return round(FULL_WEIGHT * liking_of(0.0))
    return 0 if step.verdict == DELETE or step.verdict == FORGET else int(pair.liking)


@inner
def count_taken(model: Row, user: Row, item: Row, sign: int) -> None:
    model.users -= user.side.taken > 0
    model.items -= is_known(item)
    user.side.taken += sign
    item.side.taken += sign
    model.users += user.side.taken > 0
    model.items += is_known(item)


@inner
def set_liking(desk: Desk, step: Row, time: float, liking: int, act: bool) -> bool:
    """Trends and links count an item as far as it is liked."""
    shop, user, pair = desk.shop, desk.users.rows[step.user], desk.pairs.rows[step.pair]
    item, gain = shop.items.rows[step.item], (liking - int(pair.liking)) / FULL_WEIGHT
    if (act and gain == 0) or not (liking or pair.liking):
        return True
    whole = True
    # Of an item that has left the user's latest, the neighbours are no longer known.
    if not act or not pair.liking or step.verdict == FORGET or place_of(user, item.key) >= 0:
        whole = link_items(shop.links, user, item.key, time, gain, act)
    if act:
        sources.count_trend(item, time, pair.taken_as, gain)
        pair.liking = liking
    return whole & sources.post_trends(shop.lists, item, act)


@inner
def _shelve(shop: Shop, item: Row, shelf: int, act: bool) -> bool:
    """On WHOLE_SHOP or EVER_TAKEN, once."""
    whole = item.shelved >> shelf & 1 or sources.shelve(shop, shelf, item.key, act)
    item.shelved |= act << shelf
    return bool(whole)


@inner
def _list_item(shop: Shop, fact: Row, step: Row, act: bool) -> bool:
    item, model = shop.items.rows[step.item], shop.model[0]
    whole = True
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
def update_sources(desk: Desk, fact: Row, step: Row, act: bool) -> bool:
    shop, model, item = desk.shop, desk.shop.model[0], desk.shop.items.rows[step.item]
    whole = True
    for shelf in (WHOLE_SHOP, EVER_TAKEN):
        if step.verdict == ADD or step.verdict == SEE or (step.verdict == LIST_ITEM and shelf == WHOLE_SHOP):
            whole &= _shelve(shop, item, shelf, act)
    if step.verdict == LIST_ITEM:
        return whole & _list_item(shop, fact, step, act)
    user, pair = desk.users.rows[step.user], desk.pairs.rows[step.pair]
    # Keywords go first: which lists they touch depends on the count that taking raises.
    if step.verdict == ADD:
        whole &= sources.add_keywords(shop.lists, item, fact.analysis, 1.0, act)
    time = fact.time if is_first(step, pair) else pair.taken_time
    if act and is_first(step, pair):
        model.takings, model.last_taken = model.takings + 1, item.key
        pair.taken_time, pair.taken_as = time, model.takings
        item.first_time = min(item.first_time, time) if item.side.taken else time
        count_taken(model, user, item, 1)
        sift(user, item.key)
    return whole & set_liking(desk, step, time, liking_after(fact, step, pair), act)
