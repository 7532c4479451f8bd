"""What the analysers work out for each event, as one fixed record that the learner reads without parsing."""

import hashlib
from enum import IntEnum
from typing import Annotated

import numpy as np

from reviewcore.errors import NewerFormat
from reviewcore.formats.layouts import Layouts, convert, describe
from reviewcore.formats.records import (
    Bool,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Record,
    UInt8,
    UInt16,
    UInt32,
    Vector,
    dtype_of,
)
from reviewcore.formats.records import Records as Records
from reviewcore.formats.records import take as take
from reviewcore.settings.text import MAX_ASPECTS

KEYWORDS = 12
QUOTES = 4
# Sentiment is summed as integers, so that an edit takes back exactly what a review added.
SENTIMENT_SCALE = 100


class Quote(Record):
    start: UInt32  # characters into the analysed document
    length: UInt16  # 0 where there is no quote
    aspect: UInt8
    sentiment: Int8  # times SENTIMENT_SCALE; never 0


class Analysis(Record):
    stars: Float32  # inferred from the text alone, 1 to 5; 0 where there is no text
    sentiment: Float32  # -1 to 1
    revision: UInt32  # a re-analysis replaces one of a lower revision; 0 where there were no aspects yet
    keywords: Annotated[Vector[UInt32], KEYWORDS]  # hashes of the most telling topic words; 0 pads
    keyword_weights: Annotated[Vector[UInt8], KEYWORDS]  # 1 to 255, heaviest first
    quotes: Annotated[Vector[Quote], QUOTES]  # opinionated sentences, at most one for an aspect and a sign
    aspect_sentiment: Annotated[Vector[Int16], MAX_ASPECTS]  # summed over mentions, times SENTIMENT_SCALE
    mentions: Annotated[Vector[UInt8], MAX_ASPECTS]  # sentences about each aspect


class Kind(IntEnum):
    REVIEW = 1
    ITEM = 2
    SEEN = 3
    DELETE_REVIEW = 4
    DELETE_USER = 5
    LIFT_ERASURE = 6  # travels as a DeleteUser event
    REANALYSIS = 7  # travels as the Review whose aspects it brings
    DIRECTIVE = 8
    VIEW = 9
    CART = 10
    PURCHASE = 11
    IDENTIFY = 12


class Fact(Record):
    sequence: Int64  # rises with each accepted event; the learner sets it
    offset: Int64  # of its message in the reviews topic
    user: Int64  # id_key of the user, or 0
    item: Int64  # id_key of the item, or 0
    digest: Int64  # of a review's stars and words: tells an edit from a repeat
    time: Float64
    logged: Float64  # when the log took it; 0 for a re-analysis
    index: Int32  # in its message
    rating: Float32  # 0 where there is none
    analysis: Analysis
    kind: UInt8
    verified: Bool


class ProfileSums(Record):
    """What Feast holds of a user or an item, as exact sums."""

    reviews: Int32
    rated: Int32  # reviews with stars
    half_stars: Int32  # twice the sum of those stars
    written: Int32  # reviews with text
    sentiment: Int32  # summed over those, times SENTIMENT_SCALE
    mentions: Annotated[Vector[Int32], MAX_ASPECTS]
    aspect_sentiment: Annotated[Vector[Int32], MAX_ASPECTS]  # summed over mentions, times SENTIMENT_SCALE


class Counts(Record):
    """What Feast holds of what a user did, or of what was done with an item."""

    views: Int32
    carts: Int32
    purchases: Int32


QUOTE, ANALYSIS, FACT, PROFILE, COUNTS = map(dtype_of, (Quote, Analysis, Fact, ProfileSums, Counts))
LAYOUTS = {"fact": describe(FACT), "profile": describe(PROFILE), "counts": describe(COUNTS)}


def current_facts(stored: bytes, layouts: Layouts) -> bytes:
    facts = convert(stored, layouts, "fact", FACT)
    check_kinds(np.frombuffer(facts, FACT)["kind"])
    return facts


def check_kinds(kinds: Records) -> None:
    if len(kinds) and kinds.max() > max(Kind):
        raise NewerFormat.unknown(f"stored data has a kind of event ({kinds.max()})")


def id_key(text: str) -> int:
    """The 64-bit name of an id in the state. It is never 0, which stands for none."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) or 1
