"""What each character is to the tokeniser, and the plain form that it takes in a word."""

import functools
import unicodedata
from html.entities import name2codepoint

import numpy as np
from numpy.typing import NDArray

# A table entry is a kind, shifted by KIND_SHIFT, above the folded character.
# The kinds before SPACE may be part of a word.
LETTER, DIGIT, SILENT, MARKUP, SPACE, PAUSE, STOP, BREAK, ALONE = range(9)
KIND_SHIFT = 24
CODE_MASK = (1 << KIND_SHIFT) - 1
TABLE_SIZE = 0x20000

_KINDS = {
    SILENT: "'’‘`´ʼـ\u00ad\u200c\u200d\u200e\u200f\ufeff",
    PAUSE: ",;:()،؛、，；：—–",
    STOP: ".!?…؟۔。！？।",
    BREAK: "\n\r\u2028\u2029•",
    MARKUP: "<&",
}
# Alef with hamza or madda needs no entry: it decomposes, as accented Latin letters do.
_LETTER_FORMS = {"ة": "ه", "ى": "ي", "ٱ": "ا", "ی": "ي", "ک": "ك", "ς": "σ"}
# Chinese, Japanese and Thai put no spaces between words, so a character is a token. So is an emoji.
_ALONE = [(0xE01, 0xE31), (0x2600, 0x27C0), (0x2B50, 0x2B51), (0x3041, 0x3100), (0x3400, 0xA000)]
_EMOJI = (0x1F300, 0x1FB00)
_SKIN_TONES = (0x1F3FB, 0x1F400)
_HANGUL = (0xAC00, 0xD7A4)
_ALPHABETS = [(0, 0x3041), (0xFB00, 0x10000), (0x1D400, 0x1D800)]


@functools.cache
def character_table() -> NDArray[np.uint32]:
    table = np.full(TABLE_SIZE, SPACE << KIND_SHIFT, np.uint32)
    for first, end in _ALPHABETS:
        table[first:end] = [_entry(chr(code)) for code in range(first, end)]
    spans = [(ALONE, span) for span in (*_ALONE, _EMOJI)] + [(LETTER, _HANGUL), (SILENT, _SKIN_TONES)]
    for kind, (first, end) in spans:
        table[first:end] = np.arange(first, end) | kind << KIND_SHIFT
    for kind, characters in _KINDS.items():
        for character in characters:
            table[ord(character)] = kind << KIND_SHIFT | ord(character)
    return table


@functools.cache
def entity_table() -> NDArray[np.int64]:
    """Two rows: the sorted names of HTML's entities, each packed into an integer, and their characters."""
    named = {**name2codepoint, "apos": ord("'")}
    pairs = sorted((int.from_bytes(name.encode()), code) for name, code in named.items())
    return np.array(pairs, np.int64).T.copy()


def _entry(character: str) -> int:
    category = unicodedata.category(character)
    if category == "Nd":
        return DIGIT << KIND_SHIFT | ord("0") + unicodedata.digit(character)
    # The vowel signs of Indic scripts spell a word; accents and Arabic diacritics only adorn it.
    if category[0] == "M" and not 0x900 <= ord(character) < 0xE00:
        return SILENT << KIND_SHIFT
    if category[0] not in "LM":
        return SPACE << KIND_SHIFT
    letters = [part for part in unicodedata.normalize("NFKD", character) if part.isalpha()]
    base = (letters[0] if len(letters) == 1 and character not in "йЙ" else character).lower()[0]
    return LETTER << KIND_SHIFT | ord(_LETTER_FORMS.get(base, base))
