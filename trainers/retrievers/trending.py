"""The items that are most liked lately, in the shop and in each category."""

import math
from typing import Annotated, Any

import numpy as np

from reviewcore.formats.records import Float32, Float64, Record, UInt8, Vector
from reviewcore.state.table import MISSING, Cached, Keys, find, has
from reviewcore.system.compiled import brief, inner
from reviewcore.system.top_k import best_positions
from trainers.filters.categories import asked_categories
from trainers.pipeline.component import Retriever, getter
from trainers.pipeline.pool import enter, offer
from trainers.pipeline.request import MAX_CATEGORIES
from trainers.pipeline.rows import (
    DAY,
    HOUR,
    PERCENT,
    Action,
    ItemRow,
    ModelRow,
    PairRow,
    UserRow,
    changes_interaction,
    is_signal,
)
from trainers.pipeline.shop import Shop, Update
from trainers.pipeline.top_lists import LIST_LENGTH, ListRow, family_of, list_key, post, withdraw
from trainers.profiles.catalogue import WHOLE_SHOP, Listing, is_in, listing_of, new_listing_of

# Popularity decays by the stream's time, and by its count of interactions, which suits any pace of shop.
HOURS, DAYS, WEEKS, MONTHS, YEARS, HUNDREDS, THOUSANDS, TRENDS = range(8)
HALF_LIVES = (2 * HOUR, 3 * DAY, 21 * DAY, 120 * DAY, 720 * DAY, 150.0, 3000.0)
_SHOP_TRENDS, _CATEGORY_TREND = (WEEKS, MONTHS, YEARS, THOUSANDS), MONTHS  # those that order a list
_ROUNDING = 1e-6
_FAMILY = family_of("trending")


class Trends(Record):
    log_counts: Annotated[Vector[Float64], TRENDS]  # 0 where there is none


class TrendingLiking(Record):
    count: Float64  # the shop's, at the pair's first event
    lateness: Float32  # by the count alone, an old event would be the newest
    liking: UInt8  # as far as the trends count it


class TrendClock(Record):
    count: Float64  # of interactions, each as far as it belongs to the present


_clock = getter(ModelRow, TrendClock)
trends_of = getter(ItemRow, Trends)
_counted = getter(PairRow, TrendingLiking)


@inner
def _moment(trend: int, time: float, count: float) -> float:
    """In half-lives."""
    return (time if trend < HUNDREDS else count) / HALF_LIVES[trend]


@inner
def log2_count(item: ItemRow, trend: int, model: ModelRow) -> float:
    """Of the item's likings, decayed to the present."""
    return trends_of(item).log_counts[trend] - _moment(trend, model.clock, _clock(model).count)


@inner
def _key(category: int, trend: int) -> int:
    return list_key(_FAMILY, category, trend)


@brief
def _leaders(lists: Cached[ListRow]) -> tuple[bool, Keys]:
    """False if the list's row is missing."""
    slot = find(lists, _key(WHOLE_SHOP, WEEKS))
    listed = lists.rows[max(slot, 0)]
    best: Any = np.empty(LIST_LENGTH, np.int64)
    length = best_positions(listed.scores, listed.length, LIST_LENGTH, best)
    for place in range(length):
        best[place] = listed.items[best[place]]
    return slot != MISSING, best[:length]


@inner
def _count(item: ItemRow, gain: float, time: float, count: float, lateness: float) -> None:
    """A negative gain takes back."""
    counts = trends_of(item).log_counts
    for trend in range(TRENDS if gain else 0):
        moment = _moment(trend, time, count) - lateness * (trend >= HUNDREDS)
        most = max(moment, counts[trend])
        left = 2.0 ** (counts[trend] - most) + gain * 2.0 ** (moment - most)
        counts[trend] = most + math.log2(left) if left > _ROUNDING else 0.0


