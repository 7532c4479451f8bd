"""Tells near-identical texts by how many of their keywords they share."""

from reviewcore.formats.facts import Analysis
from reviewcore.system.compiled import count_bits, inner

_BITS = 63
_FEWEST_KEYWORDS = 5  # honest people do write the same few words
_SHARED = 0.8  # of the bits. Texts with no keyword in common share about a fifth


@inner
def signature_of(analysis: Analysis) -> int:
    """A bit for each keyword, as in a Bloom filter. It is 0 for a text that is too short to tell."""
    signature = 0
    for keyword in analysis.keywords:
        signature |= (keyword != 0) << (keyword % _BITS)
    return signature if analysis.keywords[_FEWEST_KEYWORDS - 1] else 0


@inner
def are_near(first: int, second: int) -> bool:
    shared = count_bits(first & second)
    return shared > 0 and shared >= _SHARED * max(count_bits(first), count_bits(second))
