"""Keeps the bounded sources of candidates up to date: links, trends, keywords and shelves.

A function that takes `act` changes nothing without it, and only says whether the rows that it needs are in
memory. An event can so be put off until they are, and the rule for what it touches is written once.
"""

import math

from reviewcore.compiled import inner
from reviewcore.facts import KEYWORDS
from reviewcore.rows import ITEM_CATEGORIES, ITEM_KEYWORDS, LIST_LENGTH, TRENDS, Row
from trainers.scoring.candidates import Shop
from trainers.scoring.history import liking_of
from trainers.scoring.inputs import VISIT_SECONDS
from trainers.scoring.lists import (
    CATEGORY_TREND,
    SHOP_TRENDS,
    WHOLE_SHOP,
    keyword_key,
    shelf_key,
    trending_key,
)
from trainers.scoring.ranker import trend_moment
from trainers.scoring.table import Cached, change, find

_LINKED_ITEMS = 6
_LINK_FADING = 0.9  # with each step back in the user's history
_LINK_WEAR = 0.999  # with each newcomer to a full list, so that old links give way
_POSTED_KEYWORDS = 4


@inner
def _link(links: Row, item: int, weight: float, same_visit: bool) -> None:
    place = 0
    for n in range(LIST_LENGTH):
        if links.items[n] == item or links.items[n] == 0:
            place = n
            break
        if links.weights[n] < links.weights[place]:
            place = n
    if links.items[place] != item:
        if links.items[place] != 0:
            for n in range(LIST_LENGTH):
                links.weights[n] *= _LINK_WEAR
                links.same_visit[n] *= _LINK_WEAR
        links.items[place], links.weights[place], links.same_visit[place] = item, 0, 0
    links.weights[place] += weight
    links.same_visit[place] += weight * same_visit


@inner
def link_items(links: Cached, user: Row, fact: Row, stars: float, own_slot: int, act: bool) -> bool:
    """Links the item with the user's latest, both ways. A disliked item neither leads nor is led to."""
    whole, liking, nearness = True, liking_of(stars), 1.0
    for r in range(_LINKED_ITEMS if liking > 0 else 0):
        taken = user.recent[r]
        if taken.item == 0:
            break
        if taken.item == fact.item or liking_of(taken.stars) == 0:
            continue
        slot = find(links, taken.item)
        whole &= slot >= 0
        if act:
            same_visit = abs(fact.time - taken.time) <= VISIT_SECONDS
            _link(change(links, slot), fact.item, nearness * liking, same_visit)
            _link(change(links, own_slot), taken.item, nearness * liking_of(taken.stars), same_visit)
            nearness *= _LINK_FADING
    return whole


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
def count_trend(item: Row, time: float, takings: int, sign: int) -> None:
    for trend in range(TRENDS):
        moment, total = trend_moment(trend, time, takings), item.trend[trend]
        if sign < 0:
            left = 1 - 2.0 ** min(moment - total, 0.0)
            item.trend[trend] = total + math.log2(left) if left > 1e-9 and item.side.taken else 0.0
        else:
            item.trend[trend] = max(moment, total) + math.log2(1 + 2.0 ** -abs(moment - total))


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
        for k in range(_POSTED_KEYWORDS):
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
