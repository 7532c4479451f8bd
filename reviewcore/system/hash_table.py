"""The hash table of compiled code: open addressing with linear probing."""

from typing import Protocol, TypeVar

from reviewcore.formats.records import Vector
from reviewcore.system.compiled import inner


class Keyed(Protocol):
    key: int  # a hash itself; 0 marks an empty bucket


Bucket = TypeVar("Bucket", bound=Keyed)


@inner
def probe(buckets: Vector[Bucket], key: int) -> int:
    """The position of the key's bucket, or of the empty one where it belongs.

    The number of buckets must be a power of two, and some must be empty.
    """
    mask = len(buckets) - 1
    position = (key ^ (key >> 7) ^ (key >> 29)) & mask  # the low bits alone may be flags or a counter
    while buckets[position].key != key and buckets[position].key != 0:
        position = (position + 1) & mask
    return position
