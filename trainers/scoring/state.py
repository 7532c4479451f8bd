"""The stored state as one process sees it: cached rows, and other cells read on demand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.head import Head
from reviewcore.state.rows import ITEM, LINKS, LIST, PAIR, USER
from reviewcore.store import Store
from trainers.scoring.candidates import Shop
from trainers.scoring.cells import HEAD, MODEL_CELL, PREFIXES, Cell
from trainers.scoring.model import MODEL, new_model
from trainers.scoring.pool import WORK
from trainers.scoring.table import Keys, Table


class Rows(NamedTuple):
    """A request for rows."""

    table: Table
    keys: Keys
    homes: Keys | None = None  # for pairs, their users; every other row is its own home


def pair_keys(users: Keys, items: Keys) -> Keys:
    """Its own inverse: given pairs' keys in place of items, it gives the items."""
    return items ^ (users * 0x2545F4914F6CDD1D)


class State:
    def __init__(self, store: Store, cache_rows: int, *, owner: bool) -> None:
        """Only the owner, which makes every change, can trust its cache of users and pairs."""
        self.store = store
        room = cache_rows + cache_rows // 4  # a batch may take a table past its bound
        self.users = Table(USER, PREFIXES["user"], b"r", room=room if owner else 0)
        self.pairs = Table(PAIR, PREFIXES["user"], None, room=room if owner else 0)
        self.items = Table(ITEM, PREFIXES["item"], b"r", room)
        self.links = Table(LINKS, PREFIXES["item"], b"l", room)
        self.lists = Table(LIST, b"l", b"r", room)
        self.shared = (self.items, self.links, self.lists)
        self.tables = (self.users, self.pairs, *self.shared)
        self.model: Records = new_model()
        self.head = Head()
        self.uncommitted: dict[Cell, bytes] = {}  # an empty value is a deletion
        self.work: Records = np.zeros(1, WORK)
        self._cache_rows = cache_rows

    @property
    def shop(self) -> Shop:
        return Shop(self.items.cached, self.links.cached, self.lists.cached, self.model, self.work)

    @property
    def overfull(self) -> bool:
        return any(table.size > self._cache_rows for table in self.tables)

    def make_room(self) -> None:
        """Ends every slot's validity, so call it between pieces of work, with nothing uncommitted."""
        for table in self.tables:
            if table.size > (min(self._cache_rows, 512) if table.volatile else self._cache_rows):
                table.clear()

    def read_model(self, also: Sequence[Cell] = ()) -> list[bytes | None]:
        """Reads the head and the model, and gives the other cells as of the same moment."""
        head, model, *others = self.read([HEAD, MODEL_CELL, *also])
        self.head = Head.decode(head)
        self.model = np.frombuffer(bytearray(model), MODEL) if model else new_model()
        return others

    def read(self, cells: Sequence[Cell]) -> list[bytes | None]:
        asked = [cell for cell in cells if cell not in self.uncommitted]
        values = self.store.read(*zip(*asked, strict=True)) if asked else []
        if len(asked) == len(cells):
            return values
        stored = iter(values)
        return [
            self.uncommitted[cell] or None if cell in self.uncommitted else next(stored) for cell in cells
        ]

    def fetch(self, requests: Sequence[Rows], also: Cell | None = None) -> bytes | None:
        """Brings the rows into the cache in one round trip, and gives the extra cell's value."""
        keys, fields = ([also[0]], [also[1]]) if also else ([], [])
        asked = []
        for table, wanted, homes in requests:
            lacking, places = table.lacking(wanted, wanted if homes is None else homes)
            if len(lacking):
                asked.append((table, lacking, places, len(keys)))
                keys += table.stored_keys(places)
                fields += table.stored_fields(lacking)
        values = self.store.read(keys, fields) if keys else []
        for table, lacking, places, start in asked:
            table.put(lacking, places, values[start : start + len(lacking)])
        return values[0] if also else None

    def load(self, *requests: Rows) -> list[Keys]:
        """The slots of each request's rows."""
        self.fetch(requests)
        return [table.slots(keys) for table, keys, _ in requests]

    def fetch_wanted(self) -> None:
        """Fetches the rows that compiled code looked for in vain."""
        self.fetch([Rows(table, table.take_wanted()) for table in self.shared])
