"""The stored state as one process sees it: cached rows, and other cells read on demand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reviewcore.errors import Unavailable
from reviewcore.formats.records import Records
from reviewcore.state import keys as cells
from reviewcore.state.head import Head
from reviewcore.state.keys import Cell
from reviewcore.state.schema import Schema
from reviewcore.state.table import Keys, Table
from reviewcore.state.weights import NamedWeights
from reviewcore.store import Store

_VOLATILE_ROWS = 512  # a volatile table is emptied at this size, as none of its rows is used again


class Rows(NamedTuple):
    """A request for rows."""

    table: Table
    keys: Keys
    homes: Keys | None = None  # for pairs, their users; every other row is its own home


class Outdated(Unavailable):
    """The stored rows are an earlier release's, or are being made anew."""


class State:
    # Only the owner, which makes every change, can trust its cache of the tables that are not shared.
    is_owner = False

    def __init__(self, store: Store, schema: Schema, cache_rows: int) -> None:
        self.store, self.schema, self.cache_rows = store, schema, cache_rows
        room = cache_rows + cache_rows // 4  # a batch may take a table past its bound
        self.tables = {
            spec.name: Table(spec, room if spec.shared or self.is_owner else 0) for spec in schema.tables
        }
        self.users, self.pairs, self.items, self.lists = (
            self.tables[name] for name in ("users", "pairs", "items", "lists")
        )
        self.shared = [table for table in self.tables.values() if table.spec.shared]
        self.model: Records = schema.model.copy()
        self.weights: dict[str, NamedWeights] = {}
        self.head = Head(schema=schema.digest)
        self.uncommitted: dict[Cell, bytes] = {}  # an empty value is a deletion

    @property
    def overfull(self) -> bool:
        return any(table.size > self.cache_rows for table in self.tables.values())

    def make_room(self) -> None:
        """Ends every slot's validity, so call it between pieces of work, with nothing uncommitted."""
        for table in self.tables.values():
            if table.size > self.cache_rows or (table.volatile and table.size > _VOLATILE_ROWS):
                table.clear()

    def read_model(self, also: Sequence[Cell] = ()) -> list[bytes | None]:
        """Reads the head, the model's row and the weights, and gives other cells as of the same moment."""
        arrays = [(weights, weights.weights_cell) for weights in self.weights.values()]
        arrays += [(weights, weights.covariance_cell) for weights in self.weights.values() if self.is_owner]
        head, model, *others = self.read([cells.HEAD, cells.MODEL, *(cell for _, cell in arrays), *also])
        self.head = Head.decode(head) if head else Head(schema=self.schema.digest)
        if self.head.schema != self.schema.digest:
            raise Outdated("the stored state is another release's: a learner of this one upgrades it")
        if self.head.upgrade and not self.is_owner:
            raise Outdated(f"the stored state is being upgraded: {self.head.upgraded_share:.0%} done")
        self.model.view(np.uint8)[:] = np.frombuffer(model or self.schema.model.tobytes(), np.uint8)
        for (weights, cell), packed in zip(arrays, others, strict=False):
            weights.load(cell, packed)
        return others[len(arrays) :]

    def read(self, wanted: Sequence[Cell]) -> list[bytes | None]:
        asked = [cell for cell in wanted if cell not in self.uncommitted]
        values = self.store.read(*zip(*asked, strict=True)) if asked else []
        if len(asked) == len(wanted):
            return values
        stored = iter(values)
        return [
            self.uncommitted[cell] or None if cell in self.uncommitted else next(stored) for cell in wanted
        ]

    def fetch(self, requests: Sequence[Rows], also: Cell | None = None) -> bytes | None:
        """Brings the rows into the cache in one round trip, and gives the extra cell's value."""
        keys, fields = ([part] for part in also) if also else ([], [])
        asked = []
        for table, wanted, given_homes in requests:
            lacking, homes = table.lacking(wanted, wanted if given_homes is None else given_homes)
            if len(lacking):
                asked.append((table, lacking, homes, len(keys)))
                keys += table.stored_keys(homes)
                fields += table.stored_fields(lacking)
        values = self.store.read(keys, fields) if keys else []
        for table, lacking, homes, start in asked:
            table.put(lacking, homes, values[start : start + len(lacking)])
        return values[0] if also else None

    def load(self, *requests: Rows) -> list[Keys]:
        """The slots of each request's rows."""
        self.fetch(requests)
        return [table.slots(keys) for table, keys, _ in requests]

    def fetch_missing(self) -> None:
        """Fetches the rows that compiled code has looked for in vain."""
        self.fetch(
            [Rows(table, *missing) for table in self.tables.values() if (missing := table.take_missing())]
        )
