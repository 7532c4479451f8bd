"""What a state is made of, and how a stored state says so."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from reviewcore.formats.layouts import describe
from reviewcore.formats.records import Records
from reviewcore.state.table import TableSpec


class StoredSchema(Struct, forbid_unknown_fields=True):
    """The cell LAYOUTS. Format version 1 has none."""

    layouts: dict[str, str] = {}  # of each table's rows, and of the model's one row
    components: dict[str, int] = {}  # the version of each that learns

    @classmethod
    def decode(cls, packed: bytes | None) -> "StoredSchema":
        return msgspec.msgpack.decode(packed, type=cls) if packed else cls()


@dataclass(frozen=True)
class Schema:
    tables: list[TableSpec]
    model: Records  # one row, for the numbers that belong to no user or item, as they start
    components: dict[str, int]
    records: dict[str, np.dtype[Any]]  # of the cells that are not rows

    @cached_property
    def stored(self) -> StoredSchema:
        dtypes = (
            {table.name: table.dtype for table in self.tables} | {"model": self.model.dtype} | self.records
        )
        return StoredSchema({name: describe(dtype) for name, dtype in dtypes.items()}, self.components)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self.stored)).hexdigest()[:16]
