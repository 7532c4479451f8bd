"""The store on Redis: a key is a hash under the deployment's prefix, and a field is a field of it."""

from collections.abc import Iterator, Sequence

from reviewcore.errors import Fenced
from reviewcore.settings import DEFAULT_NAME
from reviewcore.store import Changes, Lease
from reviewcore.store.eviction import EvictionWatch
from reviewcore.store.redis_client import RedisClient, Script

SCAN_KEYS = 2000

_READ = Script("""
local prefix, count, cells = ARGV[1], (#ARGV - 1) / 2, {}
for i = 1, count do
    cells[i] = redis.call('HGET', prefix .. ARGV[1 + i], ARGV[1 + count + i])
end
return cells
""")

_READ_KEYS = Script("""
local hashes = {}
for i = 1, #ARGV do hashes[i] = redis.call('HGETALL', ARGV[i]) end
return hashes
""")

_CLAIM = Script("""
local commits = redis.call('HGET', ARGV[1], 'commits')
if not commits or tonumber(commits) < tonumber(ARGV[3]) then commits = ARGV[3] end
redis.call('HSET', ARGV[1], 'epoch', ARGV[2], 'commits', commits)
return commits
""")

# A full Redis refuses only a script's first write, and only one that can take memory. So that comes first.
_COMMIT = Script("""
local prefix, lease, outbox, wake, epoch, commits, next, entry = unpack(ARGV, 1, 8)
local held = redis.call('HMGET', lease, 'epoch', 'commits')
if held[1] ~= epoch or held[2] ~= commits then return 0 end
redis.call('HSET', lease, 'commits', next)
local count = (#ARGV - 8) / 3
for i = 9, 8 + count do
    local value = ARGV[i + 2 * count]
    if value == '' then
        redis.call('HDEL', prefix .. ARGV[i], ARGV[i + count])
    else
        redis.call('HSET', prefix .. ARGV[i], ARGV[i + count], value)
    end
end
if entry ~= '' then
    redis.call('XADD', outbox, next .. '-0', 'entry', entry)
    if redis.call('LLEN', wake) == 0 then redis.call('LPUSH', wake, 1) end
end
return 1
""")


class RedisStore:
    def __init__(self, url: str, name: str) -> None:
        self._redis = RedisClient(url)
        # Each key pays for its prefix. No name has a capital, so the default's cannot clash.
        stem = b"R" if name == DEFAULT_NAME else name.encode()
        self._prefix = stem + b":"
        self._lease, self._outbox, self._wake, self._notes = (
            stem + suffix for suffix in (b".lease", b".outbox", b".wake", b".notes")
        )
        self._evictions = EvictionWatch(self._redis, stem + b".evictions")

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        cells: list[bytes | None] = self._redis.run(_READ, self._prefix, *keys, *fields)
        return cells

    def read_key(self, key: bytes) -> dict[bytes, bytes]:
        return _pairs(self._redis.call("HGETALL", self._prefix + key))

    def cells(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        seen: set[bytes] = set()  # a scan may give a key twice
        for found in self._scan():
            keys = [key for key in dict.fromkeys(found) if key not in seen]
            seen.update(keys)
            for key, flat in zip(keys, self._redis.run(_READ_KEYS, *keys), strict=True):
                for field, value in _pairs(flat).items():
                    yield key.removeprefix(self._prefix), field, value

    def has_lost_cells(self) -> bool:
        return self._evictions.has_lost_keys()

    def claim(self) -> Lease:
        fresh = Lease.fresh()
        return Lease(fresh.epoch, int(self._redis.run(_CLAIM, self._lease, fresh.epoch, fresh.commits)))

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        done = self._redis.run(
            _COMMIT,
            *(self._prefix, self._lease, self._outbox, self._wake),
            *(lease.epoch, lease.commits, lease.commits + 1, changes.outbox),
            *changes.keys,
            *changes.fields,
            *changes.values,
        )
        if not done:
            raise Fenced("another learner has taken Redis over, or it came back with older data")
        return Lease(lease.epoch, lease.commits + 1)

    def outbox(self, after: int, most: int) -> list[tuple[int, bytes]]:
        entries = self._redis.call("XRANGE", self._outbox, after + 1, "+", "COUNT", most)
        return [(int(number.removesuffix(b"-0")), entry) for number, (_, entry) in entries]

    def wait_for_outbox(self, seconds: float) -> None:
        self._redis.call("BLPOP", self._wake, seconds)

    def trim_outbox(self, through: int) -> None:
        self._redis.call("XTRIM", self._outbox, "MINID", through + 1)

    def outbox_length(self) -> int:
        return int(self._redis.call("XLEN", self._outbox))

    def set_note(self, name: str, note: bytes) -> None:
        if note:
            self._redis.call("HSET", self._notes, name, note)
        else:
            self._redis.call("HDEL", self._notes, name)

    def notes(self) -> dict[str, bytes]:
        notes = _pairs(self._redis.call("HGETALL", self._notes))
        return {name.decode(): note for name, note in notes.items()}

    def clear(self) -> None:
        self._redis.call("UNLINK", self._lease, self._outbox, self._wake, self._notes)
        for keys in self._scan():
            self._redis.call("UNLINK", *keys)
        self._evictions.reset()

    def close(self) -> None:
        self._redis.close()

    def _scan(self) -> Iterator[list[bytes]]:
        cursor = b"0"
        while True:
            cursor, keys = self._redis.call("SCAN", cursor, "MATCH", self._prefix + b"*", "COUNT", SCAN_KEYS)
            if keys:
                yield keys
            if cursor == b"0":
                return


def _pairs(flat: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
