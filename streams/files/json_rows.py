"""Rows from JSON lines, Python-literal lines and JSON arrays."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

import msgspec

from reviewcore.contract.wire import MAX_NESTING, with_half_pairs
from reviewcore.errors import BadInput
from streams.files.rows import MAX_ROW_CHARS, TOO_LONG, Cells, Row, Text

_TOO_DEEP = f"the row is nested deeper than {MAX_NESTING} levels"
_NOT_OBJECT = "the row is not a JSON object"
# An array, perhaps inside a wrapper such as {"reviews": [...]}.
ARRAY_START = re.compile(
    r'\ufeff?\s*(?:\[(?=\s*[{\]])|\{[^\[{}]{0,999}"(?:reviews|events|data|items|results|rows)"\s*:\s*\[(?=\s*\{))'
)
_GAP = re.compile(r"[\s,\ufeff]*")
_decode = msgspec.json.Decoder().decode


def json_lines(text: Text) -> Iterator[Row]:
    for number, line in enumerate(text.lines(), 1):
        if len(line) > MAX_ROW_CHARS:
            yield number, TOO_LONG, line
            continue
        try:
            try:
                value = _decode(line)
            except msgspec.DecodeError:
                value = with_half_pairs(line.encode())
            yield number, _cells(value), line
        except RecursionError:
            yield number, _TOO_DEEP, line
        except msgspec.DecodeError as error:
            if not line.isspace():
                yield number, _literal(line, f"the row is not valid JSON ({error})"), line


def json_document(text: Text) -> Iterator[Row]:
    """The elements of an array, or objects that span lines, through a window that slides over the file."""
    decode = json.JSONDecoder().raw_decode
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
    if not line.lstrip("{ u").startswith("'"):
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
