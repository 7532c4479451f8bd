"""What a reader finds in some documents, clause by clause, and the compiled reader's way of finding it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.text.arrays import Floats, Indices, Labels, Roles
from features.text.aspects.model import AspectModel
from features.text.lexicon import CONTRAST, WISH, Cues
from features.text.sentiment import GAIN, log_odds, totals
from features.text.tokens import Scan, owners_of
from reviewcore.system.compiled import compiled

FRAGMENT = 4  # words
# The compiled reader quotes on this much evidence: log-odds of sign and aspect, and the lexicon's own sum.
QUOTED_LOG_ODDS, QUOTED_MARGIN, QUOTED_VALENCE = 0.9, 1.0, 1.0
# Its confidence stays under that at which a quote may go against its review's stars.
MOST_CONFIDENCE = 0.8


class Reading(NamedTuple):
    """Sentiments run from -1 to 1."""

    first_words: Indices  # of each clause, and then the number of words
    first_clauses: Indices  # of each sentence, and then the number of clauses
    aspects: Labels  # each clause's place, or -1
    aspect_chances: Floats
    clause_sentiments: Floats
    confidences: Floats  # in each clause's aspect and sign, from 0 to 1; 0 where it is too weak to quote
    sentence_sentiments: Floats
    document_sentiments: Floats


class Parsed(NamedTuple):
    documents: Sequence[str]
    text: Scan
    cues: Cues
    scores: Floats  # each word's share of the compiled reader's log-odds


# Improves on the compiled reader's result.
Refinement = Callable[[Parsed, Reading], Reading]


def read(parsed: Parsed, aspects: AspectModel, document_sentiments: Floats) -> Reading:
    _, text, cues, scores = parsed
    clauses = aspects.classifier.clauses(text, cues)
    of_sentences = log_odds(scores, text.first_words)
    valences = totals(cues.valences, clauses.first_words)
    of_clauses = np.where(
        stands_alone(clauses.first_words, valences),
        log_odds(scores, clauses.first_words),
        of_sentences[owners_of(clauses.first_clauses)],
    )
    is_clear = (np.abs(of_clauses) > QUOTED_LOG_ODDS) & (clauses.margins > QUOTED_MARGIN)
    is_clear &= np.sign(of_clauses) * valences > QUOTED_VALENCE
    sentiments, chances = np.tanh(GAIN * of_clauses), 1 / (1 + np.exp(-clauses.margins))
    return Reading(
        clauses.first_words,
        clauses.first_clauses,
        aspects.places[clauses.aspects],
        chances,
        sentiments,
        MOST_CONFIDENCE * is_clear * np.abs(sentiments) * chances,
        np.tanh(GAIN * of_sentences),
        document_sentiments,
    )


def stands_alone(first_words: Indices, valences: Floats) -> NDArray[np.bool_]:
    """False for a fragment, such as the first of "The food, the service and the prices were great"."""
    return np.asarray((valences != 0) | (np.diff(first_words) > FRAGMENT))


@compiled
def roles_in(roles: Roles, first_words: Indices) -> Roles:
    """All that the words of each sentence have, but for a wish after its first word or a "but" as that."""
    found = np.empty(len(first_words) - 1, np.uint32)
    for sentence in range(len(found)):
        first, later = np.uint32(first_words[sentence]), np.uint32(0)
        for at in range(first + np.uint32(1), np.uint32(first_words[sentence + 1])):
            later |= roles[at]
        found[sentence] = roles[first] & ~CONTRAST | later & ~WISH
    return found
