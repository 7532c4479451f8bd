"""Rows from Parquet. A row's number stands for its line."""

import itertools
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reviewcore.errors import BadInput
from streams.files.expansion import Limits
from streams.files.rows import MAX_ROW_CHARS, TOO_LONG, Row, Table

_BATCH_ROWS, _BATCH_BYTES = 4096, 2**25
_VALUE_BYTES = 8  # what even an empty or repeated value takes
_USUAL_COMPRESSION, _PAGE_BYTES = 50, 2**20


def parquet(file: IO[bytes], limits: Limits) -> Table:
    return Table("Parquet", _rows(file, limits))


def _rows(file: IO[bytes], limits: Limits) -> Iterator[Row]:
    numbers, expanded = itertools.count(1), 0
    try:
        for batch in _batches(file, limits):
            arrays = [_decoded(column) for column in batch.columns]
            size = sum(array.nbytes for array in arrays)
            limits.check_streamed(expanded := expanded + size)
            if len(batch) == 1 and size > MAX_ROW_CHARS:
                yield next(numbers), TOO_LONG, ""
                continue
            for values in zip(*map(_values, arrays), strict=True):
                cells = dict(zip(batch.schema.names, values, strict=True))
                yield next(numbers), cells, cells
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise BadInput(f"the Parquet file is cut off or damaged ({str(error).splitlines()[0]})") from None


def _batches(file: IO[bytes], limits: Limits) -> Iterator[pa.RecordBatch]:
    """Each is of a size that fits in memory, even if every row repeats the longest value."""
    reader = pq.ParquetFile(file)
    groups = [reader.metadata.row_group(number) for number in range(reader.num_row_groups)]
    chunks = [[group.column(number) for number in range(group.num_columns)] for group in groups]
    limits.check_streamed(sum(_VALUE_BYTES * chunk.num_values for each in chunks for chunk in each))
    for number, (group, columns) in enumerate(zip(groups, chunks, strict=True)):
        if not group.num_rows:
            continue
        limits.check_held(sum(chunk.total_uncompressed_size for chunk in columns))
        row_bytes = 0.0
        for chunk in columns:
            longest = _VALUE_BYTES + _longest_value(file, reader, number, chunk)
            # All the values of a column of lists may be in one row.
            limits.check_streamed(longest * (chunk.num_values - group.num_rows))
            row_bytes += (longest * chunk.num_values + chunk.total_uncompressed_size) / group.num_rows
        size = min(max(int(_BATCH_BYTES / max(row_bytes, 1)), 1), _BATCH_ROWS)
        yield from reader.iter_batches(1 if row_bytes > MAX_ROW_CHARS else size, [number], use_threads=False)


def _longest_value(file: IO[bytes], reader: pq.ParquetFile, group: int, chunk: pq.ColumnChunkMetaData) -> int:
    """A bound for those that are stored once and may come in every row."""
    path, whole = chunk.path_in_schema, int(chunk.total_uncompressed_size)
    if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
        return max(int(column.length) for column in reader.schema if column.path == path)
    if chunk.physical_type != "BYTE_ARRAY":
        return 0
    if any(encoding.startswith("DELTA") for encoding in chunk.encodings):  # a value may repeat the last
        return whole if whole > _USUAL_COMPRESSION * chunk.total_compressed_size else min(whole, _PAGE_BYTES)
    if not chunk.has_dictionary_page:
        return 0
    undecoded = pq.ParquetFile(file, metadata=reader.metadata, read_dictionary=[path])
    first_row = next(undecoded.iter_batches(1, [group], [path], use_threads=False))
    return max(map(_longest_in, first_row.columns), default=whole)


def _longest_in(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return int(pc.max(pc.binary_length(array.dictionary)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return max(map(_longest_in, array.flatten()), default=0)
    return _longest_in(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _values(column: pa.Array) -> list[object]:
    """Gives the values as JSON would hold them."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_decimal(kind):
        column = column.cast(pa.string())
    values: list[object] = column.to_pylist()
    if pa.types.is_floating(kind):
        return [None if value != value else value for value in values]
    return values
