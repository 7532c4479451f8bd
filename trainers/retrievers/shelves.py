"""Searches the whole catalogue, for lists that the filters leave short."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from reviewcore.contract.conditions import Where, normalised
from reviewcore.formats.facts import SENTIMENT_SCALE, ProfileSums
from reviewcore.formats.records import Bool, Record
from reviewcore.state.state import Rows
from reviewcore.state.table import MISSING, Keys, change, find, has, slot_of
from reviewcore.system.compiled import compiled, inner
from trainers.filters.indexed import IndexedFilter
from trainers.index.bitmaps import ALL_SET, WORD_ITEMS, Bitmap, Flags, are_set, clear_bits
from trainers.index.codes import code_range, number_range
from trainers.index.pages import ItemPage, page_key, search, summarise
from trainers.index.reader import IndexReader
from trainers.pipeline.component import OwnTable, Retriever, getter, part_in, table_getter
from trainers.pipeline.pool import MOST_CANDIDATES
from trainers.pipeline.request import NO_KEYS, Request
from trainers.pipeline.rows import ItemRow, is_known, is_signal
from trainers.pipeline.shop import Shop, Update
from trainers.pipeline.top_lists import LIST_LENGTH, family_of, list_key
from trainers.profiles.catalogue import Carded, CatalogueCounts, number_of

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

# How many items a list may look at that the index cannot tell will be dropped.
CANDIDATE_BUDGET = 4096
_LEAST_OFFERED = 48  # at a time, beside two for each place on the page
_FAMILY = family_of("shelves")


class Shelved(Record):
    in_chosen: Bool


_shelved = getter(ItemRow, Shelved)
_pages = table_getter(ItemPage)


@inner
def _chosen_key(position: int) -> int:
    """The items that anyone has chosen are a run of lists. The first one's length is the whole run's."""
    return list_key(_FAMILY, 0, position // LIST_LENGTH)


@compiled
def _chosen_keys(positions: Keys) -> Keys:
    keys = np.empty(len(positions), np.int64)
    for n in range(len(keys)):
        keys[n] = _chosen_key(positions[n])
    return keys


class Shelves(Retriever):
    """Finds the items that meet a list's conditions by an inverted index, the most chosen first."""

    name = "catalogue"
    version = 2
    parts = {ItemRow: Shelved}
    tables = {ItemPage: OwnTable(ItemRow, b"page")}

    def __init__(self, pipeline: "Pipeline") -> None:
        super().__init__(pipeline)
        self.aspect_names: Callable[[], Sequence[str]] = list  # by place; the text model has them
        self._index, self._pages = IndexReader(self.state), self.state.tables[ItemPage.__name__]
        (self._counts,) = part_in(self.state.model, CatalogueCounts)

    def warm_up(self) -> None:
        """Loads the kernels that only a list with conditions runs."""
        self._index.warm_up()
        are_set(NO_KEYS, NO_KEYS)

    def matches(self, where: Where, slots: Keys) -> Flags:
        """Which of the items meet all the conditions."""
        rows, found = self.state.items.rows, np.ones(len(slots), np.bool_)
        numbers = part_in(rows, Carded)["position"][slots] - 1
        for condition in where:
            if condition.aspect is None:
                found_it = are_set(self.having(condition.name, *code_range(condition)), numbers)
                found &= ~found_it if condition.operator == "!=" else found_it
            elif (place := self._place_of(condition.aspect)) is None:
                found[:] = False
            else:
                sums, (low, high) = part_in(rows, ProfileSums), number_range(condition)
                mentions = sums["mentions"][slots, place]
                means = sums["aspect_sentiment"][slots, place] / (np.maximum(mentions, 1) * SENTIMENT_SCALE)
                found &= (mentions > 0) & (means >= low) & (means <= high)
        return found

    def having(self, name: str, low: int, high: int) -> Bitmap:
        """The items with a code in that range under the name. The caller must not change it."""
        items, edits = self._counts.item()
        version = getattr(self.state, "generation", 0), items, edits
        return self._index.having(name, low, high, items, version)[: items // WORD_ITEMS + 1]

    def bitmap(self, where: Where = ()) -> Bitmap:
        """The items that meet the conditions. Those on aspects are left out."""
        allowed = np.full(self._counts["items"] // WORD_ITEMS + 1, ALL_SET)
        for condition in where:
            if condition.aspect is None:
                having = self.having(condition.name, *code_range(condition))
                allowed &= ~having if condition.operator == "!=" else having
        return allowed

    def best(self, where: Where, n: int) -> Keys:
        """Available items that meet the conditions, the most chosen first. Their rows are in the cache."""
        allowed, found = self.bitmap(where), NO_KEYS
        while len(found) < n and len(items := self._take(allowed, where, n + _LEAST_OFFERED, False)):
            (slots,) = self.state.load(Rows(self.state.items, items))
            order = np.argsort(-self.state.items.rows["popularity"][slots], kind="stable")
            found = np.concatenate([found, items[order][self.matches(where, slots[order])]])
        return found[:n]

    def more(self, request: Request) -> Iterator[Keys]:
        filters, size = request.filters, min(_LEAST_OFFERED + 2 * request.n, MOST_CANDIDATES)
        if not (filters.where or filters.categories or filters.most_per):
            yield from self.chosen(CANDIDATE_BUDGET, MOST_CANDIDATES)
        allowed, stages = self.bitmap(), self.pipeline.all(IndexedFilter)
        # A cap or a family may let only one of a round's items onto the page.
        for _ in range(request.n + CANDIDATE_BUDGET // size):
            for stage in stages:
                stage.narrow(request, allowed)
            if not len(items := self._take(allowed, filters.where, size, filters.include_unavailable)):
                return
            yield items

    def chosen(self, most: int, at_once: int) -> Iterator[Keys]:
        """The items that anyone has reviewed or bought, the latest to be first chosen first."""
        lists = self.state.lists
        (slots,) = self.state.load(Rows(lists, _chosen_keys(np.zeros(1, np.int64))))
        positions = np.arange(lists.rows["length"][slots.item()] - 1, -1, -LIST_LENGTH)
        keys = _chosen_keys(positions[: most // LIST_LENGTH + 1])
        for start in range(0, len(keys), at_once // LIST_LENGTH):
            (slots,) = self.state.load(Rows(lists, keys[start : start + at_once // LIST_LENGTH]))
            items = lists.rows["items"][slots].ravel()
            yield items[items != 0]

    def everything(self, at_once: int) -> Iterator[Keys]:
        allowed = self.bitmap()
        while len(items := self._take(allowed, (), at_once, True)):
            yield items

    def _take(self, allowed: Bitmap, where: Where, most: int, any_stock: bool) -> Keys:
        """The most chosen of the allowed items. It clears their bits."""
        on_aspects = [condition for condition in where if condition.aspect is not None]
        places = [self._place_of(condition.aspect or "") for condition in on_aspects]
        if None in places:
            return NO_KEYS
        aspects = np.array(places, np.int64)
        ranges = np.array([number_range(condition) for condition in on_aspects]).reshape(-1, 2)
        while True:
            is_whole, numbers, keys, popularity = search(
                self._pages.cached, allowed, aspects, ranges, any_stock
            )
            if is_whole:
                break
            self.state.fetch_missing()
        best = np.argsort(~popularity.astype(np.uint8), kind="stable")[:most]
        clear_bits(allowed, numbers[best])
        return keys[best]

    def _place_of(self, aspect: str) -> int | None:
        names = [normalised(name) for name in self.aspect_names()]
        return names.index(aspect) if aspect and aspect in names else None

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        number = number_of(update.item)
        ready = number < 0 or has(_pages(shop.tables), page_key(number))
        if (update.step.is_first or is_signal(update.step)) and not _shelved(update.item).in_chosen:
            first = find(shop.lists, _chosen_key(0))
            ready &= first != MISSING and has(shop.lists, _chosen_key(shop.lists.rows[first].length))
        return ready

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        item = update.item
        if (update.step.is_first or is_signal(update.step)) and not _shelved(item).in_chosen:
            first = change(shop.lists, slot_of(shop.lists, _chosen_key(0)))
            last = change(shop.lists, slot_of(shop.lists, _chosen_key(first.length)))
            last.items[first.length % LIST_LENGTH], _shelved(item).in_chosen = item.key, True
            first.length += 1
        # An item is numbered ahead of its batch, in which a deletion may come before its first review.
        if number_of(item) >= 0 and (_shelved(item).in_chosen or is_known(item)):
            summarise(_pages(shop.tables), item)
