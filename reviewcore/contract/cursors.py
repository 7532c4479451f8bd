"""A list's cursor. It holds what was shown, so that no page repeats or skips an item."""

import base64
import binascii
import struct
from collections.abc import Sequence

from reviewcore.errors import BadInput

MAX_DEPTH = 500  # items over all the pages of one list
_SHORT_KEY_BYTES = 4


def short_key(item: int) -> int:
    """As much of an item's key as a cursor keeps."""
    return item & 0xFFFFFFFF


def write_cursor(shown: Sequence[int]) -> str | None:
    if len(shown) >= MAX_DEPTH:
        return None
    return base64.urlsafe_b64encode(struct.pack(f"<{len(shown)}I", *shown)).decode().rstrip("=")


def read_cursor(cursor: str | None) -> list[int]:
    if not cursor:
        return []
    try:
        packed = base64.b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
        return list(struct.unpack(f"<{min(len(packed) // _SHORT_KEY_BYTES, MAX_DEPTH)}I", packed))
    except (binascii.Error, struct.error, ValueError):
        raise BadInput("cursor is not one that a list gave") from None
