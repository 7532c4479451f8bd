"""An item's heaviest keywords, from its reviews and its title."""

import math
from typing import Annotated

from reviewcore.formats.facts import KEYWORDS
from reviewcore.formats.records import Float32, Record, UInt16, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import getter
from trainers.pipeline.rows import ItemRow

ITEM_KEYWORDS = 32
HEAVIEST = 255  # of the weights in an analysis
_ROUNDING = 1e-3
_EVICTION_RATE = 0.5  # the share of a newcomer's weight that a full row's last keyword loses to it


class Keywords(Record):
    words: Annotated[Vector[UInt16], ITEM_KEYWORDS]  # hashes, heaviest first; 0 pads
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
def _subtract(keywords: Keywords, word: int, weight: float) -> None:
    for at in range(ITEM_KEYWORDS):
        if keywords.words[at] == word:
            left = keywords.weights[at] - weight
            left = left if left > _ROUNDING else 0.0
            while at + 1 < ITEM_KEYWORDS and keywords.weights[at + 1] > left:
                keywords.words[at], keywords.weights[at] = keywords.words[at + 1], keywords.weights[at + 1]
                at += 1
            keywords.words[at], keywords.weights[at] = word if left else 0, left
            return


@inner
def short_hash(word: int) -> int:
    """Sixteen bits, which are 0 only for no word. That halves what each pair must keep."""
    return (word & 0xFFFF or 1) if word else 0


@inner
def add_keywords(keywords: Keywords, words: Vector[int], weights: Vector[int], emphasis: float) -> None:
    """A negative emphasis takes them back."""
    for k in range(KEYWORDS):
        if words[k] and emphasis > 0:
            _add(keywords, short_hash(words[k]), emphasis * weights[k] / HEAVIEST)
        elif words[k]:
            _subtract(keywords, short_hash(words[k]), -emphasis * weights[k] / HEAVIEST)
    squares = 0.0
    for weight in keywords.weights:
        squares += weight * weight
    keywords.norm = math.sqrt(squares)
