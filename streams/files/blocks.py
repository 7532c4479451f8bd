"""Converts many plain rows at once, a column at a time.

It takes only cells whose meaning is certain. Any other row goes through `Converter.event`, so the two ways
of reading cannot differ.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import repeat
from operator import call, countOf
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reviewcore.contract.events import (
    FIRST_MILLISECOND,
    MAX_ID_CHARS,
    MAX_TEXT_CHARS,
    MAX_TITLE_CHARS,
    BadEvent,
    Cart,
    Event,
    Purchase,
    Review,
    View,
)
from streams.files.cells import NOT_A_NUMBER, is_blank, word
from streams.files.converter import Converter, is_verified, without_point
from streams.files.interactions import kind_of
from streams.files.plan import INTERACTIONS, ONE_KIND, REVIEWS
from streams.files.rows import Block
from streams.files.users import EMPTY

_ODD: Any = object()  # in place of a cell that sends its row the slow way
_INTERACTIONS: dict[str | None, type] = {"view": View, "cart": Cart, "purchase": Purchase}
_FIRST_PLAIN_TIME = 1e8  # a smaller number may count days
_UNIX_TIME = r"^[0-9]{9,13}(\.[0-9]+)?$"
_UTC_TIME = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?)(?:Z|\+00:00)?$"


def is_plain(converter: Converter) -> bool:
    plan, fields = converter.plan, {field for field, columns in converter.columns.items() if columns}
    has_ids = "user" in fields and ("item" in fields or "item" in plan.constants)
    if not has_ids or converter.is_nested or plan.clock or plan.constants.keys() - {"item", "event"}:
        return False
    if plan.holds == REVIEWS:
        return not plan.constants.get("event")
    has_more = fields & {"value", "quantity", "type"} or converter.seen & {"value", "request"}
    return plan.holds in (INTERACTIONS, *ONE_KIND) and not has_more


def wanted_columns(converter: Converter) -> list[str]:
    firsts = (column for columns in converter.columns.values() for column in columns[:1])
    return list(dict.fromkeys([*firsts, *converter.columns.get("status", ())]))


class Converted:
    """`events` has one for each row, but those at the places in `odd` are not to be used."""

    def __init__(self, converter: Converter, block: Block) -> None:
        self._converter, self._block = converter, block.columns
        self.odd = set(block.unparsed)
        self._size = len(self._cells("user") or ())
        nobody = converter.users.nobody if converter.users else EMPTY
        items = self._cells("item") or [converter.plan.constants["item"]] * self._size
        ids = self._ids(self._cells("user") or [], nobody), self._ids(items, EMPTY)
        build = self._reviews if converter.plan.holds == REVIEWS else self._interactions
        self.events = build(*ids, self._times())

    def _interactions(self, users: list[str], items: list[str], times: list[Any]) -> list[Event]:
        said = self._cells("event") or [self._converter.plan.constants["event"]] * self._size
        kinds = self._by_value(said, lambda cell: _INTERACTIONS.get(kind_of(cell), _ODD))
        return list(map(call, (View if kind is _ODD else kind for kind in kinds), users, items, times))

    def _reviews(self, users: list[str], items: list[str], times: list[Any]) -> list[Event]:
        converter, block = self._converter, self._block
        titles, texts = self._texts("title", MAX_TITLE_CHARS), self._texts("text", MAX_TEXT_CHARS)
        stars, verified = self._stars(texts), self._cells("verified")
        flags = self._by_value(verified, is_verified) if verified else repeat(False)
        for column in converter.columns.get("status", ()):
            self._by_value(block[column], partial(self._if_shown, column))
        for column in converter.columns.get("type", ()):
            self._by_value(block[column], lambda kind: kind if kind in (None, "review") else _ODD)
        converter.ratings.tally += Counter(filter(None, stars)) - Counter(stars[place] for place in self.odd)
        return list(map(Review, users, items, stars, titles, texts, times, flags))

    def _cells(self, field: str) -> list[Any] | None:
        columns = self._converter.columns.get(field)
        if not columns:
            return None
        first, *others = columns
        cells = self._block[first]
        if first in self._converter.float_ids:
            cells = list(map(without_point, cells))
        if others and field not in ("user", "time"):  # which see to their own blanks
            self._mark(map(is_blank, cells))
        return cells

    def _mark(self, flags: Iterable[object]) -> None:
        self.odd.update(np.flatnonzero(np.fromiter(flags, bool, self._size)).tolist())

    def _by_value(self, cells: Sequence[Any], convert: Callable[[Any], Any]) -> list[Any]:
        known = {cell: convert(cell) for cell in set(cells)}
        values = list(map(known.__getitem__, cells))
        if _ODD in known.values():
            self._mark(value is _ODD for value in values)
        return values

    def _strings(
        self,
        cells: list[Any],
        longest: int,
        refused: frozenset[object],
        as_text: Callable[[object], str | None],
    ) -> list[str]:
        if countOf(map(type, cells), str) < self._size:
            cells = list(map(as_text, cells))
            self._mark(cell is None for cell in cells)
            cells = [cell or "" for cell in cells]
        if max(map(len, cells)) > longest or not refused.isdisjoint(cells):
            self._mark(len(cell) > longest or cell in refused for cell in cells)
        return cells

    def _ids(self, cells: list[Any], refused: frozenset[object]) -> list[str]:
        return self._strings(
            cells, MAX_ID_CHARS, refused, lambda cell: str(cell) if type(cell) in (str, int) else None
        )

    def _texts(self, field: str, longest: int) -> list[str]:
        if not (cells := self._cells(field)):
            return [""] * self._size
        return self._strings(cells, longest, frozenset(NOT_A_NUMBER), _as_text)

    def _stars(self, texts: list[str]) -> list[Any]:
        """Only spellings that the slow way has met are known."""
        cells, known = self._cells("rating") or [None] * self._size, self._converter.ratings.known
        if bool in set(map(type, cells)):  # which equals 1 or 0, but is a rating only among thumbs
            self._mark(type(cell) is bool for cell in cells)
        stars = self._by_value(cells, lambda cell: None if is_blank(cell) else known.get(cell) or _ODD)
        if not all(stars):
            self._mark(given is None and not text.strip() for given, text in zip(stars, texts, strict=True))
        return stars

    def _times(self) -> list[Any]:
        cells = self._cells("time")
        if cells is None:
            return [None] * self._size
        seconds = _plain_seconds(cells)
        is_certain = (seconds >= _FIRST_PLAIN_TIME) & (seconds <= self._converter.now)
        times: list[Any] = seconds.tolist()
        known: dict[object, Any] = {}
        for place in np.flatnonzero(~is_certain).tolist():
            cell = cells[place]
            if cell not in known or type(cell) in (bool, int, float):
                known[cell] = self._time(cell)
            times[place] = known[cell]
            if times[place] is _ODD:
                self.odd.add(place)
        return times

    def _time(self, cell: object) -> Any:
        if is_blank(cell):
            return _ODD if len(self._converter.columns["time"]) > 1 else None
        try:
            return self._converter.time(cell)
        except BadEvent:
            return _ODD

    def _if_shown(self, column: str, cell: object) -> Any:
        return _ODD if self._converter.why_not_shown(column, word(cell)) else cell


def _plain_seconds(cells: list[Any]) -> NDArray[np.float64]:
    """Of Unix seconds and milliseconds, and of ISO 8601 in UTC. Any other cell gives NaN."""
    types = set(map(type, cells)) - {NoneType}
    if types != {str}:
        try:
            numbers = np.array(cells if types <= {int, float} else list(map(_if_number, cells)), np.float64)
        except OverflowError:
            return np.full(len(cells), np.nan)
        return _from_unix(numbers)
    import polars as pl

    text = pl.Series(cells, dtype=pl.String)
    is_unix = text.str.contains(_UNIX_TIME).fill_null(False).to_numpy()
    if is_unix.any():
        return np.where(is_unix, _from_unix(text.cast(pl.Float64, strict=False).to_numpy()), np.nan)
    moments = text.str.extract(_UTC_TIME).str.replace("T", " ", literal=True)
    microseconds = moments.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False)
    return np.asarray(microseconds.cast(pl.Int64).to_numpy() / 1e6)


def _as_text(cell: object) -> str | None:
    return cell if type(cell) is str else "" if cell is None else None


def _if_number(cell: object) -> object:
    return cell if type(cell) in (int, float) else None


def _from_unix(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Finer units come out far in the future, and so are not taken."""
    return np.where(numbers >= FIRST_MILLISECOND, numbers / 1000, numbers)
