"""The one pass over characters: it finds words and sentences, and normalises and hashes the words."""

import numpy as np
from numpy.typing import NDArray

from features.text.characters import (
    ALONE,
    BREAK,
    CODE_MASK,
    DIGIT,
    KIND_SHIFT,
    LETTER,
    MARKUP,
    PAUSE,
    SILENT,
    SPACE,
    STOP,
    TABLE_SIZE,
)
from features.text.markup import LONGEST_TAG
from reviewcore.compiled import compiled

Codes = NDArray[np.uint32]
Indices = NDArray[np.int32]

# Text without full stops is cut at the first comma after LONG_SENTENCE words, or else at LONGEST_SENTENCE.
LONG_SENTENCE = 32
LONGEST_SENTENCE = 48
# The marks of a word.
AFTER_PAUSE, NUMBER = 1, 2

_SEED, _PRIME = np.uint32(0x811C9DC5), np.uint32(0x01000193)  # FNV-1a
_ALEF, _LAM, _WAW, _BEH, _FEH, _KAF = (ord(letter) for letter in "الوبفك")
_SMILE, _FROWN = ord("🙂"), ord("😞")
_ABBREVIATIONS = tuple(int.from_bytes(word) for word in b"mr mrs ms dr st vs ave approx ft mt".split())
_BLOCKS = tuple(int.from_bytes(name) for name in b"br p li ul ol div tr h1 h2 h3 h4 hr".split())


@compiled
def scan_codes(
    text: Codes,
    document_ends: NDArray[np.int64],
    table: Codes,
    entities: NDArray[np.int64],
    letters: Codes,
    hashes: Codes,
    stems: Codes,
    marks: NDArray[np.uint8],
    starts: Indices,
    sentences: Indices,
    documents: Indices,
) -> tuple[int, int]:
    """Fills the arrays from `letters` on, as `tokens.Scan` describes them. Counts letters and words.

    Each document must end with a line break, so that no word runs past its end.
    """
    written = words = count = at = 0
    for document in range(len(document_ends)):
        origin, end = at, document_ends[document]
        arabic = _is_arabic(text[origin:end])
        documents[document] = count
        first_word, opened, closed = words, -1, at
        mark = AFTER_PAUSE
        word_start = written
        while at < end:
            entry, after = table[min(text[at], TABLE_SIZE - 1)], at + 1
            if entry >> KIND_SHIFT == MARKUP:
                entry, after = _markup(text, at, end, table, entities)
            kind, code = entry >> KIND_SHIFT, entry & CODE_MASK
            if code == 58 and after < end and _is_emoticon(text, after, end):
                after += 2 if text[after] == 45 else 1
                kind, code = ALONE, _SMILE if text[after - 1] == 41 else _FROWN
            finished = False
            if kind <= DIGIT or kind == ALONE:
                word_start = written
                if kind == ALONE:
                    letters[written] = code
                    written += 1
                else:
                    written, after = _word(text, at, end, table, entities, letters, written)
                if letters[word_start] >> 8 == 6:
                    written = _without_article(letters, word_start, written)
                if opened < 0:
                    opened = at
                closed = after
                if kind == DIGIT and arabic:
                    written = word_start
                else:
                    hashes[words], stems[words] = _hashed(letters, word_start, written)
                    marks[words] = mark | (NUMBER if kind == DIGIT else 0)
                    starts[words] = at - origin
                    letters[written] = 32
                    written += 1
                    words += 1
                    mark = 0
                    finished = words - first_word >= LONGEST_SENTENCE
            elif kind == STOP:
                if opened >= 0:
                    dot_of_word = code == 46 and closed == at and words > first_word
                    finished = not (dot_of_word and _continues(text, at, letters, word_start, written - 1))
                    while finished and after < end and _closes(text[after], table):
                        after += 1
                    closed = after
            elif kind == BREAK:
                finished = True
            elif kind == PAUSE:
                mark = AFTER_PAUSE
                finished = words - first_word >= LONG_SENTENCE
                if code == 41:
                    closed = after
            if finished:
                if words > first_word:
                    sentences[count, 0] = first_word
                    sentences[count, 1] = opened - origin
                    sentences[count, 2] = closed - origin
                    count += 1
                first_word, opened, mark = words, -1, AFTER_PAUSE
            at = after
    documents[len(document_ends)] = count
    sentences[count, 0] = words
    return written, words


