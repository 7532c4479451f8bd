"""What every format is reduced to: numbered rows of named cells, or blocks of them in columns."""

import io
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np

from reviewcore.errors import BadInput
from streams.files.cells import Cells
from streams.files.layouts import Layout
from streams.files.options import NeedsOptions

MAX_ROW_CHARS = 4_000_000
TOO_LONG = f"the row is longer than {MAX_ROW_CHARS:,} characters"
BYTE_ORDER_MARK = "\ufeff"
_ENDLESS_LINE_CHARS = 25 * MAX_ROW_CHARS

# The line on which it starts, its cells or else why it has none, and the row as the file has it.
Row = tuple[int, Cells | str, object]


class Block(NamedTuple):
    """Consecutive rows."""

    columns: dict[str, list[Any]]
    rows_at: Callable[[int], Iterable[Row]]  # the row at a place, unless it is empty
    unparsed: Collection[int] = ()  # places whose cells are only a filler


@dataclass
class Table:
    format: str
    rows: Iterator[Row]
    layout: Layout | None = None  # where the first bytes already tell it
    notes: list[str] = field(default_factory=list)
    # Goes on from wherever `rows` has come to, given the columns that are wanted and all that are known.
    # It gives None where the next rows are not plain.
    next_block: Callable[[list[str], Collection[str]], Block | None] | None = None


class Text:
    """A file's characters, by line or by chunk. Bytes outside the encoding refuse the whole file."""

    def __init__(self, file: IO[bytes], encoding: str) -> None:
        self._encoding = encoding
        self._stream = io.TextIOWrapper(file, encoding, newline="")
        self._unread: deque[str] = deque()
        self._ahead: IO[str] = io.StringIO()  # what a block left; it comes after the unread lines
        self.lines_read = 0

    def lines(self) -> Iterator[str]:
        """Lines with their endings. One that is too long comes cut short, but is still too long."""
        while (
            line := self._unread.popleft() if self._unread else self._ahead.readline() or self._rest_of_line()
        ):
            self.lines_read += 1
            yield line.removeprefix(BYTE_ORDER_MARK)  # files that were joined have one each

    def unread(self, lines: list[str]) -> None:
        self._unread.extendleft(reversed(lines))
        self.lines_read -= len(lines)

    def whole_lines(self, size: int) -> bytes:
        """About `size` characters in UTF-8, with LF for CRLF and at the end. The caller counts the lines."""
        text = "".join(self._unread) + self._ahead.read()
        self._unread.clear()
        if len(text) < size:
            text = "".join([text, self._read(size), self._rest_of_line()])
        data = (text + "\n" if text and not text.endswith("\n") else text).encode()
        if b"\r" not in data:
            return data
        chars = np.frombuffer(data, np.uint8)
        if (chars[np.flatnonzero(chars == ord("\r")) + 1] == ord("\n")).all():
            return data.replace(b"\r", b"")  # several times quicker than a search for two bytes
        return data.replace(b"\r\n", b"\n")

    def give_back(self, data: bytes) -> None:
        """The end of what `whole_lines` gave."""
        self._ahead = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")

    def chunk(self, size: int) -> str:
        text = self._read(size)
        self.lines_read += text.count("\n")
        return text

    def _read(self, size: int) -> str:
        try:
            return self._stream.read(size)
        except UnicodeError as error:
            raise self._refusal(error) from None

    def _rest_of_line(self) -> str:
        limit = MAX_ROW_CHARS + 2  # with room for a byte-order mark
        try:
            line = part = self._stream.readline(limit)
            if len(line) < limit:
                return line
            for _ in range(_ENDLESS_LINE_CHARS // MAX_ROW_CHARS):
                if not part or part.endswith(("\r", "\n")):
                    return line.rstrip("\r\n") + "\n"
                part = self._stream.readline(limit)
        except UnicodeError as error:
            raise self._refusal(error) from None
        raise BadInput(f"line {self.lines_read + 1} does not end: {TOO_LONG}")

    def _refusal(self, error: UnicodeError) -> BadInput:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = self.lines_read + before.count(b"\n") + 1
        return NeedsOptions(
            f"the text is not {self._encoding.upper()} near line {line:,}: name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16",
            encoding="latin-1" if self._encoding == "cp1252" else "cp1252",
        )
