"""Sums what a review says by aspect, and proposes its quotes."""

import numpy as np

from features.text.arrays import Flags, Floats, Indices, Labels, Roles
from features.text.lexicon import CONTRAST, INDIRECT, WISH
from features.text.reading import Parsed, Reading, roles_in
from reviewcore.formats.facts import QUOTES, SENTIMENT_SCALE, Records
from reviewcore.system.compiled import compiled

SHORTEST_QUOTE, LONGEST_QUOTE = 25, 200  # characters
MOST_MENTIONS = 255


def add_aspects(records: Records, parsed: Parsed, reading: Reading) -> None:
    """Fills the mentions, the aspects' sentiment and the quotes of the documents' ANALYSIS records."""
    text = parsed.text
    records["mentions"], records["aspect_sentiment"] = _sum(
        reading.first_clauses[text.first_sentences],
        reading.aspects,
        reading.clause_sentiments,
        records["mentions"].shape[1],
    )
    aspects, confidences = _main_opinions(
        reading.first_clauses,
        reading.aspects,
        reading.clause_sentiments,
        reading.confidences,
        reading.sentence_sentiments,
    )
    roles = roles_in(parsed.cues.roles, text.first_words)
    found, quotes = _quotes(text.first_sentences, text.spans, roles, aspects, confidences), records["quotes"]
    quotes["start"], quotes["length"], quotes["aspect"], quotes["sentiment"] = found


@compiled
def _sum(first_clauses: Indices, aspects: Labels, sentiments: Floats, width: int) -> tuple[Flags, Indices]:
    """Mentions and sentiment by document and aspect."""
    mentions = np.zeros((len(first_clauses) - 1, width), np.uint8)
    sums = np.zeros(mentions.shape, np.int32)
    for document in range(len(mentions)):
        for clause in range(first_clauses[document], first_clauses[document + 1]):
            aspect = aspects[clause]
            if aspect >= 0 and mentions[document, aspect] < MOST_MENTIONS:
                mentions[document, aspect] += 1
                sums[document, aspect] += np.rint(sentiments[clause] * SENTIMENT_SCALE)
    return mentions, sums


@compiled
def _main_opinions(
    first_clauses: Indices, aspects: Labels, sentiments: Floats, confidences: Floats, wholes: Floats
) -> tuple[Labels, Floats]:
    """Each sentence's surest aspect, and that confidence with its sign: 0 unless all its clauses agree."""
    main, signed = np.full(len(wholes), -1, np.int8), np.zeros(len(wholes), np.float32)
    for sentence in range(len(wholes)):
        best, agrees = np.float32(0), True
        for clause in range(first_clauses[sentence], first_clauses[sentence + 1]):
            agrees &= sentiments[clause] * wholes[sentence] > 0
            if aspects[clause] >= 0 and confidences[clause] > best:
                main[sentence], best = aspects[clause], confidences[clause]
        signed[sentence] = np.sign(wholes[sentence]) * best * agrees
    return main, signed


@compiled
def _quotes(
    first_sentences: Indices, spans: Indices, roles: Roles, aspects: Labels, opinions: Floats
) -> Indices:
    """The start, length, aspect and signed confidence of each document's surest sentences.

    There is one at most for an aspect and a sign. It spoils `opinions`.
    """
    found = np.zeros((4, len(first_sentences) - 1, QUOTES), np.int32)
    starts, lengths, quoted_aspects, confidences = found[0], found[1], found[2], found[3]
    for at in range(len(opinions)):
        # A quote stands alone: it is short and one-sided, and no wish, condition or comparison.
        is_short = SHORTEST_QUOTE <= spans[at, 1] - spans[at, 0] <= LONGEST_QUOTE
        opinions[at] *= is_short and roles[at] & (CONTRAST | INDIRECT | WISH) == 0
    for document in range(len(starts)):
        first, end = first_sentences[document], first_sentences[document + 1]
        for place in range(QUOTES):
            pick, best = -1, 0.0
            for at in range(first, end):
                if abs(opinions[at]) > best:
                    pick, best = at, abs(opinions[at])
            if pick < 0:
                break
            opinion = opinions[pick]
            starts[document, place], lengths[document, place] = (
                spans[pick, 0],
                spans[pick, 1] - spans[pick, 0],
            )
            quoted_aspects[document, place] = aspects[pick]
            confidences[document, place] = np.rint(opinion * SENTIMENT_SCALE)
            for at in range(first, end):
                if aspects[at] == aspects[pick] and opinions[at] * opinion > 0:
                    opinions[at] = 0
    return found
