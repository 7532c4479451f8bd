"""An item's heaviest keywords, from its reviews and its title."""

import math
from typing import Annotated

from reviewcore.formats.facts import KEYWORDS, Analysis
from reviewcore.formats.records import Float32, Record, UInt32, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import getter
from trainers.pipeline.rows import ItemRow

ITEM_KEYWORDS = 32
HEAVIEST = 255  # of the weights in an analysis
_EVICTION_RATE = 0.5  # the share of a newcomer's weight that a full row's last keyword loses to it


class Keywords(Record):
    words: Annotated[Vector[UInt32], ITEM_KEYWORDS]  # hashes, heaviest first; 0 pads
    weights: Annotated[Vector[Float32], ITEM_KEYWORDS]
    norm: Float32


keywords_of = getter(ItemRow, Keywords)


@inner
def _add(keywords: Keywords, word: int, weight: float) -> None:
    """As in Misra and Gries's counter, a full row's last word is counted down before it is replaced."""
    at = ITEM_KEYWORDS - 1
    for k in range(ITEM_KEYWORDS):
        if keywords.words[k] == word or keywords.words[k] == 0:
            at = k
            break
    if keywords.words[at] == word:
        weight += keywords.weights[at]
    elif keywords.weights[at] > weight:
        keywords.weights[at] -= _EVICTION_RATE * weight
        return
    while at > 0 and keywords.weights[at - 1] < weight:
        keywords.words[at], keywords.weights[at] = keywords.words[at - 1], keywords.weights[at - 1]
        at -= 1
    keywords.words[at], keywords.weights[at] = word, weight


@inner
def add_keywords(keywords: Keywords, analysis: Analysis, emphasis: float) -> None:
    for k in range(KEYWORDS):
        if analysis.keywords[k]:
            _add(keywords, analysis.keywords[k], emphasis * analysis.keyword_weights[k] / HEAVIEST)
    squares = 0.0
    for weight in keywords.weights:
        squares += weight * weight
    keywords.norm = math.sqrt(squares)
