"""Sentence-level LDA (Jo and Oh, 2011): every word of a sentence comes from the one topic."""

import numpy as np
from numpy.typing import NDArray

from features.text.scanner import Indices
from features.text.tokens import Floats
from reviewcore.compiled import compiled


@compiled
def gibbs(
    words: Indices,
    first_words: Indices,
    first_sentences: Indices,
    topics: Indices,
    prior: Floats,
    alpha: float,
    sweeps: int,
    seed: int,
) -> Floats:
    """Resamples each sentence's topic in place, and gives the counts of each word in each topic.

    `prior` holds pseudo-counts, words by topics. A topic of -1 is drawn for the first time.
    """
    size = prior.shape[1]
    counts, totals = prior.copy(), prior.sum(axis=0)
    mix, odds = np.empty(size, np.float32), np.empty(size, np.float64)
    for sentence in range(len(topics)):
        if topics[sentence] >= 0:
            for at in range(first_words[sentence], first_words[sentence + 1]):
                counts[words[at], topics[sentence]] += 1
                totals[topics[sentence]] += 1
    state = np.uint64(seed)
    for _ in range(sweeps):
        for document in range(len(first_sentences) - 1):
            mix[:] = alpha
            for sentence in range(first_sentences[document], first_sentences[document + 1]):
                if topics[sentence] >= 0:
                    mix[topics[sentence]] += 1
            for sentence in range(first_sentences[document], first_sentences[document + 1]):
                first, end, topic = first_words[sentence], first_words[sentence + 1], topics[sentence]
                if first == end:
                    continue
                if topic >= 0:
                    mix[topic] -= 1
                    totals[topic] -= end - first
                    for at in range(first, end):
                        counts[words[at], topic] -= 1
                for topic in range(size):
                    odds[topic] = mix[topic]
                for at in range(first, end):
                    for topic in range(size):
                        odds[topic] *= counts[words[at], topic] / totals[topic]
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                left = odds.sum() * (state >> np.uint64(40)) / (1 << 24) - odds[0]
                topic = 0
                while left > 0 and topic < size - 1:
                    topic += 1
                    left -= odds[topic]
                topics[sentence] = topic
                mix[topic] += 1
                totals[topic] += end - first
                for at in range(first, end):
                    counts[words[at], topic] += 1
    return counts - prior


@compiled
def likeliest(rows: Indices, bounds: Indices, evidence: Floats, least: float) -> NDArray[np.int8]:
    """Each run of words' topic, or -1 where none has `least` evidence. The last row stands for no word."""
    topics = np.full(len(bounds) - 1, -1, np.int8)
    sums = np.empty(evidence.shape[1], np.float32)
    for run in range(len(topics)):
        sums[:] = 0
        for at in range(bounds[run], bounds[run + 1]):
            if rows[at] < len(evidence) - 1:
                for topic in range(len(sums)):
                    sums[topic] += evidence[rows[at], topic]
        best = least
        for topic in range(len(sums)):
            if sums[topic] > best:
                best, topics[run] = sums[topic], topic
    return topics
