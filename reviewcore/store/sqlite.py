"""The store in one SQLite file, for the embedded mode."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from reviewcore.errors import Fenced
from reviewcore.store import Changes, Lease
from reviewcore.system.database import CHUNK_ROWS, Database, execute_rows, in_chunks

_SCHEMA = """
CREATE TABLE IF NOT EXISTS cells (key BLOB, field BLOB, value BLOB, PRIMARY KEY (key, field));
CREATE TABLE IF NOT EXISTS lease (epoch INTEGER, commits INTEGER);
CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY, entry BLOB);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, note BLOB)
"""
# One text for all the cells, since each row that Python fetches costs a turn of the GIL.
_READ = """SELECT group_concat(hex(value) || ',', '')
FROM ({rows}) LEFT JOIN cells ON key = column1 AND field = column2"""
_SET = "INSERT INTO cells {rows} ON CONFLICT (key, field) DO UPDATE SET value = excluded.value"
_DELETE = """DELETE FROM cells WHERE rowid IN
(SELECT cells.rowid FROM ({rows}) CROSS JOIN cells ON key = column1 AND field = column2)"""


class SqliteStore:
    def __init__(self, path: Path, durable: bool = True) -> None:
        self.database = Database(path, _SCHEMA, durable)
        self._added = threading.Event()

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        with self.database.reading() as connection:
            if len(keys) > CHUNK_ROWS:
                connection.execute("BEGIN")
            chunks = in_chunks(_READ, list(zip(keys, fields, strict=True)))
            text = "".join([connection.execute(*chunk).fetchone()[0] for chunk in chunks])
        return [bytes.fromhex(cell) or None for cell in text.split(",")[:-1]]

    def read_key(self, key: bytes) -> dict[bytes, bytes]:
        with self.database.reading() as connection:
            return dict(connection.execute("SELECT field, value FROM cells WHERE key = ?", (key,)))

    def cells(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        with self.database.reading() as connection:
            yield from connection.execute("SELECT key, field, value FROM cells")

    def has_lost_cells(self) -> bool:
        return False

    def claim(self) -> Lease:
        fresh = Lease.fresh()
        with self.database.writing() as connection:
            last = _lease(connection)
            lease = Lease(fresh.epoch, max(fresh.commits, last.commits if last else 0))
            connection.execute("DELETE FROM lease")
            connection.execute("INSERT INTO lease VALUES (?, ?)", (lease.epoch, lease.commits))
        return lease

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        cells = dict(zip(zip(changes.keys, changes.fields, strict=True), changes.values, strict=True))
        with self.database.writing() as connection:
            if _lease(connection) != lease:
                raise Fenced("another learner has taken the store over")
            connection.execute("UPDATE lease SET commits = commits + 1")
            execute_rows(connection, _SET, [(*cell, value) for cell, value in cells.items() if value])
            execute_rows(connection, _DELETE, [cell for cell, value in cells.items() if not value])
            if changes.outbox:
                connection.execute("INSERT INTO outbox VALUES (?, ?)", (lease.commits + 1, changes.outbox))
        if changes.outbox:
            self._added.set()
        return Lease(lease.epoch, lease.commits + 1)

    def outbox(self, after: int, most: int) -> list[tuple[int, bytes]]:
        with self.database.reading() as connection:
            query = "SELECT number, entry FROM outbox WHERE number > ? ORDER BY number LIMIT ?"
            return connection.execute(query, (after, most)).fetchall()

    def wait_for_outbox(self, seconds: float) -> None:
        self._added.wait(seconds)
        self._added.clear()

    def trim_outbox(self, through: int) -> None:
        with self.database.writing() as connection:
            connection.execute("DELETE FROM outbox WHERE number <= ?", (through,))

    def outbox_length(self) -> int:
        with self.database.reading() as connection:
            return int(connection.execute("SELECT count(*) FROM outbox").fetchone()[0])

    def set_note(self, name: str, note: bytes) -> None:
        with self.database.writing() as connection:
            if note:
                connection.execute("REPLACE INTO notes VALUES (?, ?)", (name, note))
            else:
                connection.execute("DELETE FROM notes WHERE name = ?", (name,))

    def notes(self) -> dict[str, bytes]:
        with self.database.reading() as connection:
            return dict(connection.execute("SELECT name, note FROM notes"))

    def clear(self) -> None:
        with self.database.writing() as connection:
            for table in ("cells", "lease", "outbox", "notes"):
                connection.execute(f"DELETE FROM {table}")

    def close(self) -> None:
        self.database.close()


def _lease(connection: sqlite3.Connection) -> Lease | None:
    row = connection.execute("SELECT epoch, commits FROM lease").fetchone()
    return Lease(*row) if row else None
