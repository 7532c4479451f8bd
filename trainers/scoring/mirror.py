"""Keeps a server's cache true to the store, by the journal that each commit leaves."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reviewcore.store import Store
from trainers.scoring.cells import JOURNAL_LENGTH, STAMP, JournalEntry, Stamp, journal_cell
from trainers.scoring.listing import cards_of
from trainers.scoring.state import Rows, State
from trainers.scoring.table import Keys

# A list finds its stale rows a few at a time, so it is quicker to fetch a commit's all together.
_REFRESHED_AT_ONCE = 500

Label = tuple[str, str | None]  # an item's id and title

_decode_stamp = msgspec.msgpack.Decoder(Stamp).decode
_decode_entry = msgspec.msgpack.Decoder(JournalEntry).decode


class Mirror(State):
    def __init__(self, store: Store, cache_rows: int) -> None:
        super().__init__(store, cache_rows, owner=False)
        self._stamp: bytes | None = None
        # By item plus edition. Plain tuples of text give the garbage collector nothing to walk through.
        self._labels: dict[int, Label] = {}

    def begin(self, *requests: Rows) -> None:
        """Starts an answer: afterwards no cached row is older than the store's last commit."""
        self.make_room()
        stamp = self.fetch(requests, also=STAMP)
        if stamp != self._stamp:
            self._catch_up(stamp)
            self._stamp = stamp

    def labels(self, items: Keys) -> list[Label | None]:
        """For items whose rows are in the cache. Remembering these spares most lists a round trip."""
        if len(self._labels) > self._cache_rows:
            self._labels.clear()
        names = (items + self.items.rows["listed"][self.items.slots(items)]).tolist()
        labels = list(map(self._labels.get, names))
        lacking = [n for n, label in enumerate(labels) if label is None]
        for n, card in zip(lacking, cards_of(self, items[lacking].tolist()) if lacking else (), strict=True):
            if card:
                labels[n] = self._labels[names[n]] = (card.item, card.title)
        return labels

    def _catch_up(self, stamp: bytes | None) -> None:
        missed = self._missed(stamp)
        entries = [
            _decode_entry(entry)
            for entry in self.read_model([journal_cell(s.commit) for s in missed])
            if entry
        ]
        if not missed or [entry.stamp for entry in entries] != missed:
            self._labels.clear()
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
