"""What each commit leaves for the servers, so that they can keep their caches true."""

from msgspec import Struct


class Stamp(Struct, array_like=True):
    epoch: int
    commit: int


class JournalEntry(Struct, array_like=True):
    stamp: Stamp
    changed: list[bytes]  # the keys of the changed rows, for each shared table
