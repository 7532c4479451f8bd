"""Sums what a review says by aspect, and picks its quotes."""

import numpy as np

from features.text.arrays import Flags, Floats, Indices, Labels
from features.text.aspects import Topics
from features.text.feelings import feelings, totals
from features.text.lexicon import CONTRAST, WISH, Cues
from features.text.tokens import Scan
from reviewcore.formats.facts import QUOTES, SENTIMENT_SCALE, Records
from reviewcore.system.compiled import compiled

SHORTEST_QUOTE, LONGEST_QUOTE = 25, 200  # characters
CLEAR_OPINION = 0.5
CLEAR_ASPECT = 0.7  # lead in log-odds
MOST_MENTIONS = 255


def add_aspects(records: Records, text: Scan, cues: Cues, scores: Floats, topics: Topics) -> None:
    """Fills the mentions, the aspects' sentiment and the quotes of the scan's ANALYSIS records."""
    # "The view was lovely but the staff were rude" is two mentions, of opposite signs.
    clause_bounds = _clause_bounds(text.first_words, cues.roles)
    clause_aspects, leads = topics.assign(text.stems, clause_bounds)
    clause_feelings = feelings(scores, clause_bounds).reshape(-1, 2)
    wholes = feelings(scores, text.first_words)
    mentions, sums, aspects = _sum(
        text.first_sentences,
        clause_aspects.reshape(-1, 2),
        clause_feelings,
        wholes,
        records["mentions"].shape[1],
    )
    records["mentions"], records["aspect_sentiment"] = mentions, sums

    lengths = text.spans[:, 1] - text.spans[:, 0]
    fit = (aspects >= 0) & (lengths >= SHORTEST_QUOTE) & (lengths <= LONGEST_QUOTE)
    fit &= np.maximum(leads[::2], leads[1::2]) > CLEAR_ASPECT
    # A quote stands alone: it is one-sided and no wish, and its feeling is in its words or beyond doubt.
    fit &= clause_feelings[:, 0] * clause_feelings[:, 1] >= 0
    fit &= cues.roles[text.first_words[:-1]] & WISH == 0
    fit &= (np.sign(wholes) * totals(cues.valences, text.first_words) > 1) | (np.abs(wholes) > 0.9)
    picks = _pick(text.first_sentences, aspects, wholes * fit)
    documents, places = np.nonzero(picks >= 0)
    picks, quotes = picks[documents, places], records["quotes"]
    quotes["start"][documents, places] = text.spans[picks, 0]
    quotes["length"][documents, places] = lengths[picks]
    quotes["aspect"][documents, places] = aspects[picks]
    quotes["sentiment"][documents, places] = np.rint(wholes[picks] * SENTIMENT_SCALE)


@compiled
def _clause_bounds(first_words: Indices, roles: Flags) -> Indices:
    """Cuts each sentence in two at its last "but". Where it has none, the second half is empty."""
    bounds = np.zeros(2 * len(first_words) - 1, np.int32)
    for sentence in range(len(first_words) - 1):
        cut = end = first_words[sentence + 1]
        for at in range(np.uint32(first_words[sentence] + 1), np.uint32(end)):
            cut = np.int32(at) if roles[at] & CONTRAST else cut
        bounds[2 * sentence + 1], bounds[2 * sentence + 2] = cut, end
    return bounds


@compiled
def _sum(
    first_sentences: Indices, clause_aspects: Labels, clause_feelings: Floats, wholes: Floats, width: int
) -> tuple[Flags, Indices, Labels]:
    """Mentions and sentiment by document and aspect; and each sentence's aspect, if it has just one."""
    mentions = np.zeros((len(first_sentences) - 1, width), np.uint8)
    sums = np.zeros(mentions.shape, np.int32)
    aspects = np.empty(len(wholes), np.int8)
    for document in range(len(mentions)):
        for at in range(first_sentences[document], first_sentences[document + 1]):
            left, right = clause_aspects[at, 0], clause_aspects[at, 1]
            split = left != right and min(left, right) >= 0
            aspects[at] = -1 if split else max(left, right)
            for clause in range(1 + split):
                aspect = clause_aspects[at, clause] if split else aspects[at]
                if aspect >= 0 and mentions[document, aspect] < MOST_MENTIONS:
                    feeling = clause_feelings[at, clause] if split else wholes[at]
                    mentions[document, aspect] += 1
                    sums[document, aspect] += np.rint(feeling * SENTIMENT_SCALE)
    return mentions, sums, aspects


@compiled
def _pick(first_sentences: Indices, aspects: Labels, opinions: Floats) -> Indices:
    """Each document's strongest sentences, one for an aspect and a sign; -1 pads. Spoils `opinions`."""
    picks = np.full((len(first_sentences) - 1, QUOTES), -1, np.int32)
    for document in range(len(picks)):
        first, end = first_sentences[document], first_sentences[document + 1]
        for place in range(QUOTES):
            pick, best = -1, CLEAR_OPINION
            for at in range(first, end):
                if abs(opinions[at]) > best:
                    pick, best = at, abs(opinions[at])
            if pick < 0:
                break
            picks[document, place], sign = pick, opinions[pick]
            for at in range(first, end):
                if aspects[at] == aspects[pick] and opinions[at] * sign > 0:
                    opinions[at] = 0
    return picks
