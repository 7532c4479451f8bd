"""The one pass over characters: it finds words and sentences, and normalises and hashes the words."""

import numpy as np
from numpy.typing import NDArray

from features.text.arabic import BLOCK, is_arabic, stem_bounds, without_article
from features.text.arrays import Codes, Flags, Indices, signed
from features.text.characters import (
    ALONE,
    BREAK,
    CODE_MASK,
    DIGIT,
    KIND_SHIFT,
    MARKUP,
    PAUSE,
    SILENT,
    SPACE,
    STOP,
    TABLE_SIZE,
)
from features.text.tags import read_markup
from reviewcore.system.compiled import compiled

# Text without full stops is cut at the first comma after LONG_SENTENCE words, or else at LONGEST_SENTENCE.
LONG_SENTENCE = 32
LONGEST_SENTENCE = 48
# The marks of a word.
AFTER_PAUSE, NUMBER, CAPITAL = 1, 2, 4

_SEED, _PRIME = np.uint32(0x811C9DC5), np.uint32(0x01000193)  # FNV-1a
_S, _U = b"su"
_SMILE, _FROWN = ord("🙂"), ord("😞")
_ABBREVIATIONS = tuple(int.from_bytes(word) for word in b"mr mrs ms dr st vs ave approx ft mt".split())


@compiled
def scan_codes(
    text: Codes,
    document_ends: NDArray[np.int64],
    table: Codes,
    entities: NDArray[np.int64],
    letters: Codes,
    hashes: Codes,
    stems: Codes,
    marks: Flags,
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
        arabic = is_arabic(text[origin:end])
        documents[document] = count
        first_word, opened, closed = words, -1, at
        mark = AFTER_PAUSE
        word_start = written
        while at < end:
            entry, after = signed(table[min(text[at], TABLE_SIZE - 1)]), at + 1
            if entry >> KIND_SHIFT == MARKUP:
                entry, after = read_markup(text, at, end, table, entities)
            kind, code = entry >> KIND_SHIFT, entry & CODE_MASK
            if code == 58 and _is_emoticon(text, after, end):
                after += 2 if text[after] == 45 else 1
                kind, code = ALONE, _SMILE if text[after - 1] == 41 else _FROWN
            finished = False
            if kind <= DIGIT or kind == ALONE:
                # Nearly every word is a plain run of letters, which this loop copies and hashes.
                word_start, cursor, out = written, np.uint64(at), np.uint64(written)
                whole, stem, last, before, stretched = _SEED, _SEED, _SEED, _SEED, False
                while True:
                    letter = table[min(text[cursor], np.uint32(TABLE_SIZE - 1))]
                    if letter > CODE_MASK:
                        break
                    letters[out] = letter
                    stem, whole = whole, np.uint32((whole ^ letter) * _PRIME)
                    stretched |= (letter == last) & (last == before)
                    before, last = last, letter
                    cursor, out = cursor + np.uint64(1), out + np.uint64(1)
                written = signed(out)
                if letter >> KIND_SHIFT < SPACE or stretched or kind == ALONE or code >> 8 == BLOCK:
                    if kind == ALONE:
                        letters[word_start], written = code, word_start + 1
                    else:
                        written, after = _word(text, at, end, table, entities, letters, word_start)
                    whole, stem = (
                        _hash(letters, word_start, written),
                        _stem_hash(letters, word_start, written),
                    )
                else:
                    after = signed(cursor)
                    stem = stem if _is_plural(written - word_start, before, last) else whole
                opened, closed = at if opened < 0 else opened, after
                if kind == DIGIT and arabic:
                    written = word_start
                else:
                    hashes[words], stems[words], starts[words] = whole | 1, stem | 1, at - origin
                    marks[words] = mark | NUMBER * (kind == DIGIT) | CAPITAL * (text[at] >> 5 == 2)
                    letters[written] = 32
                    written, words, mark = written + 1, words + 1, 0
                    finished = words - first_word >= LONGEST_SENTENCE
                after += text[after] == 32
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
    start, last, run, closed = written, 0, 0, at
    while True:
        entry, after = signed(table[min(text[at], TABLE_SIZE - 1)]), at + 1
        if entry >> KIND_SHIFT == MARKUP:
            entry, after = read_markup(text, at, end, table, entities)
        kind = entry >> KIND_SHIFT
        if kind > SILENT:
            return without_article(letters, start, written), closed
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
def _hash(letters: Codes, start: int, end: int) -> np.uint32:
    value = _SEED
    for at in range(start, end):
        value = np.uint32((value ^ letters[at]) * _PRIME)
    return value


@compiled
def _stem_hash(letters: Codes, start: int, end: int) -> np.uint32:
    if letters[start] >> 8 == BLOCK:
        start, end = stem_bounds(letters, start, end)
    elif end - start > 1:
        end -= int(_is_plural(end - start, letters[end - 2], letters[end - 1]))
    return _hash(letters, start, end)


@compiled
def _is_plural(length: int, before: np.uint32, last: np.uint32) -> bool:
    """A final s, but not that of "bass" or "bonus"."""
    return bool((last == _S) & (length > 3) & (before != _S) & (before != _U))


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
