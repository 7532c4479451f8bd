"""What a search of the whole catalogue needs of each item, in rows of 64 items by their numbers."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.facts import SENTIMENT_SCALE
from reviewcore.formats.records import Int64, Matrix, UInt8, Vector
from reviewcore.settings.text import MAX_ASPECTS
from reviewcore.state.table import MISSING, Cached, Keys, Row, change, find, slot_of
from reviewcore.system.compiled import compiled, count_bits, inner
from trainers.index.bitmaps import WORD_ITEMS, Bitmap
from trainers.pipeline.rows import ItemRow, popularity_of
from trainers.pipeline.top_lists import family_of, list_key
from trainers.profiles.catalogue import listing_of, number_of
from trainers.profiles.feast_sums import profile_of

MOST_COMPARED = 4096  # of the items that match, the newest so many are compared by popularity
_PAGES_A_READ = 1024
_GRADES_A_UNIT = 20
_FAMILY = family_of("pages")


class ItemPage(Row):
    """The numbers are coarse, so that most events leave the page as it is."""

    items: Annotated[Vector[Int64], WORD_ITEMS]
    unavailable: Annotated[Vector[UInt8], WORD_ITEMS]
    popularity: Annotated[Vector[UInt8], WORD_ITEMS]
    aspects: Annotated[Matrix[UInt8], (MAX_ASPECTS, WORD_ITEMS)]  # grades; 0 where no review mentions it


@inner
def page_key(number: int) -> int:
    return list_key(_FAMILY, 0, number // WORD_ITEMS)


@inner
def _grade(sentiment: float) -> int:
    """Rises with the sentiment, from 1. Each multiple of 0.05 has its own, since filters use those."""
    steps = min(1.0, max(-1.0, sentiment)) * _GRADES_A_UNIT
    return math.floor(steps) + math.ceil(steps) + 2 * _GRADES_A_UNIT + 1


@inner
def summarise(pages: Cached[ItemPage], item: ItemRow) -> None:
    slot = slot_of(pages, page_key(number_of(item)))
    page, at, profile = pages.rows[slot], number_of(item) % WORD_ITEMS, profile_of(item)
    unavailable, popularity = listing_of(item).unavailable, int(2 * math.log2(1 + popularity_of(item)))
    differs = page.items[at] != item.key or page.unavailable[at] != unavailable
    differs |= page.popularity[at] != popularity
    page.items[at], page.unavailable[at], page.popularity[at] = item.key, unavailable, popularity
    for a in range(MAX_ASPECTS):
        mentions = profile.mentions[a]
        grade = _grade(profile.aspect_sentiment[a] / (mentions * SENTIMENT_SCALE)) if mentions else 0
        differs |= page.aspects[a, at] != grade
        page.aspects[a, at] = grade
    if differs:
        change(pages, slot)


@inner
def _within(page: ItemPage, aspect: int, low: int, high: int) -> int:
    word = 0
    for at in range(WORD_ITEMS):
        word |= int((page.aspects[aspect, at] >= low) & (page.aspects[aspect, at] <= high)) << at
    return word


@compiled
def search(
    pages: Cached[ItemPage], allowed: Bitmap, aspects: Keys, ranges: NDArray[np.float64], any_stock: bool
) -> tuple[bool, Keys, Keys, Keys]:
    """The numbers, keys and popularity of the newest allowed items whose aspects may be in their ranges.

    It clears the bits of the items that fail. False means that pages are missing: fetch them and call again.
    """
    found, count, missing = np.empty((3, MOST_COMPARED + WORD_ITEMS), np.int64), 0, 0
    for word in range(len(allowed) - 1, -1, -1):
        if count + missing >= MOST_COMPARED or missing == _PAGES_A_READ:
            break
        if allowed[word] == 0:
            continue
        slot = find(pages, page_key(word * WORD_ITEMS))
        if slot == MISSING:
            missing += 1
            continue
        page = pages.rows[slot]
        for n in range(len(aspects)):
            allowed[word] &= _within(page, aspects[n], _grade(ranges[n, 0]), _grade(ranges[n, 1]))
        bits = allowed[word]
        while bits:
            at = count_bits(~bits & (bits - 1))  # of the lowest bit that is set
            bits &= bits - 1
            if page.items[at] and (any_stock or not page.unavailable[at]):
                found[0, count], found[1, count] = word * WORD_ITEMS + at, page.items[at]
                found[2, count] = page.popularity[at]
                count += 1
    return missing == 0, found[0, :count], found[1, :count], found[2, :count]
