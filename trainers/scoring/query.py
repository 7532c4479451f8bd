"""What a caller may ask of a list, and the limits on it."""

import base64
import binascii
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from reviewcore.errors import BadInput

MAX_N = 100
MAX_VIEWED = 50
MAX_EXCLUDED = 1000
MAX_RANKED = 1000
MAX_CATEGORIES = 8
MAX_DEPTH = 500  # items over all the pages of one list
# How many catalogue items a list may look at, beyond its usual candidates, to fill up under filters.
CANDIDATE_BUDGET = 4096


@dataclass(frozen=True)
class Filters:
    categories: tuple[str, ...] = ()  # any one of them will do
    exclude: tuple[str, ...] = ()
    min_stars: float | None = None  # the least `expected`
    include_unavailable: bool = False


def mark_of(item: int) -> int:
    """The short name of an item's key in a cursor."""
    return item & 0xFFFFFFFF


def write_cursor(shown: Sequence[int]) -> str | None:
    """A cursor lists what was shown, so pages never repeat or skip an item, whatever is learned between."""
    if len(shown) >= MAX_DEPTH:
        return None
    return base64.urlsafe_b64encode(struct.pack(f"<{len(shown)}I", *shown)).decode().rstrip("=")


def read_cursor(cursor: str | None) -> list[int]:
    if not cursor:
        return []
    try:
        packed = base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
        return list(struct.unpack(f"<{min(len(packed) // 4, MAX_DEPTH)}I", packed))
    except (binascii.Error, struct.error, ValueError):
        raise BadInput("cursor is not one that a list gave") from None
