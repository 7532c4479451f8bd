"""The state in the hands of the one process that changes it."""

import msgspec

from reviewcore.state import keys as cells
from reviewcore.state.head import Head
from reviewcore.state.journal import JournalEntry, Stamp
from reviewcore.state.keys import Cell
from reviewcore.state.schema import Schema
from reviewcore.state.state import State
from reviewcore.store import Changes, Store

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

    def commit(self, outbox: bytes = b"") -> None:
        """Writes rows, model, head and the outbox's entry, all or nothing."""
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
        self._lease = self.store.commit(self._lease, changes)
        self._written = whole
        self.uncommitted.clear()
        self.make_room()
