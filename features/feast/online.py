"""Feast's online store: its SQLite file when embedded, and otherwise its hashes in Redis."""

import time
from collections.abc import Sequence
from itertools import chain
from typing import Protocol

import mmh3
import numpy as np

from features.feast import layout
from features.feast.layout import SIDES, Row
from features.feast.repo import ONLINE_DB
from reviewcore.contract.answers import Side
from reviewcore.formats.facts import Records, take
from reviewcore.formats.profiles import features_of
from reviewcore.settings import Settings
from reviewcore.store.redis_client import RedisClient, Script
from reviewcore.system.database import Database, execute_rows

# Redis serves nobody else while a script runs.
SCRIPT_ROWS = 500

_PUT = Script("""
local stamp_field, stamp, a, b, c, d, e = unpack(ARGV, 1, 7)
for i = 8, #ARGV, 6 do
    redis.call('HSET', ARGV[i], stamp_field, stamp,
        a, ARGV[i + 1], b, ARGV[i + 2], c, ARGV[i + 3], d, ARGV[i + 4], e, ARGV[i + 5])
end
""")

# An entity's hash may also hold feature views of the user's own.
_DELETE = Script("for i = 7, #ARGV do redis.call('HDEL', ARGV[i], unpack(ARGV, 1, 6)) end")
_DELETE_NULL = Script("""
for i = 7, #ARGV do
    if redis.call('HGET', ARGV[i], ARGV[2]) == '' then redis.call('HDEL', ARGV[i], unpack(ARGV, 1, 6)) end
end
""")


class OnlineStore(Protocol):
    def put(self, side: Side, ids: Sequence[str], rows: Sequence[Row]) -> None:
        """Compares no timestamps: there is one writer, and it writes in order."""

    def get(self, side: Side, id_: str) -> Row | None: ...

    def forget_users(self, ids: Sequence[str]) -> None:
        """Deletes their rows if those are null, and any copy of what was deleted that a client can reach."""

    def clear(self) -> None: ...

    def close(self) -> None: ...


def open_online(settings: Settings) -> OnlineStore:
    if settings.redis is None:
        return _Sqlite(settings)
    return _Redis(settings.redis.get_secret_value(), settings.name)


def publish(online: OnlineStore, side: Side, ids: Sequence[str], profiles: Records, aspects: int) -> None:
    """The last profile of a repeated id counts."""
    places = dict(zip(ids, range(len(ids)), strict=True))
    if len(places) < len(ids):
        ids, profiles = list(places), take(profiles, np.fromiter(places.values(), np.int64))
    if ids:
        online.put(side, ids, layout.encode(features_of(profiles, aspects)))


def _stamp() -> int:
    """Later than every row of the offline store, so that `feast materialize` leaves this one alone."""
    return int(time.time()) + 1


class _Redis:
    def __init__(self, url: str, project: str) -> None:
        self._redis = RedisClient(url)
        self._project = project.encode()
        self._fields = {
            side: [
                mmh3.hash(f"{layout.view_name(side)}:{name}", signed=False).to_bytes(4, "little")
                for name in layout.feature_names(side)
            ]
            for side in SIDES
        }

    def put(self, side: Side, ids: Sequence[str], rows: Sequence[Row]) -> None:
        shared = [layout.stamp_field(side), layout.timestamp(_stamp()), *self._fields[side]]
        keyed = [(key, *row) for key, row in zip(self._keys(side, ids), rows, strict=True)]
        for start in range(0, len(keyed), SCRIPT_ROWS):
            self._redis.run(_PUT, *shared, *chain.from_iterable(keyed[start : start + SCRIPT_ROWS]))

    def get(self, side: Side, id_: str) -> Row | None:
        row = self._redis.call("HMGET", *self._keys(side, [id_]), *self._fields[side])
        return tuple(row) if layout.has_reviews(row) else None

    def forget_users(self, ids: Sequence[str]) -> None:
        for start in range(0, len(ids), SCRIPT_ROWS):
            self._delete(_DELETE_NULL, "user", self._keys("user", ids[start : start + SCRIPT_ROWS]))

    def clear(self) -> None:
        for side in SIDES:
            cursor = None
            while cursor != b"0":
                pattern = layout.key_prefix(side) + b"*" + self._project
                cursor, keys = self._redis.call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 2000)
                # Another project's name may end with ours, so the id's length decides.
                self._delete(
                    _DELETE, side, [key for key in keys if layout.key_suffix(side, key) == self._project]
                )

    def close(self) -> None:
        self._redis.close()

    def _delete(self, script: Script, side: Side, keys: Sequence[bytes]) -> None:
        self._redis.run(script, layout.stamp_field(side), *self._fields[side], *keys)

    def _keys(self, side: Side, ids: Sequence[str]) -> list[bytes]:
        return layout.entity_keys(side, ids, self._project)


