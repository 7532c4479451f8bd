"""Gathers a bounded pool of items for a user: linked to theirs, alike in words, or trending."""

import math
from typing import NamedTuple

import numpy as np

from reviewcore.compiled import inner
from reviewcore.facts import Records
from reviewcore.rows import DAY, ITEM_CATEGORIES, ITEM_KEYWORDS, LIST_LENGTH, RECENT, Row
from trainers.scoring.blend import is_known
from trainers.scoring.history import liking_of, may_have_taken
from trainers.scoring.inputs import VISIT_SECONDS
from trainers.scoring.lists import CATEGORY_TREND, SHOP_TRENDS, WHOLE_SHOP, keyword_key, trending_key
from trainers.scoring.model import RANK_FEATURES
from trainers.scoring.table import Cached, Keys, find

SOURCES = ("trending", "co-occurrence", "similar-text", "catalogue")
TRENDING, LINKED, ALIKE, GIVEN = range(len(SOURCES))

# Flags of a mode.
WITH_UNAVAILABLE, KEEP_ALL, BY_LIKENESS = 1, 2, 4

MOST_CANDIDATES = 1040  # not a power of two, at which the rows of features would evict each other
_MOST_LINKED = 120
_MOST_ALIKE = 40
_TASTE_KEYWORDS = 6
_FOLLOWED_LINKED, _FOLLOWED_ALIKE = 20, 8
_BINS = 128
_POOL = 8192
TASTE_BUCKETS = 4096

# Each way of weighing a user's items gives one channel of links. The last two go a step further: from
# the items best linked to the user's, and from those most like them in words.
LATEST, RECENTLY, EVER, THIS_VISIT, VOTES, COUNTS, TWO_STEPS, FROM_ALIKE = range(8)
# Likewise for keywords: of each of the user's latest items, and then two sums.
RECENT_TASTE, WHOLE_TASTE, _TASTES = range(4, 7)

_ENTRY = np.dtype([("item", "<i8"), ("links", "<f4", 8), ("alike", "<f4"), ("closed", "<i4")], align=True)

WORK = np.dtype(
    [
        ("pooled", "<i8"),
        ("count", "<i8"),
        ("seeds", "<f8"),  # the summed liking of the user's recent items
        ("usual_popularity", "<f8"),  # their mean log count
        ("usual_era", "<f8"),  # their mean first time
        ("link_counts", "<f8"),  # the sum of the channel COUNTS
        ("pool", _ENTRY, _POOL),
        ("places", "<i4", _POOL),  # of the pool's entries, in the order of their arrival
        ("taste", "<f4", (TASTE_BUCKETS, _TASTES)),  # keyword weights
        ("likeness", "<f4", _TASTES),  # of one candidate to each of them
        ("items", "<i8", MOST_CANDIDATES),
        ("slots", "<i8", MOST_CANDIDATES),
        ("entries", "<i4", MOST_CANDIDATES),
        ("sources", "<i4", MOST_CANDIDATES),
        ("doubtful", "<i4", MOST_CANDIDATES),  # the user may have taken it already
        ("scores", "<f4", MOST_CANDIDATES),
        ("features", "<f4", (RANK_FEATURES, MOST_CANDIDATES)),
        ("bins", "<i4", _BINS),
        ("next_in_bin", "<i4", _POOL),
        ("keywords", "<i8", _TASTE_KEYWORDS),
        ("keyword_weights", "<f4", _TASTE_KEYWORDS),
    ],
    align=True,
)


class Shop(NamedTuple):
    """What gathering and ranking read, and their scratch space."""

    items: Cached
    links: Cached
    lists: Cached
    model: Records
    work: Records


@inner
def _place_of(work: Row, item: int) -> int:
    place = item & (_POOL - 1)
    while work.pool[place].item != item:
        if work.pool[place].item == 0:
            work.pool[place].item = item
            work.places[work.pooled] = place
            work.pooled += 1
            break
        place = (place + 1) & (_POOL - 1)
    return place


@inner
def _offer(work: Row, place: int, source: int) -> None:
    entry = work.pool[place]
    if not entry.closed and work.count < MOST_CANDIDATES:
        entry.closed = 1
        work.items[work.count], work.entries[work.count] = entry.item, place
        work.sources[work.count] = source
        work.count += 1


