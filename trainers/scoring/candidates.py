"""Gathers a bounded number of items for a user: linked to theirs, alike in words, or trending.

A function here that gives False wants rows that are not in memory. Fetch them, and start again.
"""

import math
from typing import NamedTuple

from reviewcore.formats.facts import Records
from reviewcore.state.rows import DAY, ITEM_CATEGORIES, ITEM_KEYWORDS, LIST_LENGTH, RECENT, Row
from reviewcore.system.compiled import inner
from trainers.scoring import pool
from trainers.scoring.blend import is_known
from trainers.scoring.history import liking_of, may_have_taken
from trainers.scoring.inputs import VISIT_SECONDS
from trainers.scoring.lists import CATEGORY_TREND, SHOP_TRENDS, WHOLE_SHOP, keyword_key, trending_key
from trainers.scoring.table import Cached, Keys, find

# Flags of a mode.
WITH_UNAVAILABLE, KEEP_ALL, BY_LIKENESS = 1, 2, 4

_MOST_LINKED, _MOST_ALIKE = 120, 40
_FOLLOWED_LINKED, _FOLLOWED_ALIKE = 20, 8
_SEED_FADING = 0.88  # with each step back in the user's history


class Shop(NamedTuple):
    """What gathering and ranking read, and their scratch space."""

    items: Cached
    links: Cached
    lists: Cached
    model: Records
    work: Records


@inner
def _add_taste(work: Row, item: Row, recently: float, ever: float, number: int) -> None:
    """Also keeps the heaviest keywords so far, which is where similar items are looked up."""
    lightest = 0.0
    for k in range(ITEM_KEYWORDS):
        keyword = item.keywords[k]
        if keyword == 0:
            break
        share, bucket = item.keyword_weights[k] / item.keyword_norm, keyword % pool.TASTE_BUCKETS
        work.taste[bucket, pool.RECENT_TASTE] += recently * share
        work.taste[bucket, pool.WHOLE_TASTE] += ever * share
        if number < pool.RECENT_TASTE:
            work.taste[bucket, number] += recently * share
        weight, place = work.taste[bucket, pool.RECENT_TASTE], 0
        if weight <= lightest:
            continue
        for n in range(pool.TASTE_KEYWORDS):
            if work.keywords[n] == keyword:
                place = n
                break
            if work.keyword_weights[n] < work.keyword_weights[place]:
                place = n
        else:
            lightest = work.keyword_weights[place]
        if weight > work.keyword_weights[place]:
            work.keywords[place], work.keyword_weights[place] = keyword, weight


@inner
def _add_seeds(shop: Shop, user: Row) -> bool:
    """Takes in the links and the words of each recent item that the user liked."""
    work, clock = shop.work[0], shop.model[0].clock
    whole, order = True, 1.0
    for r in range(RECENT):
        taken = user.recent[r]
        if taken.item == 0:
            break
        work.entries[pool.enter(work, taken.item)].closed = 1
        liking = liking_of(taken.stars)
        if liking == 0:
            continue
        item_slot, links_slot = find(shop.items, taken.item), find(shop.links, taken.item)
        if item_slot < 0 or links_slot < 0:
            whole = False
            continue
        item, links = shop.items.rows[item_slot], shop.links.rows[links_slot]
        lag = max(0.0, user.recent[0].time - taken.time)
        recently, latest = liking * order * (0.4 + 0.6 / (1 + lag / (7 * DAY))), liking * order**6
        visiting = liking * order * (clock - taken.time <= VISIT_SECONDS)
        order *= _SEED_FADING
        work.seeds += liking
        work.usual_popularity += liking * math.log1p(item.side.taken)
        work.usual_era += liking * item.first_time
        _add_taste(work, item, recently, liking, r)
        norm, counts = 1 / math.sqrt(item.side.taken + 2.0), 0.0
        for n in range(LIST_LENGTH):
            if links.items[n] == 0:
                break
            channels, weight = work.entries[pool.enter(work, links.items[n])].links, links.weights[n]
            channels[pool.LATEST] += latest * norm * weight
            channels[pool.RECENTLY] += recently * norm * weight
            channels[pool.EVER] += liking * norm * weight
            channels[pool.THIS_VISIT] += visiting * norm * norm * links.same_visit[n]
            channels[pool.VOTES] += recently
            channels[pool.COUNTS] += recently * weight
            counts += weight
        work.link_counts += recently * counts
    return whole


