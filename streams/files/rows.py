"""What every format is reduced to: numbered rows of named cells."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from reviewcore.errors import BadInput
from streams.files.layouts import Layout

MAX_ROW_CHARS = 4_000_000
TOO_LONG = f"the row is longer than {MAX_ROW_CHARS:,} characters"
_ENDLESS_LINE_CHARS = 25 * MAX_ROW_CHARS

Cells = dict[str, Any]
# The line on which it starts, its cells or else why it has none, and the row as the file has it.
Row = tuple[int, Cells | str, object]


@dataclass
class Table:
    format: str
    rows: Iterator[Row]
    layout: Layout | None = None  # where the first bytes already tell it
    notes: list[str] = field(default_factory=list)


class Text:
    """A file's characters, by line or by chunk. Bytes outside the encoding refuse the whole file."""

    def __init__(self, file: IO[bytes], encoding: str) -> None:
        self._encoding = encoding
        self._stream = io.TextIOWrapper(file, encoding, newline="")
        self._lines_read = 0

    def lines(self) -> Iterator[str]:
        """Lines with their endings. One that is too long comes cut to MAX_ROW_CHARS + 1."""
        readline = self._stream.readline
        try:
            while line := readline(MAX_ROW_CHARS + 1):
                if len(line) > MAX_ROW_CHARS:
                    self._skip_rest(line)
                else:
                    line = line.removeprefix("\ufeff")  # files that were joined have one each
                self._lines_read += 1
                yield line
        except UnicodeError as error:
            raise self._refusal(error) from None

    def chunk(self, size: int) -> str:
        try:
            text = self._stream.read(size)
        except UnicodeError as error:
            raise self._refusal(error) from None
        self._lines_read += text.count("\n")
        return text

    def _skip_rest(self, part: str) -> None:
        for _ in range(_ENDLESS_LINE_CHARS // MAX_ROW_CHARS):
            if not part or part[-1] in "\r\n":
                return
            part = self._stream.readline(MAX_ROW_CHARS)
        raise BadInput(f"line {self._lines_read + 1} does not end: {TOO_LONG}")

    def _refusal(self, error: UnicodeError) -> BadInput:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = self._lines_read + before.count(b"\n") + 1
        return BadInput(
            f"the text is not {self._encoding.upper()} near line {line:,}: name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        )
