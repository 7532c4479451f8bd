"""A collapsed Gibbs sampler for sentence-level LDA, in which all words of a sentence share one topic.

    P(sentence s has topic k) ∝ (n[review, k] + ALPHA) * product over its words w of n[w, k] / n[k]

The counts n leave s out and include the prior (Jo and Oh 2011; Griffiths and Steyvers 2004).
"""

import numpy as np

from features.text.arrays import Floats, Indices, Labels, signed
from reviewcore.system.compiled import compiled

# The Dirichlet prior on a review's mix of topics. It is high, since a review goes through many aspects;
# a low one finds kinds of product instead.
ALPHA = 5.0


@compiled
def gibbs(
    words: Indices,
    first_words: Indices,
    first_sentences: Indices,
    topics: Labels,
    prior: Floats,
    keep_chances: Floats,
    dropouts: Floats,
) -> Floats:
    """Resamples each sentence's topic in place, and counts each word in each topic.

    `prior` holds pseudo-counts, words by topics. A topic of -1 is drawn for the first time. Each sweep has
    a dropout: the share of a sentence's words that it ignores, which lets sentences leave a poor topic.
    `keep_chances` subsamples frequent words further.
    """
    size = prior.shape[1]
    counts, totals = prior.copy(), prior.sum(axis=0)
    mix, odds, inverse = np.empty(size, np.float32), np.empty(size, np.float64), np.empty(size, np.float32)
    for sentence in range(len(topics)):
        if topics[sentence] >= 0:
            for at in range(first_words[sentence], first_words[sentence + 1]):
                counts[words[at], topics[sentence]] += 1
                totals[topics[sentence]] += 1
    state = np.uint64(1)
    for dropout in dropouts:
        for document in range(len(first_sentences) - 1):
            mix[:] = ALPHA
            for sentence in range(first_sentences[document], first_sentences[document + 1]):
                if topics[sentence] >= 0:
                    mix[topics[sentence]] += 1
            for sentence in range(first_sentences[document], first_sentences[document + 1]):
                first, end = np.uint32(first_words[sentence]), np.uint32(first_words[sentence + 1])
                topic = signed(topics[sentence])
                if first == end:
                    continue
                if topic >= 0:
                    mix[topic] -= 1
                    totals[topic] -= end - first
                    for at in range(first, end):
                        counts[words[at], topic] -= 1
                for topic in range(size):
                    odds[topic], inverse[topic] = mix[topic], 1 / totals[topic]
                for at in range(first, end):
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    word = np.uint32(words[at])
                    if (state >> np.uint64(40)) < (1 - dropout) * keep_chances[word] * (1 << 24):
                        for topic in range(size):
                            odds[topic] *= counts[word, topic] * inverse[topic]
                for topic in range(1, size):
                    odds[topic] += odds[topic - 1]
                draw, chosen = odds[size - 1] * (state >> np.uint64(16) & np.uint64(0xFFFFFF)) / (1 << 24), 0
                for topic in range(size - 1):
                    chosen += odds[topic] < draw
                topics[sentence] = chosen
                mix[chosen] += 1
                totals[chosen] += end - first
                for at in range(first, end):
                    counts[words[at], chosen] += 1
    return counts - prior
