"""Reads a run of well-formed CSV rows at once. The row-by-row reader takes over wherever one is not."""

import csv
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streams.files import headers
from streams.files.rows import BYTE_ORDER_MARK, MAX_ROW_CHARS, Block, Row, Text

_NEWLINE, _QUOTE = b'\n"'
_NEVER = 0xFF  # no UTF-8 has this byte
BLOCK_CHARS, _LEAST_BLOCK_CHARS = 2**21, 2**14  # each call of Polars costs a millisecond


class DelimitedBlocks:
    def __init__(self, text: Text, delimiter: str, columns: Sequence[str], is_quoted: bool) -> None:
        self._text, self._delimiter, self._columns, self._is_quoted = text, delimiter, columns, is_quoted
        self._size, self._is_at_fault = BLOCK_CHARS, False

    def next_block(self, wanted: list[str], _known: Collection[str]) -> Block | None:
        if self._is_at_fault:
            self._is_at_fault = False
            return None
        data = self._text.whole_lines(self._size)
        ends, last_lines = _well_formed(data, self._delimiter, len(self._columns), self._is_quoted)
        starts, first_lines = np.append(0, ends), self._text.lines_read + 1 + np.append(0, last_lines)
        taken = int(starts[-1])
        self._text.lines_read = int(first_lines[-1]) - 1
        self._text.give_back(data[taken:])
        self._is_at_fault = 0 < taken < len(data)
        # What follows a fault is scanned again, so where faults are many the blocks are small.
        self._size = min(max(2 * taken, _LEAST_BLOCK_CHARS), BLOCK_CHARS)

        def rows_at(place: int) -> Iterator[Row]:
            record = data[starts[place] : ends[place]].decode()
            quote = '"' if self._is_quoted else None
            cells = next(csv.reader([record], delimiter=self._delimiter, quotechar=quote))
            return headers.named([(int(first_lines[place]), cells, record)], self._columns)

        return Block(self._parsed(data[:taken], wanted), rows_at) if taken else None

    def _parsed(self, data: bytes, wanted: list[str]) -> dict[str, list[str]]:
        import polars as pl

        # With a header in front, Polars cannot take the first bytes for those of an archive.
        numbers = {column: str(place) for place, column in enumerate(self._columns)}
        header = self._delimiter.join(map(str, range(len(self._columns)))) + "\n"
        frame = pl.read_csv(
            header.encode() + data,
            separator=self._delimiter,
            quote_char='"' if self._is_quoted else None,
            columns=[numbers[column] for column in wanted],
            infer_schema=False,
        ).fill_null("")
        return {column: frame[numbers[column]].to_list() for column in wanted}


def _well_formed(
    data: bytes, delimiter: str, width: int, is_quoted: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each row ends, in bytes and in lines, up to the first that has a stray quote or another width."""
    chars, separator, quote = np.frombuffer(data, np.uint8), ord(delimiter), _QUOTE if is_quoted else _NEVER
    places = np.flatnonzero((chars == _NEWLINE) | (chars == separator) | (chars == quote))
    marks = chars[places]
    is_quote, is_newline = marks == quote, marks == _NEWLINE
    is_inside = np.logical_xor.accumulate(is_quote)
    # An opening quote must come after a mark, and a closing one before. The last byte is a newline.
    quotes = places[is_quote]
    outer = chars[np.where(is_inside[is_quote], quotes - 1, quotes + 1)]
    strays = quotes[(outer != _NEWLINE) & (outer != separator) & (outer != quote)]
    is_end = is_newline & ~is_inside
    ends, lines = places[is_end] + 1, np.cumsum(is_newline)[is_end]
    widths = np.diff(np.cumsum(~is_quote & ~is_inside)[is_end], prepend=0)
    misfits = ends[(widths != width) | (np.diff(ends, prepend=0) > MAX_ROW_CHARS)] - 1
    others = [data.find(b"\r"), -1 if data.isascii() else data.find(BYTE_ORDER_MARK.encode())]
    fault = min([*strays[:1], *misfits[:1], *(place for place in others if place >= 0), len(data)])
    return ends[ends <= fault], lines[ends <= fault]
