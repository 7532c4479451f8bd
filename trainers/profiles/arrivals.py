"""The items that were listed lately: a ring of the shop's newest, and a list for each category."""

from reviewcore.formats.records import Float64, Int64, Record
from reviewcore.state.table import change, has, slot_of
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import DAY, Action, ItemRow, ModelRow
from trainers.pipeline.shop import Shop, Update
from trainers.pipeline.top_lists import LIST_LENGTH, family_of, list_key, post
from trainers.profiles.catalogue import WHOLE_SHOP, listing_of, new_listing_of

NEW_FOR = 30 * DAY
RING_ITEMS = 32 * LIST_LENGTH
_FAMILY = family_of("arrivals")


class Arrival(Record):
    time: Float64  # of its listing; 0 if it was never new
    position: Int64  # among the arrivals, from 1


class ArrivalCounts(Record):
    count: Int64
    latest: Float64


_arrival = getter(ItemRow, Arrival)
arrivals_of = getter(ModelRow, ArrivalCounts)


@inner
def ring_key(position: int) -> int:
    """A list of the ring, whose scores are times of listing."""
    return list_key(_FAMILY, WHOLE_SHOP, position % RING_ITEMS // LIST_LENGTH)


@inner
def category_key(category: int) -> int:
    return list_key(_FAMILY, category, 0)


@inner
def is_recent(time: float, model: ModelRow) -> bool:
    return time > 0 and model.clock - time <= NEW_FOR


@inner
def is_new(item: ItemRow, model: ModelRow) -> bool:
    """Reviews from before its listing, as in a backfill, show that it is not."""
    return is_recent(min(_arrival(item).time, item.first_time), model)


class Arrivals(Component):
    name = "arrivals"
    parts = {ItemRow: Arrival, ModelRow: ArrivalCounts}

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        if update.step.action != Action.LIST_ITEM:
            return True
        category = new_listing_of(update.step).listing.category
        ready = not category or has(shop.lists, category_key(category))
        return ready & has(shop.lists, ring_key(arrivals_of(shop.model).count))

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        if update.step.action != Action.LIST_ITEM:
            return
        item, time, arrivals = update.item, update.fact.time, arrivals_of(shop.model)
        if item.edition == 1 and not (item.interactions or item.popularity) and is_recent(time, shop.model):
            page = change(shop.lists, slot_of(shop.lists, ring_key(arrivals.count)))
            at = arrivals.count % LIST_LENGTH
            page.items[at], page.scores[at], page.length = item.key, time, max(page.length, at + 1)
            arrivals.count, arrivals.latest = arrivals.count + 1, max(arrivals.latest, time)
            _arrival(item).time, _arrival(item).position = time, arrivals.count
        if listing_of(item).category and is_new(item, shop.model):
            post(shop.lists, category_key(listing_of(item).category), item.key, _arrival(item).time)
