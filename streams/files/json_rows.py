"""Rows from JSON lines, Python-literal lines and JSON arrays."""

import ast
import functools
import json
import re
import warnings
from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import Any

import msgspec

from reviewcore.contract.wire import MAX_NESTING, with_half_pairs
from reviewcore.errors import BadInput
from streams.files.cells import Cells
from streams.files.rows import BYTE_ORDER_MARK, MAX_ROW_CHARS, TOO_LONG, Block, Row, Table, Text

BLOCK_CHARS = 2**18  # its rows stay in the processor's cache
_TOO_DEEP = f"the row is nested deeper than {MAX_NESTING} levels"
_NOT_OBJECT = "the row is not a JSON object"
# An array, perhaps inside a wrapper such as {"reviews": [...]}.
ARRAY_START = re.compile(
    r'\ufeff?\s*(?:\[(?=\s*[{\]])|\{[^\[{}]{0,999}"(?:reviews|events|data|items|results|rows)"\s*:\s*\[(?=\s*\{))'
)
_GAP = re.compile(r"[\s,\ufeff]*")
_ESCAPED = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')
_PLAIN: Any = str | int | float | bool | None
_FLAT: Any = _PLAIN | list[_PLAIN] | dict[str, _PLAIN]
_SHALLOW: Any = _PLAIN | list[_FLAT] | dict[str, _FLAT]
_MOST_LITERAL_PARTS = 50_000  # Python's parser takes about a kilobyte for each
_decode = msgspec.json.Decoder().decode
_lenient = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for an empty cell


def json_lines(text: Text) -> Table:
    rows = (row for line in text.lines() for row in _rows_of(text.lines_read, line))
    return Table("JSON lines", rows, next_block=functools.partial(_next_block, text))


def _rows_of(number: int, line: str) -> list[Row]:
    """The line's row, unless it is empty."""
    if len(line) > MAX_ROW_CHARS:
        return [(number, TOO_LONG, line)]
    try:
        try:
            value = _decode(line)
        except msgspec.DecodeError:
            value = _lenient.decode(line) if "NaN" in line else with_half_pairs(line.encode())
        return [(number, _cells(value), line)]
    except RecursionError:
        return [(number, _TOO_DEEP, line)]
    except (msgspec.DecodeError, ValueError) as error:
        return (
            [(number, _literal(line, f"the row is not valid JSON ({error})"), line)] if line.strip() else []
        )


def _next_block(text: Text, wanted: list[str], known: Collection[str]) -> Block | None:
    lines = text.whole_lines(BLOCK_CHARS).replace(b"\r", b"\n").split(b"\n")[:-1]
    first, row_type = text.lines_read + 1, _row_type(tuple(wanted), frozenset(known))
    text.lines_read += len(lines)
    if not lines:
        return None
    decode = msgspec.json.Decoder(row_type).decode
    rows: list[object] = []
    unparsed = []
    # Only the last line can be too long, and an empty one fails.
    remaining = iter(lines if len(lines[-1]) < MAX_ROW_CHARS else [*lines[:-1], b""])
    while len(rows) < len(lines):
        try:
            rows.extend(map(decode, remaining))
        except msgspec.DecodeError:
            unparsed.append(len(rows))
            rows.append(rows[-1] if rows else row_type())
    columns = {column: list(map(attrgetter(f"column{place}"), rows)) for place, column in enumerate(wanted)}
    return Block(
        columns,
        lambda place: _rows_of(first + place, lines[place].decode().removeprefix(BYTE_ORDER_MARK)),
        unparsed,
    )


@functools.lru_cache(maxsize=8)
def _row_type(wanted: tuple[str, ...], known: frozenset[str]) -> type[msgspec.Struct]:
    """It refuses a new column, a wanted cell that is not a plain value, and deep nesting."""
    others = sorted(known - set(wanted))
    # msgspec cannot name a field whose name needs an escape.
    names = {f"column{n}": name for n, name in enumerate([*wanted, *others]) if not _ESCAPED.search(name)}
    kinds = [_PLAIN] * len(wanted) + [_SHALLOW] * len(others)
    fields = [(f"column{n}", kind, None) for n, kind in enumerate(kinds)]
    return msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)


def json_document(text: Text) -> Iterator[Row]:
    """The elements of an array, or objects that span lines, through a window that slides over the file."""
    decode = _lenient.raw_decode
    window = text.chunk(2 * MAX_ROW_CHARS)
    opening = ARRAY_START.match(window)
    line, counted, end, more = 1, 0, opening.end() if opening else 0, True
    while True:
        start = gap.end() if (gap := _GAP.match(window, end)) else end
        line += window.count("\n", counted, start)
        counted = end = start
        if more and len(window) - start < MAX_ROW_CHARS:
            chunk = text.chunk(MAX_ROW_CHARS)
            window, counted, end, more = window[start:] + chunk, 0, 0, bool(chunk)
            continue
        if opening and window.startswith("]", start):
            rest = window[start + 1 :]
            if not (re.search(r"\[\s*\{", rest) if "{" in opening[0] else rest.strip()):
                return
            raise BadInput(f"more follows the JSON array that ends on line {line:,}: give one array a file")
        if not opening and start == len(window):
            return
        try:
            value, end = decode(window, start)
        except RecursionError:
            raise BadInput(f"line {line:,}: {_TOO_DEEP}") from None
        except ValueError:
            raise BadInput(
                f"the JSON is cut off or damaged in the row on line {line:,}, or {TOO_LONG}"
            ) from None
        original = window[start:end]
        yield line, TOO_LONG if end - start > MAX_ROW_CHARS else _cells(value), original


def _literal(line: str, otherwise: str) -> Cells | str:
    """Amazon's 2014 files hold dicts as Python 2 printed them. They are parsed, never run."""
    if not line.lstrip("{ u").startswith("'") or len(re.findall(r"[^\w\s]", line)) > _MOST_LITERAL_PARTS:
        return otherwise
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes that Python 2 allowed
            value = ast.literal_eval(line.strip())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return otherwise
    if type(value) is dict and all(type(name) is str for name in value):
        return _cells(value)
    return otherwise


def _cells(value: object) -> Cells | str:
    if type(value) is not dict:
        return _NOT_OBJECT
    return _TOO_DEEP if _deeper(value, MAX_NESTING) else value


def _deeper(container: dict[str, object] | list[object], levels: int) -> bool:
    if levels == 0:
        return True
    for inner in container.values() if type(container) is dict else container:
        if (type(inner) is dict or type(inner) is list) and _deeper(inner, levels - 1):
            return True
    return False