@inner
def _add_list(shop: Shop, key: int, weight: float) -> bool:
    """With a weight, the items gain a claim to be alike. Without one they are offered as trending."""
    work, slot = shop.work[0], find(shop.lists, key)
    if slot < 0:
        return False
    listed = shop.lists.rows[slot]
    for n in range(listed.length):
        number = pool.enter(work, listed.items[n])
        if weight > 0:
            work.entries[number].alike += weight * listed.scores[n]
        else:
            pool.offer(work, number, pool.TRENDING)
    return True


@inner
def _follow(shop: Shop, start: int, stop: int, source: int) -> bool:
    """Goes on from the best candidates to their own links, which evens out thin evidence."""
    work, whole = shop.work[0], True
    channel = pool.FROM_ALIKE if source == pool.ALIKE else pool.TWO_STEPS
    for c in range(start, stop):
        candidate = work.candidates[c]
        item_slot, links_slot = find(shop.items, candidate.item), find(shop.links, candidate.item)
        if item_slot < 0 or links_slot < 0:
            whole = False
            continue
        count, links = shop.items.rows[item_slot].side.taken + 2.0, shop.links.rows[links_slot]
        weight = pool.claim_of(work.entries[candidate.entry], source)
        weight /= math.sqrt(count) if source == pool.ALIKE else count
        for n in range(LIST_LENGTH):
            if links.items[n] == 0:
                break
            pool.look_up(work, links.items[n]).links[channel] += weight * links.weights[n]
    return whole


@inner
def _in_categories(item: Row, categories: Keys) -> bool:
    for category in categories:
        for c in range(ITEM_CATEGORIES):
            if item.categories[c] == category:
                return True
    return len(categories) == 0


@inner
def _keep_suitable(shop: Shop, user: Row, categories: Keys, mode: int) -> bool:
    work, whole = shop.work[0], True
    # Finding all the rows before reading any lets the processor wait for them together.
    for c in range(work.count):
        work.candidates[c].slot = find(shop.items, work.candidates[c].item)
        whole &= work.candidates[c].slot >= 0
    offered, work.count = work.count if whole else 0, 0
    for c in range(offered):
        item = shop.items.rows[work.candidates[c].slot]
        shown = is_known(item) and (mode & WITH_UNAVAILABLE or not item.unavailable)
        if mode & KEEP_ALL or (shown and _in_categories(item, categories)):
            work.candidates[c].doubtful = may_have_taken(user, item.key)
            work.candidates[work.count] = work.candidates[c]
            work.count += 1
    return whole


@inner
def gather(shop: Shop, user: Row, given: Keys, categories: Keys, mode: int) -> bool:
    """Fills the work record with known items of any of the categories: the given ones, if there are any."""
    work = shop.work[0]
    pool.clear(work)
    whole = _add_seeds(shop, user)
    pool.offer_best(work, pool.LINKED, _MOST_LINKED)
    linked = work.count
    for n in range(pool.TASTE_KEYWORDS):
        if work.keywords[n]:
            whole &= _add_list(shop, keyword_key(work.keywords[n]), work.keyword_weights[n])
    pool.offer_best(work, pool.ALIKE, _MOST_ALIKE)
    alike = work.count
    for item in given:
        pool.enter(work, item)
    if len(given) == 0:
        for category in categories:
            whole &= _add_list(shop, trending_key(category, CATEGORY_TREND), 0.0)
        for trend in SHOP_TRENDS:
            whole &= _add_list(shop, trending_key(WHOLE_SHOP, trend), 0.0)
    whole &= _follow(shop, 0, min(linked, _FOLLOWED_LINKED), pool.LINKED)
    whole &= _follow(shop, linked, min(alike, linked + _FOLLOWED_ALIKE), pool.ALIKE)
    if len(given):
        for c in range(work.count):
            work.entries[work.candidates[c].entry].closed = 0
        work.count = 0
    for item in given:
        number = pool.enter(work, item)
        if mode & KEEP_ALL:
            work.entries[number].closed = 0
        pool.offer(work, number, pool.GIVEN)
    return _keep_suitable(shop, user, categories, mode) and whole
