"""Rows from CSV, TSV and their kin. A stray quote costs one row, not all those up to the next quote."""

import csv
import itertools
from collections.abc import Iterator, Mapping

from reviewcore.errors import BadInput
from streams.files import headers
from streams.files.delimited_blocks import DelimitedBlocks
from streams.files.headers import Record
from streams.files.layouts import Layout
from streams.files.rows import MAX_ROW_CHARS, TOO_LONG, Table, Text

_FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_HEADER_CHARS = 100_000
_SPARE_REREAD_LINES = 200_000


def delimited(text: Text, layout: Layout | None, chosen: Mapping[str, str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS + 1))
    top = list(itertools.islice(text.lines(), headers.HEADER_WITHIN_ROWS))
    delimiters = [layout.delimiter] if layout else list(_FORMATS)
    at, delimiter = max(
        itertools.product(range(len(top)), delimiters),
        key=lambda place: headers.likeness(_cells(top[place[0]], place[1]), place[0], chosen),
    )
    header = _cells(top[at], delimiter)
    if headers.numbered(chosen):
        skipped, names = 0, headers.column_numbers(len(header))
    elif layout and layout.header:
        skipped, names = 0, list(layout.header)
    else:
        skipped, names = at + 1, headers.column_names(header)
    text.unread(top[skipped:])
    is_quoted, is_padded = not layout or layout.quoted, skipped > 0 and f"{delimiter} " in top[at]
    records = _quoted(text, delimiter, len(names), is_padded) if is_quoted else _split(text, delimiter)
    notes = headers.title_note(max(skipped - 1, 0))
    table = Table(_FORMATS.get(delimiter, "text"), headers.named(records, names), layout, notes)
    if delimiter in _FORMATS and len(names) > 1 and not is_padded:
        table.next_block = DelimitedBlocks(text, delimiter, names, is_quoted).next_block
    return table


def _cells(line: str, delimiter: str) -> list[str]:
    if len(delimiter) > 1:
        return line[:_HEADER_CHARS].split(delimiter)
    return next(
        csv.reader([line[:_HEADER_CHARS].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), []
    )


def _split(text: Text, delimiter: str) -> Iterator[Record]:
    for line in text.lines():
        cells = TOO_LONG if len(line) > MAX_ROW_CHARS else line.rstrip("\r\n").split(delimiter)
        yield text.lines_read, cells, line


def _quoted(text: Text, delimiter: str, width: int, padded: bool) -> Iterator[Record]:
    taken: list[str] = []  # the lines of the row in hand
    reread = 0

    def feed() -> Iterator[str]:
        size = 0
        for line in text.lines():
            size = size + len(line) if taken else len(line)
            taken.append(line)
            if size > MAX_ROW_CHARS:
                raise csv.Error
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=padded):
                if len(taken) == 1:
                    yield text.lines_read, cells, taken.pop()
                    continue
                if not headers.fits(cells, width) and len(_cells(taken[1], delimiter)) == width:
                    raise csv.Error  # its second line is a row of its own
                # The same text, whichever line ending the file was saved with.
                cells = [cell.replace("\r\n", "\n") for cell in cells]
                yield text.lines_read + 1 - len(taken), cells, "".join(taken)
                taken.clear()
            return
        except csv.Error:
            first, *others = taken
            taken.clear()
            text.unread(others)
            number, reread = text.lines_read, reread + len(others)
            yield number, _despite_quotes(first, delimiter, width), first
            if reread > _SPARE_REREAD_LINES + 4 * number:
                raise BadInput(
                    f"quote marks do not pair up, in row after row up to line {number:,}"
                ) from None


def _despite_quotes(line: str, delimiter: str, width: int) -> list[str] | str:
    if len(line) > MAX_ROW_CHARS:
        return TOO_LONG
    cells = line.rstrip("\r\n").split(delimiter)
    if delimiter == "\t" and len(cells) == width:  # many programs write TSV without quoting
        return cells
    return "the row has a quote mark that is not closed or not doubled"
