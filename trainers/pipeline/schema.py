"""Puts the components' parts together into rows."""

from collections import namedtuple
from typing import Any, TypeVar

import numpy as np

from reviewcore.formats.records import Record, dtype_of
from reviewcore.monitoring.accuracy import BLOCK
from reviewcore.state import packing
from reviewcore.state.keys import ITEM_PREFIX, LIST_PREFIX, ROW_FIELD, USER_PREFIX
from reviewcore.state.schema import Schema
from reviewcore.state.table import TableSpec
from trainers.pipeline.component import Component, Feature
from trainers.pipeline.components import COMPONENTS
from trainers.pipeline.joining import Hook
from trainers.pipeline.pool import MOST_CANDIDATES, Bucket, Entry, Pool
from trainers.pipeline.rows import ItemRow, ModelRow, PairRow, SettingsRow, Step, UserRow
from trainers.pipeline.shop import Work
from trainers.pipeline.top_lists import ListRow

Kind = TypeVar("Kind", bound=Component)

_STORED = (UserRow, ItemRow, PairRow, ModelRow)


def of_kind(kind: type[Kind]) -> list[type[Kind]]:
    return [component for component in COMPONENTS if issubclass(component, kind)]


def hooks(kind: type[Component], name: str) -> list[Hook]:
    """Those that components have written, in their order."""
    written = [getattr(component, name) for component in of_kind(kind)]
    return [hook for hook in written if hook is not getattr(kind, name)]


def _with_parts(whole: type[Record], **more: np.dtype[Any]) -> np.dtype[Any]:
    parts = [part for c in COMPONENTS for owner, part in c.parts.items() if issubclass(whole, owner)]
    return dtype_of(whole, **{part.__name__: dtype_of(part) for part in parts}, **more)


def _pool() -> np.dtype[Any]:
    entry = _with_parts(Entry)
    entries = 1 + MOST_CANDIDATES + sum(component.most_entries for component in COMPONENTS)
    buckets = np.dtype((dtype_of(Bucket), 1 << (entries + entries // 2).bit_length()))
    return dtype_of(Pool, buckets=buckets, entries=np.dtype((entry, entries)), blank=entry)


def _settings() -> np.dtype[Any]:
    sections = [component.settings for component in COMPONENTS if component.settings]
    fields = {s.__name__: [(name, f.annotation) for name, f in s.model_fields.items()] for s in sections}
    return dtype_of(SettingsRow, **{name: np.dtype(each, align=True) for name, each in fields.items()})


def _learns(component: type[Component]) -> bool:
    has_part = any(issubclass(whole, owner) for whole in _STORED for owner in component.parts)
    return has_part or bool(component.tables) or component.learn is not Component.learn


def _schema() -> Schema:
    model = np.zeros(1, _with_parts(ModelRow))
    for component in COMPONENTS:
        component.initialise(model)
    tables = [
        TableSpec("users", _with_parts(UserRow), USER_PREFIX, ROW_FIELD, shared=False),
        TableSpec("pairs", _with_parts(PairRow), USER_PREFIX, None, shared=False),
        TableSpec("items", _with_parts(ItemRow), ITEM_PREFIX, ROW_FIELD, shared=True),
        TableSpec("lists", dtype_of(ListRow), LIST_PREFIX, ROW_FIELD, shared=True),
    ]
    for row, (owner, field) in _OWN_TABLES.items():
        prefix = ITEM_PREFIX if owner is ItemRow else USER_PREFIX
        tables.append(TableSpec(row.__name__, dtype_of(row), prefix, field, shared=owner is ItemRow))
    versions = {c.name: c.version for c in COMPONENTS if _learns(c)} | {"packing": packing.VERSION}
    return Schema(tables, model, versions, {"errors": BLOCK})


_OWN_TABLES = {row: table for component in COMPONENTS for row, table in component.tables.items()}
OWN_TABLE_NAMES = [row.__name__ for row in _OWN_TABLES]
OwnTables: Any = namedtuple("OwnTables", OWN_TABLE_NAMES)  # type: ignore[misc]

# The personal ones come last, so that the ranker can stop before them.
FEATURES = sorted(of_kind(Feature), key=lambda feature: (feature.behavioural, feature.personal))
SCHEMA = _schema()
STEP = _with_parts(Step)
WORK = _with_parts(Work, pool=_pool(), **{f.columns.__name__: dtype_of(f.columns) for f in FEATURES})
SETTINGS = _settings()