class _Sqlite:
    def __init__(self, settings: Settings) -> None:
        self._tables = {side: f"{settings.name}_{layout.view_name(side)}" for side in SIDES}
        self._names = {side: layout.feature_names(side) for side in SIDES}
        schema = ";".join(
            f"CREATE TABLE IF NOT EXISTS {table} (entity_key BLOB, feature_name TEXT, value BLOB,"
            " value_text TEXT, vector_value BLOB, event_ts timestamp, created_ts timestamp,"
            " PRIMARY KEY (entity_key, feature_name)) WITHOUT ROWID;"
            # Feast compares times in Redis, but not here. Our own REPLACE is no update.
            f" CREATE TRIGGER IF NOT EXISTS {table}_keep_newer BEFORE UPDATE ON {table}"
            " WHEN NEW.event_ts <= OLD.event_ts BEGIN SELECT RAISE(IGNORE); END"
            for table in self._tables.values()
        )
        self._database = Database(settings.data_dir / ONLINE_DB, schema, durable=True)
        with self._database.reading() as connection:
            connection.executescript(schema)  # the deployment's name may have changed

    def put(self, side: Side, ids: Sequence[str], rows: Sequence[Row]) -> None:
        names = self._names[side]
        # SQLite spreads each row over its features, which is quicker than binding every cell.
        places = ", ".join(f"({place}, '{name}')" for place, name in enumerate(names, 2))
        cases = " ".join(f"WHEN {place} THEN profile.column{place}" for place in range(2, len(names) + 2))
        statement = (
            f"REPLACE INTO {self._tables[side]} (entity_key, feature_name, value, event_ts)"
            f" SELECT profile.column1, feature.column2, CASE feature.column1 {cases} END, {_stamp()}"
            f" FROM ({{rows}}) AS profile CROSS JOIN (VALUES {places}) AS feature"
        )
        keyed = sorted((key, *row) for key, row in zip(layout.entity_keys(side, ids), rows, strict=True))
        with self._database.writing() as connection:
            execute_rows(connection, statement, keyed)

    def get(self, side: Side, id_: str) -> Row | None:
        query = f"SELECT feature_name, value FROM {self._tables[side]} WHERE entity_key = ?"
        with self._database.reading() as connection:
            values = dict(connection.execute(query, layout.entity_keys(side, [id_])))
        row = tuple(values.get(name, b"") for name in self._names[side])
        return row if layout.has_reviews(row) else None

    def forget_users(self, ids: Sequence[str]) -> None:
        table = self._tables["user"]
        statement = (
            f"DELETE FROM {table} WHERE entity_key IN (SELECT entity_key FROM {table}"
            f" WHERE entity_key IN ({{rows}}) AND feature_name = '{self._names['user'][0]}' AND value = x'')"
        )
        with self._database.writing() as connection:
            execute_rows(connection, statement, [(key,) for key in layout.entity_keys("user", ids)])
        self._database.scrub()

    def clear(self) -> None:
        with self._database.writing() as connection:
            for table in self._tables.values():
                connection.execute(f"DELETE FROM {table}")

    def close(self) -> None:
        self._database.close()
