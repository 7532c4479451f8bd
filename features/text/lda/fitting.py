"""Fits the topics, and refreshes them so that each keeps its place, its name and its meaning."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from features.text.arrays import Floats, Labels
from features.text.corpus import Corpus, corpus_of
from features.text.lda.sampler import gibbs
from features.text.lda.topics import Topics, relevance
from features.text.lexicon import Lexicon
from features.text.lookup import Lookup
from features.text.tokens import scan
from reviewcore.settings.text import MAX_ASPECTS, TextSettings

BETA = 0.05  # the Dirichlet prior on a topic's words
# A name lasts, so an aspect is opened only when there is text enough to tell what it is.
WORDS_PER_ASPECT, FEWEST_ASPECTS, REVIEWS_FOR_ALL = 2_000, 5, 4_000
NAME_USES = 25  # of a word in an aspect, before it may name it
# Pseudo-counts that hold an aspect to its seeds or name, and to its past, as shares of an average aspect.
ANCHOR, MEMORY = 0.1, 0.05
ALIKE = 0.2  # the share of those pseudo-counts that a fresh topic must hold to be the same aspect
WORD_DRAWS = 30_000_000  # the sampler's budget for a dropout of 1
FRESH_DROPOUT, SETTLED_DROPOUT = 0.5, 0.15


def fit_topics(
    documents: Sequence[str], lexicon: Lexicon, settings: TextSettings, earlier: Topics | None
) -> Topics | None:
    """Gives `earlier` back where the documents have no recurring topic words."""
    names = earlier.names if earlier else []
    names = list(dict.fromkeys([*names, *settings.seeds]))[:MAX_ASPECTS]
    anchors = [" ".join(settings.seeds.get(name, [name])) for name in names]
    corpus = corpus_of(documents, lexicon, anchors)
    if not len(corpus.words):
        return earlier
    supported = max(FEWEST_ASPECTS, len(corpus.words) // WORDS_PER_ASPECT, len(settings.seeds) + 2)
    size = settings.aspects if len(documents) >= REVIEWS_FOR_ALL else min(supported, settings.aspects)
    size = max(min(size, len(corpus.stems) // 2), len(names), 1)

    if earlier and size == len(earlier.names):
        topics = earlier.assign(corpus.stems[corpus.words], corpus.first_words)
    else:
        topics = np.full(len(corpus.first_words) - 1, -1, np.int8)
        seeded = _prior(corpus, size, [" ".join(settings.seeds.get(name, [])) for name in names], None)
        counts = _sample(corpus, topics, seeded, FRESH_DROPOUT)
        topics = _matched(topics, counts, _prior(corpus, size, anchors, earlier))
    prior = _prior(corpus, size, anchors, earlier)
    counts = _sample(corpus, topics, prior, SETTLED_DROPOUT)
    return _named(names, corpus, np.ceil(counts + prior - 0.5).clip(0))


def _sample(corpus: Corpus, topics: Labels, prior: Floats, dropout: float) -> Floats:
    """Anneals from `dropout` to none. A higher start takes more sweeps."""
    sweeps = int(dropout * np.clip(WORD_DRAWS // len(corpus.words), 60, 300))
    dropouts = np.linspace(dropout, 0, sweeps, dtype=np.float32)
    return gibbs(
        corpus.words,
        corpus.first_words,
        corpus.first_sentences,
        topics,
        prior + BETA,
        corpus.keep_chances,
        dropouts,
    )


def _matched(topics: Labels, counts: Floats, prior: Floats) -> Labels:
    """Renumbers fresh topics, so that each known aspect gets the one most like it.

    An aspect that finds none like it starts empty, and grows again from its name and its past.
    """
    similarity = prior.T @ (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    numbers = np.full(len(similarity) + 1, -1, np.int8)
    for _ in similarity:
        aspect, topic = np.unravel_index(similarity.argmax(), similarity.shape)
        if similarity[aspect, topic] >= ALIKE * prior[:, aspect].sum():
            numbers[topic] = aspect
        similarity[aspect] = similarity[:, topic] = -1
    return numbers[topics]


def _prior(corpus: Corpus, size: int, anchors: list[str], earlier: Topics | None) -> Floats:
    """The pseudo-counts. The extra row takes the words that the vocabulary has lost."""
    rows, average = Lookup(corpus.stems), len(corpus.words) / size
    prior = np.zeros((len(corpus.stems) + 1, size), np.float32)
    if earlier:
        shares = earlier.counts / np.maximum(earlier.counts.sum(axis=0), 1)
        prior[rows(earlier.stems), : len(earlier.names)] = MEMORY * average * shares
    for aspect, anchor in enumerate(anchors):
        stems = scan([anchor]).stems
        prior[rows(stems), aspect] += max(ANCHOR * average / max(len(stems), 1), 1)
    return prior[:-1]


def _named(known: list[str], corpus: Corpus, counts: Floats) -> Topics | None:
    """Names each new aspect after its most telling nouns that no other name has. One with none waits."""
    names, kept = list(known), list(range(len(known)))
    name_scores = relevance(counts) * (np.sqrt(0.05 + corpus.after_article) * corpus.keep_chances)[:, None]
    # The commonest word is mostly the kind of thing sold, such as "hotel", and then it names nothing.
    name_scores[0, counts[0] < 0.9 * counts[0].sum()] = 0
    name_scores[counts < min(NAME_USES, counts.max() / 4)] = 0
    name_scores[np.isin(corpus.stems, scan(names).stems)] = 0
    for aspect in sorted(
        range(len(known), counts.shape[1]), key=lambda aspect: -name_scores[:, aspect].max()
    ):
        own = name_scores[:, aspect]
        most = 2 if counts[:, aspect].sum() >= WORDS_PER_ASPECT else 1
        if rows := [row for row in np.argsort(-own, kind="stable")[:most] if own[row] > own.max() / 2]:
            names.append(_phrase(corpus, rows))
            kept.append(aspect)
            name_scores[rows] = 0
    return Topics(names, corpus.vocabulary, counts[:, kept]) if names else None


def _phrase(corpus: Corpus, rows: list[int]) -> str:
    """Joins words as in "pool & beach", or as in "front desk" where the one word mostly follows the other."""
    for first, second in permutations(rows, 2):
        followers = corpus.words[1:][corpus.words[:-1] == first]
        if (followers == second).sum() > len(followers) / 2:
            return f"{corpus.vocabulary[first]} {corpus.vocabulary[second]}"
    return " & ".join(corpus.vocabulary[row] for row in rows)
