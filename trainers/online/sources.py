"""Keeps the bounded sources of candidates up to date: trends, keywords and shelves.

A function that takes `act` changes nothing without it, and only says whether the rows that it needs are in
memory. An event can so be put off until they are, and the rule for what it touches is written once.
"""

import math

from reviewcore.formats.facts import KEYWORDS
from reviewcore.state.rows import ITEM_CATEGORIES, ITEM_KEYWORDS, LIST_LENGTH, TRENDS, Row
from reviewcore.system.compiled import inner
from trainers.scoring.candidates import Shop
from trainers.scoring.lists import (
    CATEGORY_TREND,
    POSTED_KEYWORDS,
    SHOP_TRENDS,
    WHOLE_SHOP,
    keyword_key,
    shelf_key,
    trending_key,
)
from trainers.scoring.ranker import trend_moment
from trainers.scoring.table import Cached, change, find


@inner
def _post(lists: Cached, key: int, item: int, score: float, act: bool) -> bool:
    """Gives the item its score in the list, in place of the weakest if the list is full."""
    slot = find(lists, key)
    if slot < 0 or not act:
        assert not act, "a list that was not foreseen would make the state depend on the cache"
        return slot >= 0
    listed, place = lists.rows[slot], 0
    for n in range(listed.length):
        if listed.items[n] == item:
            place = n
            break
        if listed.scores[n] < listed.scores[place]:
            place = n
    if listed.items[place] != item:
        if listed.length < LIST_LENGTH:
            place = listed.length
            listed.length += 1
        elif score < listed.scores[place]:
            return True
    change(lists, slot)
    listed.items[place], listed.scores[place] = item, score
    return True


@inner
def count_trend(item: Row, time: float, takings: int, weight: float) -> None:
    """A negative weight takes back."""
    for trend in range(TRENDS):
        moment, total = trend_moment(trend, time, takings), item.trend[trend]
        most = max(moment, total)
        left = 2.0 ** (total - most) + weight * 2.0 ** (moment - most)
        item.trend[trend] = most + math.log2(left) if left > 1e-6 else 0.0


@inner
def post_categories(lists: Cached, item: Row, categories: Row, act: bool) -> bool:
    whole = True
    for c in range(ITEM_CATEGORIES):
        if categories[c]:
            key = trending_key(categories[c], CATEGORY_TREND)
            whole &= _post(lists, key, item.key, item.trend[CATEGORY_TREND], act)
    return whole


@inner
def post_trends(lists: Cached, item: Row, act: bool) -> bool:
    whole = True
    for trend in SHOP_TRENDS:
        whole &= _post(lists, trending_key(WHOLE_SHOP, trend), item.key, item.trend[trend], act)
    return whole & post_categories(lists, item, item.categories, act)


@inner
def _add_keyword(item: Row, keyword: int, weight: float) -> None:
    """A full row's last keyword must be worn away before a newcomer takes its place."""
    place = ITEM_KEYWORDS - 1
    for k in range(ITEM_KEYWORDS):
        if item.keywords[k] == keyword or item.keywords[k] == 0:
            place = k
            break
    if item.keywords[place] == keyword:
        weight += item.keyword_weights[place]
    elif item.keyword_weights[place] > weight:
        item.keyword_weights[place] -= 0.5 * weight
        return
    while place > 0 and item.keyword_weights[place - 1] < weight:
        item.keywords[place] = item.keywords[place - 1]
        item.keyword_weights[place] = item.keyword_weights[place - 1]
        place -= 1
    item.keywords[place], item.keyword_weights[place] = keyword, weight


@inner
def add_keywords(lists: Cached, item: Row, analysis: Row, emphasis: float, act: bool) -> bool:
    """The lists of its main keywords learn of an item when it is new, and then ever more rarely."""
    whole, count = True, item.side.taken
    if count & (count - 1) == 0 or count % 64 == 0:
        for k in range(POSTED_KEYWORDS):
            if count and item.keywords[k]:
                keyword, share = item.keywords[k], item.keyword_weights[k] / item.keyword_norm
            else:
                keyword, share = analysis.keywords[k], analysis.keyword_weights[k] / 512
            if keyword:
                whole &= _post(lists, keyword_key(keyword), item.key, share * math.log(3 + count), act)
    if act:
        for k in range(KEYWORDS):
            if analysis.keywords[k]:
                _add_keyword(item, analysis.keywords[k], emphasis * analysis.keyword_weights[k] / 255)
        squares = 0.0
        for k in range(ITEM_KEYWORDS):
            squares += item.keyword_weights[k] ** 2
        item.keyword_norm = math.sqrt(squares)
    return whole


@inner
def shelve(shop: Shop, category: int, item: int, act: bool) -> bool:
    slot = find(shop.lists, shelf_key(category, 0))
    if slot < 0:
        return False
    newest = shop.lists.rows[slot]
    length = newest.length + 1
    filed = (
        find(shop.lists, shelf_key(category, length // LIST_LENGTH)) if length % LIST_LENGTH == 0 else slot
    )
    if filed < 0 or not act:
        return filed >= 0
    newest.items[newest.length % LIST_LENGTH] = item
    change(shop.lists, slot).length = length
    if filed != slot:
        page = change(shop.lists, filed)
        for n in range(LIST_LENGTH):
            page.items[n], newest.items[n] = newest.items[n], 0
    return True
