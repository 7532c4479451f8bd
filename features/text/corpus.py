"""A sample of reviews as the topic model sees it: sentences of recurring topic words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from features.text.arrays import Codes, Floats, Indices
from features.text.lexicon import NO_TOPIC, Lexicon
from features.text.lookup import Lookup
from features.text.scanner import AFTER_PAUSE, CAPITAL
from features.text.tokens import Scan, scan

LONGEST_DOCUMENT = 1_200  # characters
# A word is kept in readable form only if this many different texts have it, so none is one person's.
FEWEST_REVIEWS = 5
MOST_WORDS = 3_000
LONGEST_WORD = 24


class Corpus(NamedTuple):
    vocabulary: list[str]  # the word in most reviews comes first
    stems: Codes  # of the vocabulary
    after_article: Floats  # the share of each word's uses that follow "the", which tells nouns
    words: Indices  # places in the vocabulary
    first_words: Indices
    first_sentences: Indices


def corpus_of(documents: Sequence[str], lexicon: Lexicon, wanted: Sequence[str]) -> Corpus:
    """The `wanted` words are in the vocabulary however rare they are."""
    text = scan(list(dict.fromkeys(document[:LONGEST_DOCUMENT] for document in documents)))
    roles = lexicon.read(text).roles
    spellings = _spellings(text, np.flatnonzero(roles & NO_TOPIC == 0))
    spellings |= dict(zip(scan(wanted).stems.tolist(), scan(wanted).words(), strict=True))
    stems = np.array(list(spellings), np.uint32)
    rows = Lookup(stems)(text.stems)
    places = np.flatnonzero(rows < len(stems))
    first_words = np.searchsorted(places, text.first_words).astype(np.int32)
    articles = text.hashes[places - 1] == scan(["the"]).hashes[0]
    uses = np.bincount(rows[places], minlength=len(stems)) + 1
    after_article = (np.bincount(rows[places], articles, len(stems)) / uses).astype(np.float32)
    return Corpus(
        list(spellings.values()), stems, after_article, rows[places], first_words, text.first_sentences
    )


def _spellings(text: Scan, places: Indices) -> dict[int, str]:
    """The commonest stems at `places`, names apart, each with the way in which it is mostly written."""
    stems, counts = np.unique(text.stems[places], return_counts=True)
    stems = stems[counts >= FEWEST_REVIEWS]
    rows = Lookup(stems)(text.stems[places]).astype(np.int64)
    places, rows = places[rows < len(stems)], rows[rows < len(stems)]
    owners = np.repeat(np.arange(len(text.first_sentences) - 1), np.diff(text.document_bounds))[places]
    pairs = np.sort(owners * len(stems) + rows)
    reviews = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % len(stems), minlength=len(stems))

    # Names of places, brands and people would make topics of their own. They have a capital in mid-sentence,
    # but where that is common, as in German, it marks the nouns.
    inner = np.bincount(rows, text.marks[places] & AFTER_PAUSE == 0, len(stems))
    capitals = np.bincount(rows, text.marks[places] & (AFTER_PAUSE | CAPITAL) == CAPITAL, len(stems))
    names = capitals > 0.6 * inner
    if inner[names].sum() < 0.25 * inner.sum():
        reviews[names] = 0

    plural = text.hashes[places] != text.stems[places]
    usual = plural == (np.bincount(rows, plural - 0.5, len(stems)) > 0)[rows]
    examples = np.zeros(len(stems), np.int64)
    examples[rows[usual]] = places[usual]
    kept = np.argsort(-reviews, kind="stable")[: min(MOST_WORDS, (reviews >= FEWEST_REVIEWS).sum())]
    spelled = text.words_at(examples[kept])
    # Lone characters are words where much of the text is Chinese or the like, and otherwise debris.
    lone = reviews[kept] @ np.array([len(word) == 1 for word in spelled], int) > 0.2 * reviews[kept].sum()
    return {
        stem: word
        for stem, word in zip(stems[kept].tolist(), spelled, strict=True)
        if (word.isalpha() or (len(word) > 1 and not word.isascii()))
        and (3 if word.isascii() else 1 if lone else 2) <= len(word) <= LONGEST_WORD
    }
