"""Rows from xlsx. A row's number stands for its line."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO

import fastexcel
import pyarrow as pa

from reviewcore.errors import BadInput
from streams.files import headers
from streams.files.expansion import Limits
from streams.files.opening import WORKBOOK_PART, ZIP, member
from streams.files.rows import Table

_BATCH_ROWS = 256
_CELL_BYTES = 32  # a sheet is loaded as a full rectangle, however few of its cells are filled
_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d{1,10})["']""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARED_USE = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v[^<>]*>\s*(\d{1,10})""")


def workbook(file: IO[bytes], chosen: Mapping[str, str], limits: Limits) -> Table:
    """Reads the sheet whose header looks most like that of reviews."""
    content = file.read(limits.most_held + 1)
    limits.check_held(len(content))
    if content.startswith(ZIP):
        _check_size(zipfile.ZipFile(io.BytesIO(content)), limits)
    try:
        book = fastexcel.read_excel(content)
        sheets = {name: _sheet(book, name) for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise BadInput(f"the workbook is cut off or damaged ({str(error).splitlines()[0]})") from None
    tops = [
        (headers.likeness(cells, at, chosen), name, at, cells)
        for name, sheet in sheets.items()
        for at, cells in enumerate(_lists(sheet.slice(0, headers.HEADER_WITHIN_ROWS)))
    ]
    if not tops:
        raise BadInput("the workbook is empty")
    _, name, at, header = max(tops, key=lambda top: top[0])
    if headers.numbered(chosen):
        skipped, names, notes = 0, headers.column_numbers(len(header)), []
    else:
        skipped, names, notes = at + 1, headers.column_names(header), headers.title_note(at)
    if sum(sheet.num_rows > 0 for sheet in sheets.values()) > 1:
        notes.append(f"only the sheet {name!r} is read")
    body = enumerate(_lists(sheets[name].slice(skipped)), skipped + 1)
    records = ((line, cells[: len(names)], cells) for line, cells in body)
    return Table("xlsx", headers.named(records, names), notes=notes)


def _check_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    """Works out what loading would take, from the XML, in which any number of cells may share one string."""
    if WORKBOOK_PART not in archive.namelist():
        raise BadInput("the zip holds another zip: unpack it and name one file")
    limits.check_held(sum(part.file_size for part in archive.infolist()))
    parts = {name: member(archive, name).read() for name in archive.namelist()}
    shared = b"".join(xml for name, xml in parts.items() if name.lower().endswith("sharedstrings.xml"))
    lengths = [len(string) for string in _SHARED_STRING.split(shared)[1:]]
    size = 0
    for xml in parts.values():
        size += sum(lengths[number] for number in map(int, _SHARED_USE.findall(xml)) if number < len(lengths))
        places = [found.groups() for found in _PLACE.finditer(xml)]
        width = max(map(_column_number, {letters for letters, _ in places}), default=0)
        size += _CELL_BYTES * max(width, 1) * max((int(row) for _, row in places), default=0)
    limits.check_held(size)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper()[:10]:
        number = 26 * number + letter - ord("A") + 1
    return number


def _sheet(book: fastexcel.ExcelReader, name: str) -> pa.RecordBatch:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=True)


def _lists(sheet: pa.RecordBatch) -> Iterator[tuple[str, ...]]:
    for start in range(0, sheet.num_rows, _BATCH_ROWS):
        columns = sheet.slice(start, _BATCH_ROWS).columns
        yield from zip(*([cell or "" for cell in column.to_pylist()] for column in columns), strict=True)