@inner
def _clear(work: Row) -> None:
    for n in range(work.pooled):
        entry = work.pool[work.places[n]]
        entry.item = entry.closed = 0
        entry.alike = 0
        for channel in range(8):
            entry.links[channel] = 0
    for bucket in range(TASTE_BUCKETS if work.seeds > 0 else 0):
        for taste in range(_TASTES):
            work.taste[bucket, taste] = 0
    for n in range(_TASTE_KEYWORDS):
        work.keywords[n] = work.keyword_weights[n] = 0
    work.pooled = work.count = 0
    work.seeds = work.usual_popularity = work.usual_era = work.link_counts = 0.0


@inner
def _add_taste(work: Row, item: Row, recently: float, ever: float, number: int) -> None:
    """Also keeps the heaviest keywords so far, which is where similar items are looked up."""
    for k in range(ITEM_KEYWORDS):
        keyword = item.keywords[k]
        if keyword == 0:
            break
        share = item.keyword_weights[k] / item.keyword_norm
        bucket = keyword % TASTE_BUCKETS
        work.taste[bucket, RECENT_TASTE] += recently * share
        work.taste[bucket, WHOLE_TASTE] += ever * share
        if number < RECENT_TASTE:
            work.taste[bucket, number] += recently * share
        weakest = 0
        for n in range(_TASTE_KEYWORDS):
            if work.keywords[n] == keyword:
                weakest = n
                break
            if work.keyword_weights[n] < work.keyword_weights[weakest]:
                weakest = n
        if work.taste[bucket, RECENT_TASTE] > work.keyword_weights[weakest]:
            work.keywords[weakest], work.keyword_weights[weakest] = keyword, work.taste[bucket, RECENT_TASTE]


@inner
def _add_seeds(shop: Shop, user: Row) -> bool:
    work, clock = shop.work[0], shop.model[0].clock
    whole, order = True, 1.0
    for r in range(RECENT):
        taken = user.recent[r]
        if taken.item == 0:
            break
        work.pool[_place_of(work, taken.item)].closed = 1
        liking = liking_of(taken.stars)
        if liking == 0:
            continue
        item_slot, links_slot = find(shop.items, taken.item), find(shop.links, taken.item)
        if item_slot < 0 or links_slot < 0:
            whole = False
            continue
        item, links = shop.items.rows[item_slot], shop.links.rows[links_slot]
        lag = max(0.0, user.recent[0].time - taken.time)
        recently = liking * order * (0.4 + 0.6 / (1 + lag / (7 * DAY)))
        latest = liking * order**6
        visiting = liking * order * (clock - taken.time <= VISIT_SECONDS)
        order *= 0.88
        work.seeds += liking
        work.usual_popularity += liking * math.log1p(item.side.taken)
        work.usual_era += liking * item.first_time
        _add_taste(work, item, recently, liking, r)
        norm = 1 / math.sqrt(item.side.taken + 2.0)
        for n in range(LIST_LENGTH):
            if links.items[n] == 0:
                break
            channels = work.pool[_place_of(work, links.items[n])].links
            strength = links.weights[n] * norm
            channels[LATEST] += latest * strength
            channels[RECENTLY] += recently * strength
            channels[EVER] += liking * strength
            channels[THIS_VISIT] += visiting * links.same_visit[n] * norm * norm
            channels[VOTES] += recently
            channels[COUNTS] += recently * links.weights[n]
            work.link_counts += recently * links.weights[n]
    return whole


@inner
def _claim_of(entry: Row, source: int) -> float:
    return float(entry.alike if source == ALIKE else entry.links[RECENTLY] + entry.links[THIS_VISIT])


