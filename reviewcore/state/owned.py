"""The state in the hands of the one process that changes it."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from reviewcore.state import keys as cells
from reviewcore.state.head import Head
from reviewcore.state.journal import JournalEntry, Stamp
from reviewcore.state.keys import Cell
from reviewcore.state.schema import Schema
from reviewcore.state.state import State
from reviewcore.store import Changes, Lease, Store

_encode = msgspec.msgpack.encode


class OwnedState(State):
    is_owner = True

    def __init__(self, store: Store, schema: Schema, cache_rows: int) -> None:
        """Takes the store over: the commits of every earlier owner are refused from now on."""
        Head.read(store)  # a later release's state is refused before anything is written
        self._lease = store.claim()
        super().__init__(store, schema, cache_rows)
        self._layouts = _encode(schema.stored)
        self._written: dict[Cell, bytes] = {}
        self._thread = ThreadPoolExecutor(1, "commit")
        self._commit: Future[Lease] | None = None  # that is under way
        self._storing: dict[Cell, bytes] = {}  # its cells that are not rows

    def read(self, wanted: Sequence[Cell]) -> list[bytes | None]:
        values, storing = super().read(wanted), self._storing
        return [
            storing[cell] or None if cell in storing and cell not in self.uncommitted else value
            for cell, value in zip(wanted, values, strict=True)
        ]

    def read_key(self, key: bytes) -> dict[bytes, bytes]:
        """Every cell of the key, by field, but for changed rows that are only in the cache."""
        self.finish_commit()
        newer = {name: value for (home, name), value in self.uncommitted.items() if home == key}
        return {name: value for name, value in (self.store.read_key(key) | newer).items() if value}

    def commit(self, outbox: bytes = b"", wait: bool = True) -> None:
        """Writes rows, model, head and the outbox's entry, all or nothing.

        Without `wait`, the store works while the caller goes on. The changed rows stay in the cache until it
        has them, and the next commit, or `finish_commit`, raises its failure.
        """
        self.finish_commit()
        changes, journal = Changes(outbox=outbox), []
        for table in self.tables.values():
            keys, homes, values = table.take_changed()
            changes.keys += table.stored_keys(homes)
            changes.fields += table.stored_fields(keys)
            changes.values += values
            if table.spec.shared:
                journal.append(keys.tobytes())
        stamp = Stamp(self._lease.epoch, self._lease.commits + 1)
        whole = {
            cells.HEAD: _encode(self.head),
            cells.MODEL: self.model.tobytes(),
            cells.LAYOUTS: self._layouts,
            cells.STAMP: _encode(stamp),
        }
        for weights in self.weights.values():
            whole |= weights.dump()
        self.uncommitted |= {cell: value for cell, value in whole.items() if value != self._written.get(cell)}
        self.uncommitted[cells.journal_cell(stamp.commit)] = _encode(JournalEntry(stamp, journal))
        for (key, name), value in self.uncommitted.items():
            changes.put(key, name, value)
        if wait or self.overfull:
            self._lease = self.store.commit(self._lease, changes)
            self.make_room()
        else:
            self._commit = self._thread.submit(self.store.commit, self._lease, changes)
            self._storing = self.uncommitted
        self._written, self.uncommitted = whole, {}

    def finish_commit(self) -> None:
        if self._commit:
            self._lease = self._commit.result()
            self._commit, self._storing = None, {}