@inner
def _set_liking(item: ItemRow, pair: PairRow, liking: int) -> None:
    counted = _counted(pair)
    gain, counted.liking = (float(liking) - counted.liking) / PERCENT, liking
    _count(item, gain, pair.first_time, counted.count, counted.lateness + 0.0)


@inner
def _has_lists(shop: Shop, listing: Listing) -> bool:
    ready = True
    for category in listing.categories:
        ready &= category == 0 or has(shop.lists, _key(category, _CATEGORY_TREND))
    return ready


@inner
def _post_in_categories(shop: Shop, item: ItemRow, listing: Listing) -> None:
    for category in listing.categories:
        if category:
            score = trends_of(item).log_counts[_CATEGORY_TREND]
            post(shop.lists, _key(category, _CATEGORY_TREND), item.key, score)


@inner
def _offer_list(shop: Shop, key: int) -> bool:
    pool, slot = shop.work.pool, find(shop.lists, key)
    for n in range(0 if slot == MISSING else shop.lists.rows[slot].length):
        offer(pool, enter(pool, shop.lists.rows[slot].items[n]))
    return slot != MISSING


class Trending(Retriever):
    """Forward decay (Cormode, Shkapenyuk, Srivastava and Xu 2009). An item keeps

        log₂ Σ liking · 2^(time / half-life)

    which only its own events change, so a list that is ordered by it never needs decaying.

    >>> from trainers.online.example import after_learning
    >>> with after_learning(("u1", "amp", 5), ("u2", "drum", 5), ("u3", "amp", 4)) as shop:
    ...     [listed.item for listed in shop.recommend(None, 2).items]
    ['amp', 'drum']
    """

    name = "trending"
    parts = {ItemRow: Trends, PairRow: TrendingLiking, ModelRow: TrendClock}
    most_entries = (len(_SHOP_TRENDS) + MAX_CATEGORIES) * LIST_LENGTH

    def leaders(self) -> Keys:
        """The dull baseline: the items that were most liked in the last weeks, best first."""
        while True:
            is_found, leaders = _leaders(self.state.lists.cached)
            if is_found:
                return leaders
            self.state.fetch_missing()

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        _, step, _, item, _ = update
        if step.action == Action.LIST_ITEM:
            return _has_lists(shop, listing_of(item)) & _has_lists(shop, new_listing_of(step).listing)
        if not (step.liking or step.liking_before):
            return True
        ready = _has_lists(shop, listing_of(item))
        for trend in _SHOP_TRENDS:
            ready &= has(shop.lists, _key(WHOLE_SHOP, trend))
        return ready

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        """Words that came before their stars may not predict them. For other edits `learn` adds a change."""
        if update.step.scored and update.step.replaces:
            _set_liking(update.item, update.pair, 0)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        fact, step, _, item, pair = update
        if step.action == Action.LIST_ITEM:
            new = new_listing_of(step).listing
            for category in listing_of(item).categories:
                if category and not is_in(new, category):
                    withdraw(shop.lists, _key(category, _CATEGORY_TREND), item.key)
            _post_in_categories(shop, item, new)
        clock = _clock(shop.model)
        if step.teaches and (step.is_first or step.is_news):
            clock.count += 0.5**step.lateness
        if step.is_first:
            _counted(pair).count, _counted(pair).lateness = clock.count, step.lateness
        if changes_interaction(step):
            _set_liking(item, pair, pair.liking)
        elif is_signal(step):
            _count(item, step.liking / PERCENT, fact.time, clock.count, step.lateness)
        if step.liking or step.liking_before:
            for trend in _SHOP_TRENDS:
                post(shop.lists, _key(WHOLE_SHOP, trend), item.key, trends_of(item).log_counts[trend])
            _post_in_categories(shop, item, listing_of(item))

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        asked, ready = asked_categories(shop.work), True
        for n in range(asked.count):
            ready &= _offer_list(shop, _key(asked.codes[n], _CATEGORY_TREND))
        for trend in _SHOP_TRENDS:
            ready &= _offer_list(shop, _key(WHOLE_SHOP, trend))
        return ready
