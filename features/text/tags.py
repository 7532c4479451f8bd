"""Reads the HTML tag or entity at a place in the text, for the scanner."""

import numpy as np
from numpy.typing import NDArray

from features.text.arrays import Codes, signed
from features.text.characters import BREAK, CODE_MASK, DIGIT, KIND_SHIFT, LETTER, MARKUP, SPACE, TABLE_SIZE
from features.text.markup import LONGEST_TAG
from reviewcore.system.compiled import compiled

_BLOCKS = tuple(int.from_bytes(name) for name in b"br p li ul ol div tr h1 h2 h3 h4 hr".split())


@compiled
def read_markup(text: Codes, at: int, end: int, table: Codes, entities: NDArray[np.int64]) -> tuple[int, int]:
    """The table entry that a tag or an entity stands for, and where it ends. Anything else is a space."""
    if text[at] == 60:
        kind, after = _tag(text, at, end, table)
        return kind << KIND_SHIFT, after
    code, after = _entity(text, at, end, entities)
    entry = table[min(code, TABLE_SIZE - 1)]
    return signed(table[32] if entry >> KIND_SHIFT == MARKUP else entry), after


@compiled
def _tag(text: Codes, at: int, end: int, table: Codes) -> tuple[int, int]:
    cursor = at + 1 + int(text[at + 1] == 47)
    if text[cursor] > 127 or table[text[cursor]] >> KIND_SHIFT != LETTER:
        return SPACE, at + 1
    name = 0
    while text[cursor] < 128 and table[text[cursor]] >> KIND_SHIFT <= DIGIT:
        name = name << 8 | int(table[text[cursor]] & CODE_MASK)
        cursor += 1
    if text[cursor] <= 32 or text[cursor] in (47, 62):
        assigns = False  # tells attributes from prose, as in "a<b and c>d"
        for close in range(cursor, min(end, cursor + LONGEST_TAG)):
            if text[close] == 60:
                break
            assigns |= text[close] == 61
            if text[close] == 62 and (assigns or close - cursor <= 2):
                return BREAK if name in _BLOCKS else SPACE, close + 1
    return SPACE, at + 1


@compiled
def _entity(text: Codes, at: int, end: int, entities: NDArray[np.int64]) -> tuple[int, int]:
    numeric = text[at + 1] == 35
    base = 16 if numeric and text[at + 2] | 32 == 120 else 10
    value = 0
    for cursor in range(at + 1 + int(numeric) + int(base == 16), min(end, at + 10)):
        code = int(text[cursor])
        if code == 59:
            if numeric:
                return value, cursor + 1
            found = min(int(np.searchsorted(entities[0], value)), entities.shape[1] - 1)
            return (entities[1, found], cursor + 1) if entities[0, found] == value else (32, at + 1)
        digit = code - 48 if code < 58 else (code | 32) - 87
        if not 0 <= digit < (base if numeric else 36):
            break
        value = value * base + digit if numeric else value << 8 | code
    return 32, at + 1
