"""Rows from CSV, TSV and their kin. A stray quote costs one row, not all those up to the next quote."""

import csv
import itertools
from collections import deque
from collections.abc import Iterator, Mapping

from reviewcore.errors import BadInput
from streams.files import headers
from streams.files.headers import Record
from streams.files.layouts import Layout
from streams.files.rows import MAX_ROW_CHARS, TOO_LONG, Table, Text

_FORMATS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars"}
_SPARE_REREAD_LINES = 200_000


def delimited(text: Text, layout: Layout | None, chosen: Mapping[str, str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS + 1))
    lines = text.lines()
    top = list(itertools.islice(lines, headers.HEADER_WITHIN_ROWS))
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
    body = itertools.chain(top[skipped:], lines)
    if layout and not layout.quoted:
        records = _split(body, skipped + 1, delimiter)
    else:
        padded = skipped > 0 and f"{delimiter} " in top[at]
        records = _quoted(body, skipped + 1, delimiter, len(names), padded)
    notes = headers.title_note(max(skipped - 1, 0))
    return Table(_FORMATS.get(delimiter, "text"), headers.named(records, names), layout, notes)


def _cells(line: str, delimiter: str) -> list[str]:
    if len(delimiter) > 1:
        return line.split(delimiter)
    return next(csv.reader([line[:100_000].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def _split(lines: Iterator[str], first: int, delimiter: str) -> Iterator[Record]:
    for number, line in enumerate(lines, first):
        yield number, TOO_LONG if len(line) > MAX_ROW_CHARS else line.rstrip("\r\n").split(delimiter), line


def _quoted(lines: Iterator[str], number: int, delimiter: str, width: int, padded: bool) -> Iterator[Record]:
    taken: list[str] = []  # the lines of the row in hand
    again: deque[str] = deque()
    reread = 0

    def feed() -> Iterator[str]:
        size = 0
        while (line := again.popleft() if again else next(lines, None)) is not None:
            size = size + len(line) if taken else len(line)
            taken.append(line)
            if size > MAX_ROW_CHARS:
                raise csv.Error
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=padded):
                if len(taken) == 1:
                    yield number, cells, taken.pop()
                    number += 1
                    continue
                if not headers.fits(cells, width) and len(_cells(taken[1], delimiter)) == width:
                    raise csv.Error  # its second line is a row of its own
                # The same text, whichever line ending the file was saved with.
                yield number, [cell.replace("\r\n", "\n") for cell in cells], "".join(taken)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, _despite_quotes(taken[0], delimiter, width), taken[0]
            again.extendleft(reversed(taken[1:]))
            number, reread = number + 1, reread + len(taken) - 1
            taken.clear()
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
