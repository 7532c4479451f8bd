"""Tells a file's format from its first bytes, whatever it is called, and opens it as a table."""

import re
from collections.abc import Iterator
from typing import IO

from reviewcore.errors import BadInput
from streams.files import layouts
from streams.files.cells import Cells
from streams.files.delimited import delimited
from streams.files.expansion import Limits
from streams.files.json_rows import ARRAY_START, json_document, json_lines
from streams.files.opening import PARQUET, ZIP, head
from streams.files.options import NeedsOptions, ReadOptions
from streams.files.rows import MAX_ROW_CHARS, TOO_LONG, Row, Table, Text

_HEAD_BYTES = 65_536
_WORKBOOKS = (ZIP, b"\xd0\xcf\x11\xe0")
_OBJECT_BELOW_BAD_LINES = re.compile(r'(?:.*\n){1,5}\{"\w+":')
_SNAP_FIELD = re.compile(r"((?:product|review)/\w+): ?(.*)")


def open_table(file: IO[bytes], options: ReadOptions, limits: Limits) -> Table:
    start = head(file, _HEAD_BYTES)
    if start.startswith(PARQUET):
        from streams.files.parquet import parquet  # Arrow is slow to import

        return parquet(file, limits)
    if start.startswith(_WORKBOOKS):
        from streams.files.workbook import workbook

        return workbook(file, options.named_columns, limits)
    try:
        top = start.decode(options.encoding or "utf-8", "replace").lstrip("\ufeff \t\r\n")
    except LookupError:
        raise BadInput(f"--encoding {options.encoding} is not known: try cp1252 or utf-16") from None
    if not top and len(start) < _HEAD_BYTES:
        raise BadInput("the file is empty")
    if "\0" in top[:16] or start[257:262] == b"ustar" or start.startswith((b"BZh9", b"\x28\xb5\x2f\xfd")):
        raise NeedsOptions(
            "this is not UTF-8 text, gzip, zip, Parquet or xlsx: unpack it, or name its encoding, "
            "as in --encoding utf-16",
            encoding="utf-16",
        )
    first_line = re.split(r"[\r\n]", top, maxsplit=1)[0].rstrip()
    layout = layouts.by_first_line(first_line)
    text = Text(file, options.encoding or (layout or layouts.UNKNOWN).encoding)
    if layout is layouts.SNAP:
        return Table("blocks", _snap_rows(text), layout)
    object_a_line = first_line.endswith("}") and "\n{" in top
    if (ARRAY_START.match(top) and not object_a_line) or first_line == "{":
        return Table("JSON", json_document(text))
    if top.startswith("{") or _OBJECT_BELOW_BAD_LINES.match(top):
        return json_lines(text)
    return delimited(text, layout, options.named_columns)


def _snap_rows(text: Text) -> Iterator[Row]:
    """SNAP's `name: value` lines. A product line starts a review, and a line without a name continues one."""
    cells: Cells = {}
    lines: list[str] = []
    first, size, name = 1, 0, ""
    for number, line in enumerate(text.lines(), 1):
        line = _resaved(line)
        field = _SNAP_FIELD.match(line.rstrip())
        if field and field[1] in cells:
            yield first, cells if size <= MAX_ROW_CHARS else TOO_LONG, "".join(lines)
            cells, lines, first, size = {}, [], number, 0
        size += len(line)
        if size > MAX_ROW_CHARS:
            continue
        lines.append(line)
        if field:
            name = field[1]
            cells[name] = field[2]
        elif name in cells and line.strip():
            cells[name] += "\n" + line.rstrip()
    yield first, cells if size <= MAX_ROW_CHARS else TOO_LONG, "".join(lines)


def _resaved(line: str) -> str:
    """SNAP publishes Latin-1, but an excerpt that an editor saved is UTF-8."""
    try:
        return line.encode("latin-1").decode("utf-8-sig")
    except UnicodeError:
        return line
