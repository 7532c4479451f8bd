"""Every value as one integer, so that every condition is a range of integers.

Numbers keep their order. Texts are hashed to the integers beyond infinity, which no number has.
"""

import math
import re
import struct
from functools import lru_cache

from reviewcore.contract.conditions import Condition, normalised
from reviewcore.contract.events import Attribute
from reviewcore.formats.facts import id_key

_ALL_BUT_SIGN, _MANTISSA = 2**63 - 1, 2**52 - 1
# Text such as "19.90" counts as a number. Codes such as "007", and those too long for a float, stay text.
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def number_code(number: float) -> int:
    """
    >>> number_code(-2.5) < number_code(-0.0) == number_code(0) < number_code(19.9) < text_code("Acme")
    True
    """
    bits: int = struct.unpack("<q", struct.pack("<d", number + 0.0))[0]
    return bits if bits >= 0 else bits ^ _ALL_BUT_SIGN


@lru_cache(1 << 14)
def text_code(text: str) -> int:
    text = normalised(text)
    if _DECIMAL.fullmatch(text):
        return number_code(float(text))
    return number_code(math.inf) | id_key(text) & _MANTISSA | 1


def codes_of(value: Attribute) -> set[int]:
    if isinstance(value, list):
        return set(map(text_code, value))
    return {text_code(str(value)) if isinstance(value, str | bool) else number_code(value)}


def code_range(condition: Condition) -> tuple[int, int]:
    """The first and the last code that meet the condition. For != they are those that fail it."""
    if isinstance(condition.value, str):
        return (text_code(condition.value),) * 2
    low, high = number_range(condition)
    return number_code(low), number_code(high)


def number_range(condition: Condition) -> tuple[float, float]:
    """For < <= > and >=. Both ends are included."""
    bound = float(condition.value)
    if condition.operator.startswith("<"):
        return -math.inf, bound if condition.operator == "<=" else math.nextafter(bound, -math.inf)
    return bound if condition.operator == ">=" else math.nextafter(bound, math.inf), math.inf