@inner
def _offer_best(work: Row, source: int, most: int) -> None:
    """Best first. The claims are sorted only into bins, by a coarse logarithm, which is quick."""
    for b in range(_BINS):
        work.bins[b] = -1
    for n in range(work.pooled - 1, -1, -1):
        entry = work.pool[work.places[n]]
        claim = np.float32(_claim_of(entry, source))
        if claim > 0 and not entry.closed:
            b = min(_BINS - 1, max(0, (int(claim.view(np.int32)) >> 20) - 120 * 8))
            work.next_in_bin[n], work.bins[b] = work.bins[b], n
    for b in range(_BINS - 1, -1, -1):
        n = work.bins[b]
        while n >= 0 and most > 0:
            _offer(work, work.places[n], source)
            n, most = work.next_in_bin[n], most - 1


@inner
def _follow(shop: Shop, start: int, most: int, source: int) -> bool:
    """Goes on from the best candidates to their own links and words, which evens out thin evidence."""
    work, whole = shop.work[0], True
    for c in range(start, min(start + most, work.count)):
        item_slot, links_slot = find(shop.items, work.items[c]), find(shop.links, work.items[c])
        if item_slot < 0 or links_slot < 0:
            whole = False
            continue
        item, links = shop.items.rows[item_slot], shop.links.rows[links_slot]
        claim = _claim_of(work.pool[work.entries[c]], source) / (item.side.taken + 2.0)
        channel = FROM_ALIKE if source == ALIKE else TWO_STEPS
        weight = claim * math.sqrt(item.side.taken + 2.0) if source == ALIKE else claim
        for n in range(LIST_LENGTH):
            if links.items[n] == 0:
                break
            work.pool[_place_of(work, links.items[n])].links[channel] += weight * links.weights[n]
    return whole


@inner
def _add_list(shop: Shop, key: int, weight: float) -> bool:
    """With a weight, the items gain a claim to be alike. Without one they are offered as trending."""
    work, slot = shop.work[0], find(shop.lists, key)
    if slot < 0:
        return False
    listed = shop.lists.rows[slot]
    for n in range(listed.length):
        place = _place_of(work, listed.items[n])
        if weight > 0:
            work.pool[place].alike += weight * listed.scores[n]
        else:
            _offer(work, place, TRENDING)
    return True


@inner
def _in_categories(item: Row, categories: Keys) -> bool:
    for c in range(ITEM_CATEGORIES):
        for category in categories:
            if item.categories[c] == category:
                return True
    return len(categories) == 0


@inner
def gather(shop: Shop, user: Row, given: Keys, categories: Keys, mode: int) -> bool:
    """Fills the work record with known items of any of the categories: the given ones, if there are any.

    False means that rows are wanted.
    """
    work = shop.work[0]
    _clear(work)
    whole = _add_seeds(shop, user)
    _offer_best(work, LINKED, _MOST_LINKED)
    linked = work.count
    for n in range(_TASTE_KEYWORDS):
        if work.keywords[n]:
            whole &= _add_list(shop, keyword_key(work.keywords[n]), work.keyword_weights[n])
    _offer_best(work, ALIKE, _MOST_ALIKE)
    whole &= _follow(shop, 0, min(linked, _FOLLOWED_LINKED), LINKED)
    whole &= _follow(shop, linked, _FOLLOWED_ALIKE, ALIKE)
    if len(given):
        for c in range(work.count):
            work.pool[work.entries[c]].closed = 0
        work.count = 0
    for item in given:
        place = _place_of(work, item)
        if mode & KEEP_ALL:
            work.pool[place].closed = 0
        _offer(work, place, GIVEN)
    if len(given) == 0:
        for category in categories:
            whole &= _add_list(shop, trending_key(category, CATEGORY_TREND), 0.0)
        for trend in SHOP_TRENDS:
            whole &= _add_list(shop, trending_key(WHOLE_SHOP, trend), 0.0)
    offered, work.count = work.count, 0
    for n in range(offered):
        slot = find(shop.items, work.items[n])
        if slot < 0:
            whole = False
            continue
        row = shop.items.rows[slot]
        shown = is_known(row) and (mode & WITH_UNAVAILABLE or not row.unavailable)
        if mode & KEEP_ALL or (shown and _in_categories(row, categories)):
            kept = work.count
            work.items[kept], work.entries[kept] = work.items[n], work.entries[n]
            work.sources[kept], work.slots[kept] = work.sources[n], slot
            work.doubtful[kept] = may_have_taken(user, row.key)
            work.count += 1
    return whole
