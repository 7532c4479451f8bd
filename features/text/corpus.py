"""A sample of reviews as the topic model sees it: sentences of recurring topic words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from features.text.arrays import Codes, Floats, Indices, Places
from features.text.lexicon import NO_TOPIC, Lexicon
from features.text.lookup import Lookup
from features.text.scanner import AFTER_PAUSE, CAPITAL
from features.text.tokens import Scan, scan

LONGEST_DOCUMENT = 1_200  # characters
# A word is kept in readable form only if this many different texts have it, so none is one person's.
FEWEST_REVIEWS = 5
MOST_WORDS = 3_000
LONGEST_WORD = 24
COMMON = 0.005  # a share of all topic words


class Corpus(NamedTuple):
    vocabulary: list[str]  # the word in most reviews comes first
    stems: Codes  # of the vocabulary
    after_article: Floats  # the share of each word's uses that follow "the", which tells nouns
    words: Indices  # places in the vocabulary
    first_words: Indices
    first_sentences: Indices

    @property
    def heeded(self) -> Floats:
        """1 for most words, and less for those that are everywhere and would draw sentences together."""
        uses = np.bincount(self.words, minlength=len(self.stems)) + 1
        common = len(self.words) * max(COMMON, 3 / len(self.stems))
        return np.sqrt(np.minimum(common / uses, 1)).astype(np.float32)


def corpus_of(documents: Sequence[str], lexicon: Lexicon, wanted: Sequence[str]) -> Corpus:
    """The `wanted` words are in the vocabulary however rare they are."""
    text = scan(list(dict.fromkeys(document[:LONGEST_DOCUMENT] for document in documents)))
    # An inflected form of a function word or a mood is no topic either.
    unwanted = np.unique(text.stems[lexicon.read(text).roles & NO_TOPIC != 0])
    spellings = _spellings(text, np.flatnonzero(Lookup(unwanted)(text.stems) == len(unwanted)))
    extra = scan(wanted)
    spellings |= dict(zip(extra.stems.tolist(), extra.words(), strict=True))
    # A model stores spellings alone, so each must read back as its stem.
    sound = set(scan(list(spellings.values())).stems.tolist())
    spellings = {stem: word for stem, word in spellings.items() if stem in sound}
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


def _spellings(text: Scan, places: Places) -> dict[int, str]:
    """The commonest stems at `places`, names apart, each with the way in which it is mostly written."""
    stems, counts = np.unique(text.stems[places], return_counts=True)
    stems = stems[counts >= FEWEST_REVIEWS]
    rows = Lookup(stems)(text.stems[places]).astype(np.int64)
    places, rows = places[rows < len(stems)], rows[rows < len(stems)]
    owners = text.owners[places].astype(np.int64)
    pairs = np.sort(owners * len(stems) + rows)
    reviews = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % len(stems), minlength=len(stems))

    # Names of places, brands and people would make topics of their own. They have a capital in mid-sentence,
    # but where that is common, as in German, it marks the nouns.
    inner = np.bincount(rows, text.marks[places] & AFTER_PAUSE == 0, len(stems))
    capitals = np.bincount(rows, text.marks[places] & (AFTER_PAUSE | CAPITAL) == CAPITAL, len(stems))
    names = capitals > 0.6 * inner
    if inner[names].sum() < 0.25 * inner.sum():
        reviews[names] = 0

    _, firsts, uses = np.unique(text.hashes[places], return_index=True, return_counts=True)
    firsts = firsts[np.lexsort((-uses, rows[firsts]))]
    examples = places[firsts[np.diff(rows[firsts], prepend=-1) > 0]]
    kept = np.argsort(-reviews, kind="stable")[: min(MOST_WORDS, (reviews >= FEWEST_REVIEWS).sum())]
    spelled = text.words_at(examples[kept])
    # Lone characters are words where much of the text is Chinese or the like, and otherwise debris.
    lone = reviews[kept] @ np.array([len(word) == 1 for word in spelled], int) > 0.2 * reviews[kept].sum()
    entries = zip(stems[kept].tolist(), spelled, strict=True)
    return {stem: word for stem, word in entries if _is_readable(word, 1 if lone else 2)}


def _is_readable(word: str, shortest: int) -> bool:
    if word.isascii():
        return word.isalpha() and 3 <= len(word) <= LONGEST_WORD
    return word[0].isalpha() and shortest <= len(word) <= LONGEST_WORD
