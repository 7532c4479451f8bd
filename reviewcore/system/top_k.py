"""The best few of many numbers, for compiled code."""

import math

from reviewcore.formats.records import Vector
from reviewcore.system.compiled import inner


@inner
def best_positions(values: Vector[float], count: int, most: int, best: Vector[int]) -> int:
    """Puts the positions of the highest of the first `count` values in `best`, and gives their number.

    They are in order, and of equals the earlier leads. Minus infinity is left out.
    """
    length, least = 0, -math.inf
    for n in range(count if most else 0):
        if values[n] > least:
            place = min(length, most - 1)
            while place and values[best[place - 1]] < values[n]:
                best[place] = best[place - 1]
                place -= 1
            best[place], length = n, min(length + 1, most)
            least = values[best[most - 1]] if length == most else least
    return length
