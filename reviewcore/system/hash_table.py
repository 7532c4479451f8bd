"""The hash table of compiled code: open addressing with linear probing."""

from typing import Protocol, TypeVar

from reviewcore.formats.records import Vector
from reviewcore.system.compiled import inner


class Keyed(Protocol):
    key: int  # a hash itself; 0 marks an empty bucket


Bucket = TypeVar("Bucket", bound=Keyed)


@inner
def first_position(buckets: Vector[Bucket], key: int) -> int:
    """The position at which the search for a key begins."""
    return (key ^ (key >> 7) ^ (key >> 29)) & (len(buckets) - 1)  # the low bits may be flags or a counter


@inner
def probe(buckets: Vector[Bucket], key: int) -> int:
    """The position of the key's bucket, or of the empty one where it belongs.

    The number of buckets must be a power of two, and some must be empty.
    """
    mask, position = len(buckets) - 1, first_position(buckets, key)
    while buckets[position].key != key and buckets[position].key != 0:
        position = (position + 1) & mask
    return position
