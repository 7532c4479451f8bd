"""What a reader finds in some documents, clause by clause, and the compiled reader's way of finding it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.text.arrays import Floats, Indices, Labels, Roles
from features.text.aspects.model import AspectModel
from features.text.lexicon import CONTRAST, WISH, Cues
from features.text.sentiment import GAIN, SHORT
from features.text.tokens import Scan
from reviewcore.system.compiled import compiled

FRAGMENT = 4  # words
# The compiled reader quotes on this much evidence: log-odds of sign and aspect, and the lexicon's own sum.
QUOTED_LOG_ODDS, QUOTED_MARGIN, QUOTED_VALENCE = 1.2, 1.0, 1.0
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
    of_sentences, of_clauses, is_clear = _log_odds(
        scores, cues.valences, clauses.first_words, clauses.first_clauses, clauses.margins
    )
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


@compiled
def stands_alone(words: Any, valences: Any) -> Any:
    """False for a fragment, such as the first of "The food, the service and the prices were great".

    It takes a clause's length and summed valence, or arrays of them.
    """
    return (valences != 0) | (words > FRAGMENT)


@compiled
def _log_odds(
    scores: Floats, valences: Floats, first_words: Indices, first_clauses: Indices, margins: Floats
) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """`sentiment.log_odds` of the sentences and the clauses in one pass, and which clauses can be quoted."""
    of_sentences = np.empty(len(first_clauses) - 1, np.float32)
    of_clauses, sums = np.empty(len(margins), np.float32), np.empty(len(margins), np.float32)
    is_clear = np.empty(len(margins), np.bool_)
    for sentence in range(len(of_sentences)):
        first, end, whole = first_clauses[sentence], first_clauses[sentence + 1], 0.0
        for clause in range(first, end):
            total = valence = 0.0
            for at in range(np.uint32(first_words[clause]), np.uint32(first_words[clause + 1])):
                total, valence = total + scores[at], valence + valences[at]
            of_clauses[clause], sums[clause], whole = total, valence, whole + total
        of_sentences[sentence] = whole / np.sqrt(first_words[end] - first_words[first] + SHORT)
        for clause in range(first, end):
            words = first_words[clause + 1] - first_words[clause]
            is_own = end - first > 1 and stands_alone(words, sums[clause])
            odds = of_clauses[clause] / np.sqrt(words + SHORT) if is_own else of_sentences[sentence]
            of_clauses[clause], is_strong = odds, np.sign(odds) * sums[clause] > QUOTED_VALENCE
            is_clear[clause] = is_strong & (abs(odds) > QUOTED_LOG_ODDS) & (margins[clause] > QUOTED_MARGIN)
    return of_sentences, of_clauses, is_clear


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
