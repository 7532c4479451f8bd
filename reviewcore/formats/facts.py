"""What the analysers work out for each event, as one fixed record that the learner reads without parsing."""

import hashlib
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reviewcore.settings.text import MAX_ASPECTS

KEYWORDS = 12
QUOTES = 4
# Sentiment is summed as integers, so that an edit takes back exactly what a review added.
SENTIMENT_SCALE = 100

Records = NDArray[Any]

QUOTE = np.dtype(
    [
        ("start", "<u4"),  # characters into the analysed document
        ("length", "<u2"),  # 0 where there is no quote
        ("aspect", "u1"),
        ("sentiment", "i1"),  # times SENTIMENT_SCALE; never 0
    ]
)

ANALYSIS = np.dtype(
    [
        ("stars", "<f4"),  # inferred from the text alone, 1 to 5; 0 where there is no text
        ("sentiment", "<f4"),  # -1 to 1
        ("keywords", "<u4", KEYWORDS),  # hashes of the most telling topic words; 0 pads
        ("keyword_weights", "u1", KEYWORDS),  # 1 to 255, heaviest first
        ("quotes", QUOTE, QUOTES),  # short opinionated sentences, at most one for an aspect and a sign
        ("aspect_sentiment", "<i2", MAX_ASPECTS),  # summed over the mentions, times SENTIMENT_SCALE
        ("mentions", "u1", MAX_ASPECTS),  # sentences about each aspect
        ("has_aspects", "?"),  # False where no aspect model had been fitted yet
    ],
    align=True,
)


class Kind(IntEnum):
    REVIEW = 1
    ITEM = 2
    SEEN = 3
    DELETE_REVIEW = 4
    DELETE_USER = 5
    LIFT_ERASURE = 6  # travels as a DeleteUser event
    REANALYSIS = 7  # travels as the Review whose aspects it brings


FACT = np.dtype(
    [
        ("sequence", "<i8"),  # rises with each accepted event; the learner sets it
        ("offset", "<i8"),  # of its message in the reviews topic
        ("user", "<i8"),  # id_key of the user, or 0
        ("item", "<i8"),  # id_key of the item, or 0
        ("digest", "<i8"),  # of a review's stars and words: tells an edit from a repeat
        ("time", "<f8"),
        ("logged", "<f8"),  # when the log took it
        ("index", "<i4"),  # in its message
        ("rating", "<f4"),  # 0 where there is none
        ("analysis", ANALYSIS),
        ("kind", "u1"),
    ],
    align=True,
)

# What Feast holds of a user or an item, as exact sums.
PROFILE = np.dtype(
    [
        ("reviews", "<i4"),
        ("rated", "<i4"),  # reviews with stars
        ("half_stars", "<i4"),  # twice the sum of those stars
        ("written", "<i4"),  # reviews with text
        ("sentiment", "<i4"),  # summed over those, times SENTIMENT_SCALE
        ("mentions", "<i4", MAX_ASPECTS),
        ("aspect_sentiment", "<i4", MAX_ASPECTS),  # summed over the mentions, times SENTIMENT_SCALE
    ]
)


def id_key(text: str) -> int:
    """The 64-bit name of an id in the state. It is never 0, which stands for none."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) or 1


def take(records: Records, chosen: NDArray[Any]) -> Records:
    """`records[chosen]`, copied as plain bytes: NumPy goes field by field, which is many times slower."""
    taken: Records = records.view(f"V{records.itemsize}")[chosen].view(records.dtype)
    return taken
