"""Records of a fixed size, declared once for NumPy, Numba and mypy.

>>> class Link(Record):
...     item: Int64
...     weights: Annotated[Vector[Float32], 2]
>>> dtype_of(Link).descr
[('item', '<i8'), ('weights', '<f4', (2,))]
"""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Protocol, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Element = TypeVar("Element")

Records = NDArray[Any]

Bool = Annotated[bool, "?"]
Int8 = Annotated[int, "i1"]
Int16 = Annotated[int, "<i2"]
Int32 = Annotated[int, "<i4"]
Int64 = Annotated[int, "<i8"]
UInt8 = Annotated[int, "u1"]
UInt16 = Annotated[int, "<u2"]
UInt32 = Annotated[int, "<u4"]
Float32 = Annotated[float, "<f4"]
Float64 = Annotated[float, "<f8"]

_CODES = 256  # all that a byte can hold


class Record:
    """Never instantiated. It is the type of one element of a structured array, as compiled code sees it."""


class Overlay(Record):
    """A record whose fields are different views of the same bytes, as a union is in C."""


class Vector(Protocol[Element]):
    """An array of one dimension. As a field, it is annotated with its length."""

    def __getitem__(self, index: int, /) -> Element: ...

    def __setitem__(self, index: int, value: Element, /) -> None: ...

    def __iter__(self) -> Iterator[Element]: ...

    def __len__(self) -> int: ...


class Matrix(Protocol[Element]):
    """An array of two dimensions. As a field, it is annotated with its shape."""

    def __getitem__(self, index: tuple[int, int], /) -> Element: ...

    def __setitem__(self, index: tuple[int, int], value: Element, /) -> None: ...

    def __len__(self) -> int: ...


def dtype_of(declared: Any, **given: Any) -> np.dtype[Any]:
    """Of a subclass of Record, or of one of its fields. `given` dtypes replace fields, or follow them."""
    if get_origin(declared) is Annotated:
        inner, detail = get_args(declared)
        is_array = get_origin(inner) in (Vector, Matrix)
        return np.dtype((dtype_of(*get_args(inner)), detail) if is_array else detail)
    hints = get_type_hints(declared, include_extras=True)
    fields = {name: given[name] if name in given else dtype_of(hint) for name, hint in hints.items()} | given
    if issubclass(declared, Overlay):
        names, formats = list(fields), list(fields.values())
        return np.dtype({"names": names, "formats": formats, "offsets": [0] * len(names)}, align=True)
    return np.dtype(list(fields.items()), align=True)


def leaf_names(dtype: np.dtype[Any]) -> list[str]:
    """Of the fields that are not records themselves, in order, with dots between the levels."""
    return [
        ".".join(filter(None, (name, leaf)))
        for name in dtype.names or ()
        for leaf in leaf_names(dtype[name]) or [""]
    ]


def is_among(codes: NDArray[Any], members: tuple[int, ...]) -> NDArray[np.bool_]:
    """`np.isin` for the codes of a small enumeration, at a twentieth of its cost on a few.

    >>> is_among(np.array([1, -1, 2]), (2, -1)).tolist()
    [False, True, True]
    """
    found: NDArray[np.bool_] = _membership(members)[codes]
    return found


@cache
def _membership(members: tuple[int, ...]) -> NDArray[np.bool_]:
    table = np.zeros(_CODES, np.bool_)
    table[list(members)] = True
    return table


def take(records: Records, chosen: NDArray[Any]) -> Records:
    """`records[chosen]`, copied as plain bytes: NumPy goes field by field, which is many times slower."""
    taken: Records = records.view(f"V{records.itemsize}")[chosen].view(records.dtype)
    return taken
