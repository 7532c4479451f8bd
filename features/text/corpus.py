"""A sample of reviews as the aspect and topic models see it: sentences of recurring topic words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from features.text.arrays import Codes, Floats, Indices, Places
from features.text.lexicon import NO_TOPIC, Cues, Lexicon
from features.text.lookup import Lookup
from features.text.scanner import AFTER_PAUSE, CAPITAL
from features.text.tokens import Scan, scan

LONGEST_DOCUMENT = 1_200  # characters
# A word is kept in readable form only if this many different texts have it, so none is one person's.
FEWEST_REVIEWS = 5
MOST_WORDS = 3_000
LONGEST_WORD = 24
COMMON = 0.005  # a share of all topic words
JUDGEMENT_REACH = 3  # words from "is" to the opinion


class Corpus(NamedTuple):
    vocabulary: list[str]  # the word in most reviews comes first
    stems: Codes  # of the vocabulary
    after_article: Floats  # the share of each word's uses that follow "the", which tells nouns
    after_demonstrative: Floats  # likewise "this", "these" or "my", which tells the things that are sold
    judged: Floats  # how often each word stands as in "the zip is too stiff"
    words: Indices  # places in the vocabulary
    first_words: Indices
    first_sentences: Indices

    @property
    def uses(self) -> Places:
        return np.bincount(self.words, minlength=len(self.stems))

    @property
    def keep_chances(self) -> Floats:
        """Subsampling (Mikolov et al. 2013): under 1 for frequent words, which draw sentences together."""
        uses = self.uses + 1
        common = len(self.words) * max(COMMON, 3 / len(self.stems))
        return np.sqrt(np.minimum(common / uses, 1)).astype(np.float32)

    def rows_of(self, words: Sequence[str]) -> Places:
        return np.flatnonzero(np.isin(self.stems, scan(words).stems))

    def bags(self) -> sparse.csr_array:
        """How often each sentence has each word."""
        return _bags(self.words, self.first_words, len(self.stems))

    def bags_of(self, texts: Sequence[str]) -> sparse.csr_array:
        text = scan(texts)
        return _bags(Lookup(self.stems)(text.stems), text.document_bounds, len(self.stems) + 1)[:, :-1]


def _bags(words: Indices, bounds: Indices, width: int) -> sparse.csr_array:
    shape = (len(bounds) - 1, width)
    return sparse.csr_array((np.ones(len(words), np.float32), words, bounds), shape, copy=True)


def corpus_of(documents: Sequence[str], lexicon: Lexicon, wanted: Sequence[str]) -> Corpus:
    """The `wanted` words are in the vocabulary however rare they are."""
    text = scan(list(dict.fromkeys(document[:LONGEST_DOCUMENT] for document in documents)))
    cues = lexicon.read(text)
    # An inflected form of a function word or a general opinion is no topic either.
    unwanted = np.unique(text.stems[cues.roles & NO_TOPIC != 0])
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
    words = rows[places]

    def count(chosen: NDArray[np.bool_]) -> Floats:
        return np.bincount(words, chosen, len(stems)).astype(np.float32)

    uses, articles = np.bincount(words, minlength=len(stems)) + 1, _is_beside(text, places, -1, "the")
    return Corpus(
        list(spellings.values()),
        stems,
        (count(articles) / uses).astype(np.float32),
        (count(_is_beside(text, places, -1, "this these my")) / uses).astype(np.float32),
        count(articles & _is_judged(text, cues, places)),
        words,
        first_words,
        text.first_sentences,
    )


def _is_beside(text: Scan, places: Places, step: int, listed: str) -> NDArray[np.bool_]:
    return np.isin(text.hashes.take(places + step, mode="clip"), scan([listed]).hashes)


def _is_judged(text: Scan, cues: Cues, places: Places) -> NDArray[np.bool_]:
    valences = [cues.valences.take(places + 2 + step, mode="clip") for step in range(JUDGEMENT_REACH)]
    return np.asarray(_is_beside(text, places, 1, "is are was were") & np.any(valences, axis=0))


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
