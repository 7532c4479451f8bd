"""The stored rows of the state. Each has a fixed size, so no user or item costs more than another.

A change to any layout here needs a new reviewcore.state.head.FORMAT and a migration.
"""

from typing import Any

import numpy as np

from reviewcore.formats.facts import PROFILE
from reviewcore.settings.text import MAX_ASPECTS

# One element of an array of records. Numba reads its fields as attributes.
Row = Any

FACTORS = 8
RECENT = 24
SIEVE_BITS = 4096
LIST_LENGTH = 64
ITEM_KEYWORDS = 32
ITEM_CATEGORIES = 32
DAY = 86_400.0
# Popularity fades by the stream's time, and by its count of events, which suits any pace of shop.
TREND_DAYS = (3.0, 21.0, 120.0, 720.0)
TREND_EVENTS = (150.0, 3000.0)
TRENDS = len(TREND_DAYS) + len(TREND_EVENTS)
OPINION_DAYS = (45.0, 365.0)
# Sums that an edit takes back are integers, in these units.
FULL_WEIGHT = 100
RESIDUAL_SCALE = 1000
READ_STARS_SCALE = 50

# Kept only in memory: the row's name in its cache, the id_key that it is stored under, and a flag.
HEADER = [("key", "<i8"), ("home", "<i8"), ("dirty", "<i8")]
HEADER_WORDS = np.dtype(HEADER).itemsize // 4

# What users and items have in common.
SIDE = np.dtype(
    [
        ("residual", "<i8"),  # weighted sum of stars less what the other side explains
        ("weight", "<i4"),
        ("histogram", "<i4", 5),  # weight on each star
        ("taken", "<i4"),  # pairs that are reviewed or seen
        ("profile", PROFILE),
        ("bias", "<f8"),  # River's
        ("factors", "<f4", FACTORS),
    ],
    align=True,
)

TAKEN = np.dtype([("item", "<i8"), ("time", "<f8"), ("stars", "<f4"), ("residual", "<f4")], align=True)

USER = np.dtype(
    [
        *HEADER,
        ("side", SIDE),
        ("recent", TAKEN, RECENT),  # newest first; stars are 0 for an item that was only seen
        ("erased", "<i4"),
        ("sieve", "<u4", SIEVE_BITS // 32),  # a Bloom filter of every item taken
    ],
    align=True,
)

ITEM = np.dtype(
    [
        *HEADER,
        ("trend", "<f8", TRENDS),  # forward decay: log2 of the sum of liking · 2 ** half-lives
        ("first_time", "<f8"),
        ("last_time", "<f8"),
        ("listed", "<i4"),  # how often its catalogue entry has changed; 0 if it has none
        ("unavailable", "<i4"),
        ("keywords", "<u4", ITEM_KEYWORDS),  # heaviest first
        ("keyword_weights", "<f4", ITEM_KEYWORDS),
        ("keyword_norm", "<f4"),
        ("side", SIDE),  # up to here, what ranking reads
        ("shelved", "<i4"),  # a bit for each shelf that is not a category's
        ("opinion_weight", "<f4", len(OPINION_DAYS)),  # decayed to last_time
        ("opinion_residual", "<f4", len(OPINION_DAYS)),
        ("opinion_stars", "<f4", (2, 5)),  # at the slower half-life: as given, and as the text reads
        ("categories", "<u4", ITEM_CATEGORIES),
        ("quote_writers", "<u4", 2 * MAX_ASPECTS),  # low half of the user's key: praise, complaint
        ("quote_strengths", "u1", 2 * MAX_ASPECTS),
    ],
    align=True,
)

# The items that an item's takers also took and liked.
LINKS = np.dtype(
    [
        *HEADER,
        ("items", "<i8", LIST_LENGTH),
        ("weights", "<f4", LIST_LENGTH),
        ("same_visit", "<f4", LIST_LENGTH),  # the part of the weight that came within one visit
    ],
    align=True,
)

# The best items by some score, in no order: trending, of a category, or with a keyword. Or a shelf's page.
LIST = np.dtype(
    [*HEADER, ("items", "<i8", LIST_LENGTH), ("scores", "<f8", LIST_LENGTH), ("length", "<i8")], align=True
)

# One user and one item: which version stands, and what it added to both.
PAIR = np.dtype(
    [
        *HEADER,
        ("time", "<f8"),
        ("digest", "<i8"),
        ("counted_time", "<f8"),  # of the review that counts
        ("taken_time", "<f8"),
        ("taken_as", "<i8"),  # the how-manieth taking it was
        ("stars", "<f4"),  # given or inferred
        ("user_residual", "<i2"),
        ("item_residual", "<i2"),
        ("sentiment", "<i2"),
        ("standing", "u1"),  # these three, time and digest are the ledger's: in a batch they run ahead
        ("seen_admitted", "u1"),
        ("has_aspects", "u1"),
        ("weight", "u1"),  # 0 where no review counts
        ("liking", "u1"),  # out of FULL_WEIGHT: what it counts for in trends and links
        ("rated", "u1"),
        ("read_stars", "u1"),  # as the text reads, times READ_STARS_SCALE; 0 without text
        ("seen", "u1"),
        ("scored", "u1"),
        ("aspect_sentiment", "<i2", MAX_ASPECTS),
        ("mentions", "u1", MAX_ASPECTS),
    ],
    align=True,
)
