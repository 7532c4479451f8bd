"""Frames of pandas and Polars, in and out. Neither library is imported: a caller's own frame supplies it."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import msgspec

from reviewcore.errors import BadInput

Frame = Any
Method = TypeVar("Method", bound=Callable[..., Any])
_ID_FIELDS = ("user", "item", "visitor", "parent")


def is_frame(given: object) -> bool:
    """A single column counts too."""
    is_of_library = any(kind.__module__.startswith(("pandas.", "polars.")) for kind in type(given).__mro__)
    return is_of_library and (hasattr(type(given), "columns") or hasattr(given, "to_frame"))


def records(frame: Frame) -> list[dict[str, Any]]:
    """Its rows, with None for every kind of empty cell."""
    frame = _whole(frame)
    if hasattr(frame, "to_dicts"):
        rows: list[dict[str, Any]] = frame.to_dicts()
    else:
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [row | {name: _id(row[name]) for name in _ID_FIELDS if name in row} for row in rows]


def ids_in(frame: Frame, fields: Sequence[str]) -> list[tuple[str, ...]]:
    """From the columns of those names, with or without `_id`. A lone column needs no name."""
    frame = _whole(frame)
    names = list(frame.columns)
    columns = [_column(names, field) for field in fields]
    if columns == [None] and len(names) == 1:
        columns = names
    if None in columns:
        raise BadInput(f"the frame needs a column for {' and '.join(fields)}, but has {names}")
    rows = [tuple(_id(row[column]) for column in columns) for row in records(frame[columns])]
    if gap := next((number for number, row in enumerate(rows, 1) if None in row), None):
        raise BadInput(f"row {gap:,} of the frame has no {' or no '.join(fields)}")
    return [tuple(map(str, row)) for row in rows]


def frame_like(frame: Frame, rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> Frame:
    """Of the same library."""
    rows, frame = list(rows), _whole(frame)
    return type(frame)({column: [row.get(column) for row in rows] for column in columns})


def beside(frame: Frame, answers: Iterable[msgspec.Struct], kind: type[msgspec.Struct]) -> Frame:
    """One answer for each row. With pandas's index, a column of it can be assigned to the frame."""
    answered = frame_like(frame, map(msgspec.structs.asdict, answers), kind.__struct_fields__)
    if hasattr(frame, "index"):
        answered.index = frame.index
    return answered


def for_each_row(
    key: str, part: str, kind: type[msgspec.Struct], also: str = ""
) -> Callable[[Method], Method]:
    """Lets a query take a frame in place of its first argument, `key`.

    The frame that it then gives has a row for each element of each answer's list `part`, which holds structs
    of `kind`. A column called `also` gives that argument too. The ids come first, as for_item where
    an element has an item of its own.
    """

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def query(self: object, *arguments: Any, **options: Any) -> Any:
            frame, *others = arguments or (None,)
            if not is_frame(frame):
                return method(self, *arguments, **options)
            fields = [key, also] if also and _column(_whole(frame).columns, also) else [key]
            names = [f"for_{field}" if field in kind.__struct_fields__ else field for field in fields]
            rows = []
            for ids in dict.fromkeys(ids_in(frame, fields)):
                first, *rest = ids
                answer = method(self, first, *rest, *others, **options)
                for rank, element in enumerate(getattr(answer, part), 1):
                    rows.append(dict(zip(names, ids, strict=True), rank=rank, **msgspec.to_builtins(element)))
            shown = [field for field in kind.__struct_fields__ if field != "debug" or options.get("debug")]
            return frame_like(frame, rows, [*names, "rank", *shown])

        return cast(Method, query)

    return decorate


def _whole(frame: Frame) -> Frame:
    if hasattr(frame, "collect_schema") and not hasattr(frame, "to_dicts"):  # Polars's LazyFrame
        return frame.collect()
    return frame if hasattr(type(frame), "columns") else frame.to_frame()


def _column(names: Iterable[Any], field: str) -> Any:
    return next((name for name in names if str(name).lower().replace("_", "") in (field, f"{field}id")), None)


def _id(cell: object) -> object:
    """pandas makes floats of whole numbers where a column has a gap."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else None if cell != cell else cell
    return cell
