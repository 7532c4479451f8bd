"""The store on Redis: a key is a hash under the deployment's prefix, and a field is a field of it."""

from collections.abc import Iterator, Sequence

from reviewcore.errors import Fenced
from reviewcore.settings import DEFAULT_NAME
from reviewcore.store import Changes, Lease
from reviewcore.store.cluster_client import ClusterClient
from reviewcore.store.eviction import EvictionWatch
from reviewcore.store.redis_client import RedisClient, Script
from reviewcore.store.redis_url import RedisUrl

TAKEN_OVER = "another learner has taken Redis over, or it came back with older data"

_READ = Script("""
local cells = {}
for i = 1, #KEYS do cells[i] = redis.call('HGET', KEYS[i], ARGV[i]) end
return cells
""")

_READ_KEYS = Script("""
local hashes = {}
for i = 1, #KEYS do hashes[i] = redis.call('HGETALL', KEYS[i]) end
return hashes
""")

CLAIM = Script("""
local commits = redis.call('HGET', KEYS[1], 'commits')
if not commits or tonumber(commits) < tonumber(ARGV[2]) then commits = ARGV[2] end
redis.call('HSET', KEYS[1], 'epoch', ARGV[1], 'commits', commits)
return commits
""")

# The steps of a commit, which a cluster runs in separate scripts.
CHECK_LEASE = """
local lease, outbox, wake = unpack(KEYS, 1, 3)
local epoch, commits, next, entry = unpack(ARGV, 1, 4)
local held = redis.call('HMGET', lease, 'epoch', 'commits')
if held[1] ~= epoch or held[2] ~= commits then return 0 end
"""
# The cells' keys come after `keys_before` others. Their fields, then their values, after `arguments_before`.
WRITE_CELLS = """
local count = #KEYS - keys_before
for i = 1, count do
    local value = ARGV[arguments_before + count + i]
    if value == '' then
        redis.call('HDEL', KEYS[keys_before + i], ARGV[arguments_before + i])
    else
        redis.call('HSET', KEYS[keys_before + i], ARGV[arguments_before + i], value)
    end
end
"""
ADD_TO_OUTBOX = """
if entry ~= '' then
    redis.call('XADD', outbox, next .. '-0', 'entry', entry)
    if redis.call('LLEN', wake) == 0 then redis.call('LPUSH', wake, 1) end
end
"""

# A full Redis refuses only a script's first write, and only one that can take memory. So that comes first.
_COMMIT = Script(f"""
{CHECK_LEASE}
redis.call('HSET', lease, 'commits', next)
local keys_before, arguments_before = 3, 4
{WRITE_CELLS}
{ADD_TO_OUTBOX}
return 1
""")


def stem_of(name: str) -> bytes:
    """Each key pays for its prefix. No name has a capital, so the default's cannot clash."""
    return b"R" if name == DEFAULT_NAME else name.encode()


def pairs(flat: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


class OutboxAndNotes:
    """What is the same on one Redis and on a cluster."""

    def __init__(self, redis: RedisClient | ClusterClient, prefix: bytes) -> None:
        self._redis = redis
        self._lease, self._outbox, self._wake, self._notes = (
            prefix + name for name in (b"lease", b"outbox", b"wake", b"notes")
        )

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
        notes = pairs(self._redis.call("HGETALL", self._notes))
        return {name.decode(): note for name, note in notes.items()}

    def close(self) -> None:
        self._redis.close()

    def _unique_keys(self, prefix: bytes) -> Iterator[list[bytes]]:
        seen: set[bytes] = set()
        for found in self._redis.scan(prefix + b"*"):
            keys = [key for key in dict.fromkeys(found) if key not in seen]
            seen.update(keys)
            yield keys


class RedisStore(OutboxAndNotes):
    _redis: RedisClient

    def __init__(self, url: str, name: str) -> None:
        stem = stem_of(name)
        super().__init__(RedisClient(RedisUrl.parse(url)), stem + b".")
        self._prefix = stem + b":"
        self._evictions = EvictionWatch(self._redis, stem + b".evictions", kept_in=self._redis)

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        cells: list[bytes | None] = self._redis.run(_READ, self._prefixed(keys), *fields)
        return cells

    def read_key(self, key: bytes) -> dict[bytes, bytes]:
        return pairs(self._redis.call("HGETALL", self._prefix + key))

    def cells(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        for keys in self._unique_keys(self._prefix):
            for key, flat in zip(keys, self._redis.run(_READ_KEYS, keys), strict=True):
                for field, value in pairs(flat).items():
                    yield key.removeprefix(self._prefix), field, value

    def has_lost_cells(self) -> bool:
        return self._evictions.has_lost_keys()

    def claim(self) -> Lease:
        fresh = Lease.fresh()
        return Lease(fresh.epoch, int(self._redis.run(CLAIM, [self._lease], fresh.epoch, fresh.commits)))

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        done = self._redis.run(
            _COMMIT,
            [self._lease, self._outbox, self._wake, *self._prefixed(changes.keys)],
            *(lease.epoch, lease.commits, lease.commits + 1, changes.outbox),
            *changes.fields,
            *changes.values,
        )
        if not done:
            raise Fenced(TAKEN_OVER)
        return Lease(lease.epoch, lease.commits + 1)

    def clear(self) -> None:
        self._redis.call("UNLINK", self._lease, self._outbox, self._wake, self._notes)
        for keys in self._redis.scan(self._prefix + b"*"):
            self._redis.call("UNLINK", *keys)
        self._evictions.reset()

    def _prefixed(self, keys: Sequence[bytes]) -> list[bytes]:
        prefix = self._prefix
        return [prefix + key for key in keys]
