"""Keeps a server's cache true to the store, by the journal that each commit leaves."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reviewcore.state.journal import JournalEntry, Stamp
from reviewcore.state.keys import JOURNAL_LENGTH, STAMP, journal_cell
from reviewcore.state.state import Rows, State

# A list finds its stale rows a few at a time, so it is quicker to fetch a commit's all together.
_REFRESHED_AT_ONCE = 500

_decode_stamp = msgspec.msgpack.Decoder(Stamp).decode
_decode_entry = msgspec.msgpack.Decoder(JournalEntry).decode


class Mirror(State):
    _stamp: bytes | None = None
    generation = 0  # rises whenever the journal cannot tell what changed, and the cache starts again

    def begin(self, *requests: Rows) -> None:
        """Starts an answer: afterwards no cached row is older than the store's last commit."""
        self.make_room()
        stamp = self.fetch(requests, also=STAMP)
        if stamp != self._stamp:
            self._catch_up(stamp)
            self._stamp = stamp

    def _catch_up(self, stamp: bytes | None) -> None:
        missed = self._missed(stamp)
        stored = self.read_model([journal_cell(each.commit) for each in missed])
        entries = [_decode_entry(entry) for entry in stored if entry]
        if not missed or [entry.stamp for entry in entries] != missed:
            self.generation += 1
            for table in self.shared:
                table.clear()
            return
        stale = [
            Rows(table, table.invalidate(np.frombuffer(bytearray().join(changed), np.int64)))
            for table, *changed in zip(self.shared, *(entry.changed for entry in entries), strict=True)
        ]
        if sum(len(rows.keys) for rows in stale) <= _REFRESHED_AT_ONCE:
            self.fetch(stale)

    def _missed(self, stamp: bytes | None) -> Sequence[Stamp]:
        """The commits since the last look, or none if the journal cannot tell."""
        if stamp is None or self._stamp is None:
            return []
        old, new = _decode_stamp(self._stamp), _decode_stamp(stamp)
        if old.epoch != new.epoch or new.commit - old.commit > JOURNAL_LENGTH:
            return []
        return [Stamp(new.epoch, commit) for commit in range(old.commit + 1, new.commit + 1)]
