"""The log in one SQLite file, for the embedded mode. Each topic has one partition."""

import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from reviewcore.log import TOPICS, Ends, Fingerprint, Message, Place, Span, Topic
from reviewcore.system.database import Database, execute_rows

READ_BYTES = 4 * 1024 * 1024

_SCHEMA = "CREATE TABLE IF NOT EXISTS topics (name TEXT PRIMARY KEY, id TEXT, start INTEGER, end INTEGER)"


class SqliteLog:
    def __init__(self, path: Path) -> None:
        schema = _SCHEMA + "".join(
            f"; CREATE TABLE IF NOT EXISTS {topic} (offset INTEGER PRIMARY KEY, time REAL, value BLOB)"
            f"; INSERT OR IGNORE INTO topics VALUES ('{topic}', '{uuid.uuid4()}', 0, 0)"
            for topic in TOPICS
        )
        self.database = Database(path, schema, durable=True)
        self._appended = {topic: threading.Event() for topic in TOPICS}
        with self.database.reading() as connection:
            self._identities: dict[str, str] = dict(connection.execute("SELECT name, id FROM topics"))

    def partitions(self, topic: Topic) -> int:
        return 1

    def identity(self, topic: Topic) -> str:
        return self._identities[topic]

    def generation(self, topic: Topic) -> int:
        return 0

    def locate(
        self, topic: Topic, partition: int, offset: int, last: Fingerprint | None
    ) -> tuple[int, Fingerprint | None]:
        """Nothing expires here, and the tail is lost only if an older copy of the file is put back."""
        (span,) = self.spans(topic)
        if last is not None:
            query = f"SELECT min(offset) FROM {topic} WHERE offset <= ? AND time > ?"
            with self.database.reading() as connection:
                (new,) = connection.execute(query, (last.offset, last.latest)).fetchone()
            if new is not None:
                return new, None
        return (offset, last) if offset <= span.end else (span.end, None)

    def rewritten(self, topic: Topic, read: Mapping[int, Fingerprint]) -> list[int]:
        return list(read)

    def append(self, topic: Topic, messages: Sequence[tuple[int, bytes]]) -> Ends:
        if not messages:
            return Ends([])
        with self.database.writing() as connection:
            (end,) = connection.execute("SELECT end FROM topics WHERE name = ?", (topic,)).fetchone()
            now = time.time()
            rows = [(offset, now, value) for offset, (_, value) in enumerate(messages, end)]
            execute_rows(connection, f"INSERT INTO {topic} {{rows}}", rows)
            connection.execute("UPDATE topics SET end = ? WHERE name = ?", (end + len(rows), topic))
        self._appended[topic].set()
        return Ends([Place(0, offset, now) for offset, _, _ in rows])

    def spans(self, topic: Topic) -> list[Span]:
        with self.database.reading() as connection:
            query = "SELECT start, end FROM topics WHERE name = ?"
            return [Span(*connection.execute(query, (topic,)).fetchone())]

    def read(self, topic: Topic, partition: int, offset: int, most: int) -> list[Message]:
        query = f"SELECT offset, time, value FROM {topic} WHERE offset >= ? ORDER BY offset LIMIT ?"
        messages: list[Message] = []
        size = 0
        with (
            self.database.reading() as connection,
            closing(connection.execute(query, (offset, most))) as rows,
        ):
            for row in rows:
                messages.append(Message(*row))
                size += len(row[2])
                if size >= READ_BYTES:
                    break
        return messages

    def wait(self, topic: Topic, seconds: float) -> None:
        """Returns early if this process has appended to the topic since the last wait."""
        self._appended[topic].wait(seconds)
        self._appended[topic].clear()

    def trim(self, topic: Topic, before: int) -> None:
        with self.database.writing() as connection:
            if connection.execute(f"DELETE FROM {topic} WHERE offset < ?", (before,)).rowcount:
                connection.execute("UPDATE topics SET start = min(?, end) WHERE name = ?", (before, topic))

    def close(self) -> None:
        self.database.close()
