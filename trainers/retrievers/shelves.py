"""Every item of the shop and of each category, for lists that the filters leave short."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from reviewcore.contract.events import MAX_CATEGORIES
from reviewcore.formats.records import Bool, Int32, Record, Vector
from reviewcore.state.state import Rows
from reviewcore.state.table import MISSING, Keys, change, find, has, slot_of
from reviewcore.system.compiled import compiled, inner
from trainers.pipeline.component import Retriever, getter
from trainers.pipeline.pool import MOST_CANDIDATES
from trainers.pipeline.request import Request
from trainers.pipeline.rows import Action, ItemRow
from trainers.pipeline.shop import Shop, Update, Work
from trainers.pipeline.top_lists import LIST_LENGTH, ListRow, family_of, list_key
from trainers.profiles.catalogue import (
    EVER_CHOSEN,
    WHOLE_SHOP,
    category_code,
    is_in,
    listing_of,
    new_listing_of,
)

# How many items of the shelves a list may look at.
CANDIDATE_BUDGET = 4096
_FAMILY = family_of("shelves")


class Shelved(Record):
    in_shop: Bool
    in_chosen: Bool
    positions: Annotated[Vector[Int32], MAX_CATEGORIES]  # on the shelf of each of its categories


class NewPositions(Record):
    positions: Annotated[Vector[Int32], MAX_CATEGORIES]


_shelved = getter(ItemRow, Shelved)
_new = getter(Work, NewPositions)


@inner
def _page_key(shelf: int, position: int) -> int:
    """A shelf is a run of pages. The first page's length is the whole shelf's."""
    return list_key(_FAMILY, shelf, position // LIST_LENGTH)


@compiled
def _page_keys(shelves: Keys, positions: Keys) -> Keys:
    keys = np.empty(len(shelves), np.int64)
    for n in range(len(keys)):
        keys[n] = _page_key(shelves[n], positions[n])
    return keys


@inner
def _page(shop: Shop, shelf: int, position: int) -> ListRow:
    return change(shop.lists, slot_of(shop.lists, _page_key(shelf, position)))


@inner
def _can_append(shop: Shop, shelf: int) -> bool:
    first = find(shop.lists, _page_key(shelf, 0))
    return first != MISSING and has(shop.lists, _page_key(shelf, shop.lists.rows[first].length))


@inner
def _append(shop: Shop, shelf: int, item: int) -> int:
    first = _page(shop, shelf, 0)
    position, first.length = first.length, first.length + 1
    _page(shop, shelf, position).items[position % LIST_LENGTH] = item
    return position


@inner
def _can_remove(shop: Shop, shelf: int, position: int) -> bool:
    first = find(shop.lists, _page_key(shelf, 0))
    if not has(shop.lists, _page_key(shelf, position)) or first == MISSING:
        return False
    last = shop.lists.rows[first].length - 1
    page = find(shop.lists, _page_key(shelf, max(last, 0)))
    return page != MISSING and has(shop.items, shop.lists.rows[page].items[last % LIST_LENGTH])


@inner
def _remove(shop: Shop, shelf: int, position: int) -> None:
    """The shelf's last item fills the gap."""
    first = _page(shop, shelf, 0)
    last = first.length = first.length - 1
    last_page = _page(shop, shelf, last)
    moved = change(shop.items, slot_of(shop.items, last_page.items[last % LIST_LENGTH]))
    _page(shop, shelf, position).items[position % LIST_LENGTH] = moved.key
    last_page.items[last % LIST_LENGTH] = 0
    for c in range(MAX_CATEGORIES):
        if listing_of(moved).categories[c] == shelf:
            _shelved(moved).positions[c] = position


@inner
def _joins(update: Update) -> tuple[bool, bool]:
    """Whether the event puts its item on WHOLE_SHOP, and on EVER_CHOSEN."""
    shelved, is_chosen = _shelved(update.item), update.step.action in (Action.ADD, Action.SEE)
    is_named = is_chosen or update.step.action == Action.LIST_ITEM
    return is_named and not shelved.in_shop, is_chosen and not shelved.in_chosen


class Shelves(Retriever):
    name = "catalogue"
    parts = {ItemRow: Shelved, Work: NewPositions}

    def more(self, request: Request) -> Iterator[Keys]:
        asked = [category_code(name) for name in request.filters.categories]
        for shelves in [asked] if asked else [[EVER_CHOSEN], [WHOLE_SHOP]]:
            yield from self.newest(shelves, CANDIDATE_BUDGET, MOST_CANDIDATES)

    def newest(self, shelves: list[int], budget: int, at_once: int) -> Iterator[Keys]:
        """The shelves take turns, so that a large one does not use up a small one's share of the budget."""
        lists, codes, most = self.state.lists, np.array(shelves), budget // LIST_LENGTH
        (slots,) = self.state.load(Rows(lists, _page_keys(codes, np.zeros_like(codes))))
        positions = lists.rows["length"][slots] - 1 - LIST_LENGTH * np.arange(most + 1)[:, None]
        _, columns = np.nonzero(positions >= 0)
        keys = _page_keys(codes[columns], positions[positions >= 0])[: most + len(shelves)]
        for start in range(0, len(keys), at_once // LIST_LENGTH):
            (slots,) = self.state.load(Rows(lists, keys[start : start + at_once // LIST_LENGTH]))
            items = lists.rows["items"][slots].ravel()
            if items.any():
                yield items[items != 0]

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        joins_shop, joins_chosen = _joins(update)
        ready = not joins_shop or _can_append(shop, WHOLE_SHOP)
        ready &= not joins_chosen or _can_append(shop, EVER_CHOSEN)
        old, new = listing_of(update.item), new_listing_of(update.step).listing
        for c in range(MAX_CATEGORIES if update.step.action == Action.LIST_ITEM else 0):
            if old.categories[c] and not is_in(new, old.categories[c]):
                ready &= _can_remove(shop, old.categories[c], _shelved(update.item).positions[c])
            if new.categories[c] and not is_in(old, new.categories[c]):
                ready &= _can_append(shop, new.categories[c])
        return ready

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        item, shelved = update.item, _shelved(update.item)
        joins_shop, joins_chosen = _joins(update)
        if joins_shop:
            _append(shop, WHOLE_SHOP, item.key)
        if joins_chosen:
            _append(shop, EVER_CHOSEN, item.key)
        shelved.in_shop |= joins_shop
        shelved.in_chosen |= joins_chosen
        if update.step.action != Action.LIST_ITEM:
            return
        old, new, positions = listing_of(item), new_listing_of(update.step).listing, _new(shop.work).positions
        for c in range(MAX_CATEGORIES):
            if old.categories[c] and not is_in(new, old.categories[c]):
                _remove(shop, old.categories[c], shelved.positions[c])
            is_new = new.categories[c] and not is_in(old, new.categories[c])
            positions[c] = _append(shop, new.categories[c], item.key) if is_new else 0
            for before in range(MAX_CATEGORIES if new.categories[c] else 0):
                if old.categories[before] == new.categories[c]:
                    positions[c] = shelved.positions[before]
        for c in range(MAX_CATEGORIES):
            shelved.positions[c] = positions[c]