@compiled
def _word(
    text: Codes, at: int, end: int, table: Codes, entities: NDArray[np.int64], letters: Codes, written: int
) -> tuple[int, int]:
    """Copies a word's folded letters. A letter that comes three times or more comes once."""
    last, run, closed = np.uint32(0), 0, at
    while True:
        entry, after = table[min(text[at], TABLE_SIZE - 1)], at + 1
        if entry >> KIND_SHIFT == MARKUP:
            entry, after = _markup(text, at, end, table, entities)
        kind = entry >> KIND_SHIFT
        if kind > SILENT:
            return written, closed
        if kind != SILENT:
            run = run + 1 if entry == last else 0
            last, closed = entry, after
            if run < 2 or kind == DIGIT:
                letters[written] = entry & CODE_MASK
                written += 1
            elif run == 2:
                written -= 1
        at = after


@compiled
def _hashed(letters: Codes, start: int, end: int) -> tuple[np.uint32, np.uint32]:
    """The hashes of a word and of its stem, which lacks a plural s. Neither is 0."""
    whole = stem = _SEED
    for at in range(start, end):
        stem = whole
        whole = np.uint32((whole ^ letters[at]) * _PRIME)
    if not (letters[end - 1] == 115 and end - start > 3 and letters[end - 2] not in (115, 117, 105)):
        stem = whole
    return max(whole, np.uint32(1)), max(stem, np.uint32(1))


@compiled
def _without_article(letters: Codes, start: int, end: int) -> int:
    """Removes the Arabic article, with any conjunction or preposition that is joined before it."""
    at = start + (letters[start] == _WAW)
    if end - at < 4:
        return end
    if letters[at] in (_BEH, _FEH, _KAF) and end - at > 5:
        at += 1
    if letters[at] not in (_ALEF, _LAM) or letters[at + 1] != _LAM:
        return end
    for source in range(at + 2, end):
        letters[start + source - at - 2] = letters[source]
    return end - (at + 2 - start)


@compiled
def _is_arabic(text: Codes) -> bool:
    arabic = latin = np.uint32(0)
    for at in range(len(text)):
        arabic = np.uint32(arabic + (text[at] >> 8 == 6))
        latin = np.uint32(latin + (text[at] >> 6 == 1))
    return bool(arabic > latin)


@compiled
def _is_emoticon(text: Codes, at: int, end: int) -> bool:
    """Whether a colon before `at` begins :) or :-( or the like."""
    at += int(text[at] == 45)
    return at + 1 < end and text[at] in (40, 41) and text[at + 1] < 48


@compiled
def _closes(code: int, table: Codes) -> bool:
    """Whether a character after a full stop still belongs to its sentence."""
    return code in (41, 0x201D) or bool(table[min(code, TABLE_SIZE - 1)] >> KIND_SHIFT == STOP)


@compiled
def _continues(text: Codes, dot: int, letters: Codes, start: int, end: int) -> bool:
    """Whether the dot after a word is part of a number, an initial or an abbreviation."""
    if 48 <= text[dot - 1] <= 57:
        return bool(48 <= text[dot + 1] <= 57)
    if end - start > 6 or letters[start] > 127:
        return False
    packed = 0
    for at in range(start, end):
        packed = packed << 8 | int(letters[at])
    return end - start == 1 or packed in _ABBREVIATIONS


@compiled
def _markup(text: Codes, at: int, end: int, table: Codes, entities: NDArray[np.int64]) -> tuple[int, int]:
    """The table entry that a tag or an entity stands for, and where it ends. Anything else is a space."""
    if text[at] == 60:
        kind, after = _tag(text, at, end, table)
        return np.uint32(kind << KIND_SHIFT), after  # type: ignore[return-value]
    code, after = _entity(text, at, end, entities)
    entry = table[min(code, TABLE_SIZE - 1)]
    return (table[32] if entry >> KIND_SHIFT == MARKUP else entry), after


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
        for close in range(cursor, min(end, cursor + LONGEST_TAG)):
            if text[close] == 60:
                break
            if text[close] == 62:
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
