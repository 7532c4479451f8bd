"""What each user has bought, and how often each item is bought again."""

from typing import Annotated

from reviewcore.formats.records import Float64, Int32, Int64, Record, Vector
from reviewcore.state.table import Row, change, has, slot_of
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, OwnTable, getter, table_getter
from trainers.pipeline.rows import Action, ItemRow, UserRow
from trainers.pipeline.shop import Shop, Update
from trainers.profiles.history import VISIT_SECONDS

MOST_PURCHASES = 160  # items; with more, a row would be too wide to store


class Purchases(Row):
    """A user's items, the latest first."""

    orders: Int32  # visits with a purchase
    items: Annotated[Vector[Int64], MOST_PURCHASES]  # 0 past the last
    times: Annotated[Vector[Float64], MOST_PURCHASES]
    counts: Annotated[Vector[Int32], MOST_PURCHASES]  # of orders


class Repurchases(Record):
    first: Int32
    again: Int32


purchases_table = table_getter(Purchases)
repurchases_of = getter(ItemRow, Repurchases)


@inner
def _place_for(bought: Purchases, item: int) -> int:
    """Its own, or a free one, or that of the oldest item among those that were bought least often."""
    at = 0
    for n in range(MOST_PURCHASES):
        if bought.items[n] in (0, item):
            return n
        if n >= MOST_PURCHASES // 2 and (at == 0 or bought.counts[n] <= bought.counts[at]):
            at = n
    return at


class Purchased(Component):
    name = "purchases"
    tables = {Purchases: OwnTable(UserRow, b"p")}
    parts = {ItemRow: Repurchases}

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        return update.step.action != Action.BUY or has(purchases_table(shop.tables), update.user.key)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        fact, step, user, item, _ = update
        if step.action != Action.BUY:
            return
        table = purchases_table(shop.tables)
        bought = change(table, slot_of(table, user.key))
        bought.orders += bought.items[0] == 0 or fact.time - bought.times[0] > VISIT_SECONDS
        at = _place_for(bought, item.key)
        is_again, count = bought.items[at] == item.key, 1
        is_same_order = is_again and fact.time - bought.times[at] <= VISIT_SECONDS
        if is_again:
            count = bought.counts[at] + (not is_same_order)
        if step.influence and not is_same_order:
            repurchases_of(item).first += not is_again
            repurchases_of(item).again += is_again
        while at and bought.times[at - 1] <= fact.time:
            bought.items[at], bought.times[at] = bought.items[at - 1], bought.times[at - 1]
            bought.counts[at] = bought.counts[at - 1]
            at -= 1
        bought.items[at], bought.times[at], bought.counts[at] = item.key, fact.time, count
