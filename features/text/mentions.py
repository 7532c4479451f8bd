"""Sums a review's sentences by aspect, and picks its quotes."""

import numpy as np
from numpy.typing import NDArray

from features.text.scanner import Indices
from features.text.tokens import Floats
from reviewcore.compiled import compiled
from reviewcore.facts import QUOTES, SENTIMENT_SCALE, Records

SHORTEST_QUOTE, LONGEST_QUOTE = 25, 200
CLEAR_OPINION = 0.4


@compiled
def add_mentions(
    firsts: Indices, aspects: NDArray[np.int8], feelings: Floats, mentions: Records, sums: Records
) -> None:
    for document in range(len(firsts) - 1):
        for at in range(firsts[document], firsts[document + 1]):
            if aspects[at] >= 0 and mentions[document, aspects[at]] < 255:
                mentions[document, aspects[at]] += 1
                sums[document, aspects[at]] += round(feelings[at] * SENTIMENT_SCALE)


@compiled
def pick_quotes(firsts: Indices, spans: Indices, aspects: NDArray[np.int8], feelings: Floats) -> Indices:
    """Each document's most opinionated sentences, one for an aspect and a sign; -1 pads."""
    picks = np.full((len(firsts) - 1, QUOTES), -1, np.int32)
    merits = np.abs(feelings)
    for at in range(len(merits)):
        if aspects[at] < 0 or not SHORTEST_QUOTE <= spans[at, 1] - spans[at, 0] <= LONGEST_QUOTE:
            merits[at] = 0
    for document in range(len(picks)):
        for place in range(QUOTES):
            pick, best = -1, CLEAR_OPINION
            for at in range(firsts[document], firsts[document + 1]):
                if merits[at] > best:
                    pick, best = at, merits[at]
            if pick < 0:
                break
            picks[document, place] = pick
            for at in range(firsts[document], firsts[document + 1]):
                if aspects[at] == aspects[pick] and feelings[at] * feelings[pick] > 0:
                    merits[at] = 0
    return picks
