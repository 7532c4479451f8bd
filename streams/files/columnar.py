"""Rows from Parquet and xlsx. A row's number stands for its line."""

import itertools
from collections.abc import Iterator, Mapping
from typing import IO

import fastexcel
import pyarrow as pa
import pyarrow.parquet as pq

from reviewcore.errors import BadInput
from streams.files import headers
from streams.files.rows import Row, Table

_BATCH_ROWS = 4096


def parquet(file: IO[bytes]) -> Table:
    return Table("Parquet", _parquet_rows(file))


def _parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    numbers = itertools.count(1)
    try:
        for batch in pq.ParquetFile(file).iter_batches(_BATCH_ROWS, use_threads=False):
            columns = [_values(column) for column in batch.columns]
            names = batch.schema.names
            for values in zip(*columns, strict=True):
                cells = dict(zip(names, values, strict=True))
                yield next(numbers), cells, cells
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInput(f"the Parquet file is cut off or damaged ({str(error).splitlines()[0]})") from None


def _values(column: pa.Array) -> list[object]:
    """Gives the values as JSON would hold them."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_decimal(kind):
        column = column.cast(pa.string())
    values: list[object] = column.to_pylist()
    if pa.types.is_floating(kind):  # pandas turns a column of integers with a gap into floats and NaN
        return [_exact(value) if isinstance(value, float) else None for value in values]
    return values


def _exact(number: float) -> float | None:
    if number != number:
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def workbook(file: IO[bytes], chosen: Mapping[str, str]) -> Table:
    """Reads the sheet whose header looks most like that of reviews."""
    try:
        book = fastexcel.read_excel(file.read())
        sheets = {name: _sheet(book, name) for name in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise BadInput(f"the workbook is cut off or damaged ({str(error).splitlines()[0]})") from None
    tops = [
        (name, at, cells)
        for name, sheet in sheets.items()
        for at, cells in enumerate(_lists(sheet.slice(0, headers.HEADER_WITHIN_ROWS)))
    ]
    if not tops:
        raise BadInput("the workbook is empty")
    name, at, header = max(tops, key=lambda top: headers.likeness(top[2], top[1], chosen))
    if headers.numbered(chosen):
        skipped, names, notes = 0, headers.column_numbers(len(header)), []
    else:
        skipped, names, notes = at + 1, headers.column_names(header), headers.title_note(at)
    if sum(sheet.num_rows > 0 for sheet in sheets.values()) > 1:
        notes.append(f"only the sheet {name!r} is read")
    body = enumerate(_lists(sheets[name].slice(skipped)), skipped + 1)
    records = ((line, cells[: len(names)], cells) for line, cells in body)
    return Table("xlsx", headers.named(records, names), notes=notes)


def _sheet(book: fastexcel.ExcelReader, name: str) -> pa.RecordBatch:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string", eager=True)


def _lists(sheet: pa.RecordBatch) -> Iterator[tuple[str, ...]]:
    for start in range(0, sheet.num_rows, _BATCH_ROWS):
        columns = sheet.slice(start, _BATCH_ROWS).columns
        yield from zip(*([cell or "" for cell in column.to_pylist()] for column in columns), strict=True)
