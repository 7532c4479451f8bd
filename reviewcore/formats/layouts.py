"""Stored records say what their layout is, and are read into today's by the names of their fields."""

import functools
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from reviewcore.errors import NewerFormat
from reviewcore.formats.records import Records

# Descriptions, by the name of the record.
Layouts = Mapping[str, str]

# A field's earlier name and its present one. None drops the field.
RENAMED: dict[str, str | None] = {"has_aspects": "revision"}


def describe(dtype: np.dtype[Any]) -> str:
    """As the header of a .npy file does, in JSON."""
    return json.dumps(dtype_to_descr(dtype), separators=(",", ":"))


def stored_dtype(layouts: Layouts, name: str) -> np.dtype[Any]:
    """Format version 1 did not describe its records, so a file beside this one does."""
    return _parse(layouts.get(name) or _format_1()[name])


def convert(rows: bytes, layouts: Layouts, name: str, dtype: np.dtype[Any]) -> bytes:
    """The named records, which were stored under `layouts`, in the layout `dtype`."""
    stored = stored_dtype(layouts, name)
    return rows if stored == dtype else copy_by_name(np.frombuffer(rows, stored), dtype).tobytes()


def copy_by_name(stored: Records, dtype: np.dtype[Any]) -> Records:
    """New fields and the ends of longer arrays are zero. Whatever would be lost is refused.

    >>> old = np.array([(7, [1, 2])], [("erased", "i1"), ("stars", "i1", 2)])
    >>> copy_by_name(old, np.dtype([("new", "f4"), ("stars", "i4", 3), ("erased", "i1")])).tolist()
    [(0.0, array([1, 2, 0], dtype=int32), 7)]
    """
    copy = np.zeros(len(stored), dtype)
    _copy(stored, copy, "record")
    return copy


def _copy(source: Records, target: Records, path: str) -> None:
    if source.ndim != target.ndim or np.greater(source.shape, target.shape).any():
        raise NewerFormat.unknown(f"stored data has a length of {path}")
    target = target[tuple(map(slice, source.shape))]
    if source.dtype.names is None:
        if not np.can_cast(source.dtype, target.dtype):
            raise NewerFormat.unknown(f"stored data has a type of {path}")
        target[...] = source
    known = target.dtype.names or ()
    for name in source.dtype.names or ():
        present = name if name in known else RENAMED.get(name, name)
        if present in known:
            _copy(source[name], target[present], f"{path}.{name}")
        elif present is not None:
            raise NewerFormat.unknown(f"stored data has a field {path}.{name}")


@functools.lru_cache(maxsize=64)
def _parse(description: str) -> np.dtype[Any]:
    return descr_to_dtype(_with_tuples(json.loads(description)))


def _with_tuples(descr: Any) -> Any:
    """NumPy wants fields and shapes as tuples, which JSON made lists."""
    if isinstance(descr, str):
        return descr
    return [(name, _with_tuples(kind), *map(tuple, shape)) for name, kind, *shape in descr]


@functools.cache
def _format_1() -> Layouts:
    described = json.loads(files(__package__).joinpath("format_1.json").read_bytes())
    return {name: json.dumps(descr) for name, descr in described.items()}
