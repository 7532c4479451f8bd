"""The scratch space of one list: every item met on the way, the candidates among them, and their features."""

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.rows import Row
from reviewcore.system.compiled import compiled, inner
from trainers.scoring.model import RANK_FEATURES

SOURCES = ("trending", "co-occurrence", "similar-text", "catalogue")
TRENDING, LINKED, ALIKE, GIVEN = range(len(SOURCES))

MOST_CANDIDATES = 1040  # not a power of two, at which the rows of features would evict each other
TASTE_BUCKETS = 4096
TASTE_KEYWORDS = 6
_MOST_ENTRIES = 4096
_PLACES = 2 * _MOST_ENTRIES
_BINS = 128

# Each way of weighing a user's items gives one channel of links. The last two go a step further: from
# the items best linked to the user's, and from those most like them in words.
LATEST, RECENTLY, EVER, THIS_VISIT, VOTES, COUNTS, TWO_STEPS, FROM_ALIKE, _CHANNELS = range(9)
# Likewise for keywords: those of each of the user's latest four items, and then two sums.
RECENT_TASTE, WHOLE_TASTE, _TASTES = range(4, 7)

_ENTRY = np.dtype(
    [("item", "<i8"), ("links", "<f4", _CHANNELS), ("alike", "<f4"), ("closed", "<i2"), ("next", "<i2")],
    align=True,
)
CANDIDATE = np.dtype(
    [
        ("item", "<i8"),
        ("share", "<f8"),  # its score, as users see it
        ("source", "<i4"),
        ("doubtful", "<i4"),  # the user may have taken it already
        ("slot", "<i4"),
        ("entry", "<i4"),
    ]
)

WORK = np.dtype(
    [
        ("pooled", "<i8"),
        ("count", "<i8"),  # of candidates
        ("seeds", "<f8"),  # the summed liking of the user's recent items
        ("usual_popularity", "<f8"),  # their log counts, summed likewise
        ("usual_era", "<f8"),  # and their first times
        ("link_counts", "<f8"),  # the sum of the channel COUNTS
        ("log_total", "<f8"),  # turns scores into shares
        ("keywords", "<i8", TASTE_KEYWORDS),  # the heaviest of RECENT_TASTE
        ("keyword_weights", "<f4", TASTE_KEYWORDS),
        ("likeness", "<f4", _TASTES),  # of one candidate to each taste
        ("bins", "<i2", _BINS),
        ("places", "<i2", _PLACES),  # open addressing: the number of an entry, or 0
        ("entries", _ENTRY, _MOST_ENTRIES),  # entry 0 takes what belongs to no one
        ("taste", "<f4", (TASTE_BUCKETS, _TASTES)),
        ("candidates", CANDIDATE, MOST_CANDIDATES),
        ("scores", "<f4", MOST_CANDIDATES),
        ("features", "<f4", (RANK_FEATURES, MOST_CANDIDATES)),
    ],
    align=True,
)


@inner
def clear(work: Row) -> None:
    for place in range(_PLACES):
        work.places[place] = 0
    for bucket in range(TASTE_BUCKETS if work.seeds > 0 else 0):
        for taste in range(_TASTES):
            work.taste[bucket, taste] = 0
    for n in range(TASTE_KEYWORDS):
        work.keywords[n] = work.keyword_weights[n] = 0
    work.pooled = work.count = 0
    work.seeds = work.usual_popularity = work.usual_era = work.link_counts = 0.0


@inner
def _place_of(work: Row, item: int) -> int:
    place = item & (_PLACES - 1)
    while work.places[place] and work.entries[work.places[place]].item != item:
        place = (place + 1) & (_PLACES - 1)
    return place


@inner
def look_up(work: Row, item: int) -> Row:
    """The item's entry, or one that no one reads."""
    return work.entries[work.places[_place_of(work, item)]]


@inner
def enter(work: Row, item: int) -> int:
    """The number of the item's entry, which is made if need be."""
    place = _place_of(work, item)
    if not work.places[place]:
        work.pooled += 1
        work.places[place] = work.pooled
        entry = work.entries[work.pooled]
        entry.item, entry.alike, entry.closed = item, 0, 0
        for channel in range(_CHANNELS):
            entry.links[channel] = 0
    return int(work.places[place])


@inner
def offer(work: Row, number: int, source: int) -> None:
    """Makes the entry a candidate, unless it is closed: the user's own, or a candidate already."""
    entry = work.entries[number]
    if not entry.closed and work.count < MOST_CANDIDATES:
        candidate = work.candidates[work.count]
        entry.closed, candidate.item, candidate.entry, candidate.source = 1, entry.item, number, source
        work.count += 1


@inner
def claim_of(entry: Row, source: int) -> float:
    return float(entry.alike if source == ALIKE else entry.links[RECENTLY] + entry.links[THIS_VISIT])


@inner
def offer_best(work: Row, source: int, most: int) -> None:
    """Best first. The claims are sorted only into bins, by a coarse logarithm, which is quick."""
    for b in range(_BINS):
        work.bins[b] = 0
    for number in range(work.pooled, 0, -1):
        entry = work.entries[number]
        claim = np.float32(claim_of(entry, source))
        if claim > 0 and not entry.closed:
            # A float's top bits are its logarithm: here in eight steps to each doubling, from 1/128 up.
            b = min(_BINS - 1, max(0, (int(claim.view(np.int32)) >> 20) - 120 * 8))
            entry.next, work.bins[b] = work.bins[b], number
    for b in range(_BINS - 1, -1, -1):
        number = work.bins[b]
        while number and most > 0:
            offer(work, number, source)
            number, most = work.entries[number].next, most - 1


@compiled
def take_best(works: Records, most: int) -> Records:
    """The best scored candidates that were not taken before, in order. Of equals, the earlier leads."""
    work, length = works[0], 0
    best = np.empty(most + 1, np.int64)
    for n in range(work.count):
        if work.scores[n] > -np.inf:
            place = length
            while place and work.scores[best[place - 1]] < work.scores[n]:
                best[place] = best[place - 1]
                place -= 1
            best[place], length = n, min(length + 1, most)
    chosen = np.empty(length, CANDIDATE)
    for place in range(length):
        chosen[place], work.scores[best[place]] = work.candidates[best[place]], -np.inf
    return chosen
