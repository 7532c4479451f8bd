"""Keeps a server's cache true to the store, by the journal that each commit leaves."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reviewcore.store import Store
from trainers.scoring.cells import JOURNAL_LENGTH, STAMP, JournalEntry, Stamp, journal_cell
from trainers.scoring.state import Rows, State

_decode_stamp = msgspec.msgpack.Decoder(Stamp).decode
_decode_entry = msgspec.msgpack.Decoder(JournalEntry).decode


class Mirror(State):
    def __init__(self, store: Store, cache_rows: int) -> None:
        super().__init__(store, cache_rows, owner=False)
        self._stamp: bytes | None = None

    def begin(self, *requests: Rows) -> None:
        """Starts an answer: afterwards no cached row is older than the store's last commit."""
        self.make_room()
        stamp = self.fetch(requests, also=STAMP)
        if stamp != self._stamp:
            self._catch_up(stamp)
            self._stamp = stamp

    def _catch_up(self, stamp: bytes | None) -> None:
        missed = self._missed(stamp)
        entries = [
            _decode_entry(entry)
            for entry in self.read_model([journal_cell(s.commit) for s in missed])
            if entry
        ]
        if not missed or [entry.stamp for entry in entries] != missed:
            for table in self.shared:
                table.clear()
            return
        for table, *changed in zip(self.shared, *(entry.changed for entry in entries), strict=True):
            table.invalidate(np.frombuffer(bytearray().join(changed), np.int64))

    def _missed(self, stamp: bytes | None) -> Sequence[Stamp]:
        """The commits since the last look, or none if the journal cannot tell."""
        if stamp is None or self._stamp is None:
            return []
        old, new = _decode_stamp(self._stamp), _decode_stamp(stamp)
        if old.epoch != new.epoch or new.commit - old.commit > JOURNAL_LENGTH:
            return []
        return [Stamp(new.epoch, commit) for commit in range(old.commit + 1, new.commit + 1)]
