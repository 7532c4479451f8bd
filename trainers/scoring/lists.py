"""The names of the bounded item lists that candidates come from."""

from reviewcore.formats.facts import id_key
from reviewcore.system.compiled import compiled, inner

# Which of an item's trends order the shop's lists, and which a category's.
SHOP_TRENDS = (1, 2, 3, 5)
CATEGORY_TREND = 2
# Two codes that no category has: every item, and every item that anyone has reviewed or bought.
WHOLE_SHOP, EVER_TAKEN = 0, 1
POSTED_KEYWORDS = 4  # an item is in the lists of this many of its keywords
# Bounds the number of keyword lists, whatever the vocabulary.
KEYWORD_BUCKETS = 1 << 17


@inner
def _list_key(family: int, name: int, number: int) -> int:
    # An odd multiplier keeps distinct names distinct, and spreads them over the cache's places.
    return ((family << 60) | (number << 32) | name) * 0x2545F4914F6CDD1D


@compiled
def trending_key(category: int, trend: int) -> int:
    return _list_key(1, category, trend)


@inner
def keyword_key(keyword: int) -> int:
    return _list_key(2, keyword % KEYWORD_BUCKETS, 0)


@compiled
def shelf_key(category: int, page: int) -> int:
    """A shelf holds every item of a category. Page 0 is the newest, and its length is the whole shelf's.

    Once full it is filed under the next free number.
    """
    return _list_key(3, category, page)


def category_code(name: str) -> int:
    return id_key(name.strip().casefold()) & 0xFFFFFFFF | 2
