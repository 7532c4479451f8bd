"""How far the outcomes of served lists have been counted."""

import msgspec
from msgspec import Struct

from reviewcore.store import Store

_NOTE = "outcomes"


class Counted(Struct):
    time: float | None = None  # the lists that servers had handed over by then are counted
    sequence: int = 0  # and so are the events up to this one

    @classmethod
    def read(cls, store: Store) -> "Counted":
        note = store.notes().get(_NOTE)
        return msgspec.msgpack.decode(note, type=cls) if note else cls()

    def write(self, store: Store) -> None:
        store.set_note(_NOTE, msgspec.msgpack.encode(self))
