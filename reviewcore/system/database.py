"""A SQLite file that several threads use, and from which deleted bytes really leave."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from reviewcore.errors import Unavailable, check_format

FORMAT = 1
BUSY_SECONDS = 5
# Python gives up the GIL several times for each statement and row, so a statement carries many rows.
CHUNK_ROWS = 256


class Database:
    def __init__(self, path: Path, schema: str, durable: bool) -> None:
        self._path = path
        self._durable = durable
        self._idle: list[sqlite3.Connection] = []
        self._writing = threading.Lock()  # SQLite's own lock is waited for by sleeping
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.reading() as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            check_format(str(path), found, FORMAT)
            if not found:
                connection.executescript(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
                    f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {FORMAT}; COMMIT"
                )

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection for this thread alone. A transaction that is left open is rolled back."""
        try:
            connection = self._borrow()
            try:
                yield connection
            finally:
                if connection.in_transaction:
                    connection.rollback()
                self._idle.append(connection)
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"cannot use {self._path}: {error}") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._writing, self.reading() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def scrub(self) -> None:
        """Gives free pages back and empties the write-ahead log, which still holds what was deleted."""
        with self._writing, self.reading() as connection:
            connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _borrow(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            connection = sqlite3.connect(
                self._path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.executescript(
                f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}; PRAGMA secure_delete = ON;"
                "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 8192; PRAGMA temp_store = MEMORY"
            )
            return connection


def in_chunks(statement: str, rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, list[object]]]:
    """Statements, with their parameters, that put all the rows in the place of `{rows}`."""
    for start in range(0, len(rows), CHUNK_ROWS):
        chunk = rows[start : start + CHUNK_ROWS]
        row = f"({','.join('?' * len(chunk[0]))})"
        yield statement.format(rows=f"VALUES {','.join([row] * len(chunk))}"), [*chain.from_iterable(chunk)]


def execute_rows(connection: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    for chunk, parameters in in_chunks(statement, rows):
        connection.execute(chunk, parameters)
