"""What the scanner does to an Arabic word, beyond folding its letters."""

import numpy as np

from features.text.arrays import Codes
from reviewcore.system.compiled import compiled

BLOCK = 6  # an Arabic character, shifted right by 8 bits
_ALEF, _LAM, _WAW, _BEH, _FEH, _KAF, _HEH, _YEH = (ord(letter) for letter in "الوبفكهي")
_TWO_LETTER_ENDINGS = "ها هم ات ين ون يه نا كم ني"
_ENDINGS = tuple(ord(pair[0]) << 16 | ord(pair[1]) for pair in _TWO_LETTER_ENDINGS.split())
_SHORTEST_STEM = 3


@compiled
def is_arabic(text: Codes) -> bool:
    """Whether a text has more Arabic letters than Latin ones."""
    arabic = latin = np.uint32(0)
    for at in range(len(text)):
        arabic = np.uint32(arabic + (text[at] >> 8 == BLOCK))
        latin = np.uint32(latin + (text[at] >> 6 == 1))
    return bool(arabic > latin)


@compiled
def without_article(letters: Codes, start: int, end: int) -> int:
    """Removes the article, with any conjunction or preposition joined before it. Gives the new end."""
    at = start + int(letters[start] == _WAW)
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
def stem_bounds(letters: Codes, start: int, end: int) -> tuple[int, int]:
    """Where a word lies without a joined "and", and without the endings of pronoun, gender and number."""
    start += int(letters[start] == _WAW and end - start > _SHORTEST_STEM)
    if end - start >= _SHORTEST_STEM + 2 and np.int64(letters[end - 2]) << 16 | letters[end - 1] in _ENDINGS:
        end -= 2
    if end - start > _SHORTEST_STEM and letters[end - 1] in (_HEH, _YEH, _ALEF):
        end -= 1
    return start, end
