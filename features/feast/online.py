"""Feast's online store: its SQLite file when embedded, and otherwise its hashes in Redis."""

import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Protocol

import mmh3
import numpy as np

from features.feast import layout
from features.feast.layout import VIEWS, Row, View
from features.feast.repo import ONLINE_DB
from reviewcore.contract.answers import Side
from reviewcore.formats.facts import Records, take
from reviewcore.settings import Settings
from reviewcore.store.cluster_client import open_redis
from reviewcore.store.redis_client import Script
from reviewcore.system.database import Database, execute_rows

# Each script takes the rows' keys, the number of the view's fields, and then those fields: its time's, and
# its features'. This one goes on with the time, and each row's values.
_PUT = Script("""
local width = tonumber(ARGV[1])
local pairs, at = {ARGV[2], ARGV[2 + width]}, 2 + width
for f = 2, width do pairs[2 * f - 1] = ARGV[1 + f] end
for i = 1, #KEYS do
    for f = 2, width do pairs[2 * f] = ARGV[at + f - 1] end
    redis.call('HSET', KEYS[i], unpack(pairs))
    at = at + width - 1
end
""")

# An entity's hash may also hold feature views of the user's own.
_DELETE = Script("""
for i = 1, #KEYS do redis.call('HDEL', KEYS[i], unpack(ARGV, 2, 1 + ARGV[1])) end
""")
_DELETE_NULL = Script("""
for i = 1, #KEYS do
    if redis.call('HGET', KEYS[i], ARGV[3]) == '' then
        redis.call('HDEL', KEYS[i], unpack(ARGV, 2, 1 + ARGV[1]))
    end
end
""")
_USER_VIEWS = [view for view in VIEWS if view.side == "user"]


class OnlineStore(Protocol):
    def put(self, view: View, ids: Sequence[str], rows: Sequence[Row]) -> None:
        """Compares no timestamps: there is one writer, and it writes in order."""

    def get(self, view: View, id_: str) -> Row | None: ...

    def forget_users(self, ids: Sequence[str]) -> None:
        """Deletes their rows if those are null, and any copy of what was deleted that a client can reach."""

    def clear(self) -> None: ...

    def close(self) -> None: ...


def open_online(settings: Settings) -> OnlineStore:
    if settings.redis is None:
        return _Sqlite(settings)
    return _Redis(settings.redis.get_secret_value(), settings.name)


def publish(
    online: OnlineStore,
    view: View,
    ids: Sequence[str],
    records: Records,
    aspects: int,
    fence: Callable[[], None] = lambda: None,
) -> None:
    """The last record of a repeated id counts. `fence` may raise, at the last moment, to stop the write."""
    places = dict(zip(ids, range(len(ids)), strict=True))
    if len(places) < len(ids):
        ids, records = list(places), take(records, np.fromiter(places.values(), np.int64))
    if ids:
        rows = view.encode(records, aspects)
        fence()
        online.put(view, ids, rows)


def _stamp() -> int:
    """Later than every row of the offline store, so that `feast materialize` leaves this one alone."""
    return int(time.time()) + 1


class _Redis:
    def __init__(self, url: str, project: str) -> None:
        self._redis = open_redis(url)
        self._project = project.encode()
        self._fields = {
            view: [
                mmh3.hash(f"{view.name}:{name}", signed=False).to_bytes(4, "little") for name in view.features
            ]
            for view in VIEWS
        }

    def put(self, view: View, ids: Sequence[str], rows: Sequence[Row]) -> None:
        self._run(_PUT, view, self._keys(view.side, ids), rows)

    def get(self, view: View, id_: str) -> Row | None:
        row = self._redis.call("HMGET", self._keys(view.side, [id_])[0], *self._fields[view])
        return None if layout.is_null(row) else tuple(row)

    def forget_users(self, ids: Sequence[str]) -> None:
        for view in _USER_VIEWS:
            self._run(_DELETE_NULL, view, self._keys("user", ids))

    def clear(self) -> None:
        for view in VIEWS:
            for keys in self._redis.scan(layout.key_prefix(view.side) + b"*" + self._project):
                # Another project's name may end with ours, so the id's length decides.
                ours = [key for key in keys if layout.key_suffix(view.side, key) == self._project]
                self._run(_DELETE, view, ours)

    def close(self) -> None:
        self._redis.close()

    def _run(self, script: Script, view: View, keys: Sequence[bytes], rows: Sequence[Row] = ()) -> None:
        fields, step = [layout.stamp_field(view), *self._fields[view]], self._redis.keys_per_script
        shared: list[bytes | int] = [len(fields), *fields, layout.timestamp(_stamp())]
        calls = [
            (keys[start : start + step], [*shared, *chain.from_iterable(rows[start : start + step])])
            for start in range(0, len(keys), step)
        ]
        self._redis.run_many(script, calls, replicate=True)

    def _keys(self, side: Side, ids: Sequence[str]) -> list[bytes]:
        return layout.entity_keys(side, ids, self._project)


class _Sqlite:
    def __init__(self, settings: Settings) -> None:
        self._tables = {view: f"{settings.name}_{view.name}" for view in VIEWS}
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

    def put(self, view: View, ids: Sequence[str], rows: Sequence[Row]) -> None:
        names = view.features
        # SQLite spreads each row over its features, which is quicker than binding every cell.
        places = ", ".join(f"({place}, '{name}')" for place, name in enumerate(names, 2))
        cases = " ".join(f"WHEN {place} THEN profile.column{place}" for place in range(2, len(names) + 2))
        statement = (
            f"REPLACE INTO {self._tables[view]} (entity_key, feature_name, value, event_ts)"
            f" SELECT profile.column1, feature.column2, CASE feature.column1 {cases} END, {_stamp()}"
            f" FROM ({{rows}}) AS profile CROSS JOIN (VALUES {places}) AS feature"
        )
        keyed = sorted((key, *row) for key, row in zip(layout.entity_keys(view.side, ids), rows, strict=True))
        with self._database.writing() as connection:
            execute_rows(connection, statement, keyed)

    def get(self, view: View, id_: str) -> Row | None:
        query = f"SELECT feature_name, value FROM {self._tables[view]} WHERE entity_key = ?"
        with self._database.reading() as connection:
            values = dict(connection.execute(query, layout.entity_keys(view.side, [id_])))
        row = tuple(values.get(name, b"") for name in view.features)
        return None if layout.is_null(row) else row

    def forget_users(self, ids: Sequence[str]) -> None:
        keys = [(key,) for key in layout.entity_keys("user", ids)]
        with self._database.writing() as connection:
            for view in _USER_VIEWS:
                table = self._tables[view]
                statement = (
                    f"DELETE FROM {table} WHERE entity_key IN (SELECT entity_key FROM {table}"
                    f" WHERE entity_key IN ({{rows}})"
                    f" AND feature_name = '{view.features[0]}' AND value = x'')"
                )
                execute_rows(connection, statement, keys)
        self._database.scrub()

    def clear(self) -> None:
        with self._database.writing() as connection:
            for table in self._tables.values():
                connection.execute(f"DELETE FROM {table}")

    def close(self) -> None:
        self._database.close()
