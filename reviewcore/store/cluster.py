"""The store on a Redis Cluster, where no script can reach two slots.

Keys are spread over SHARDS hash tags, and each shard holds the version of the last commit that it took.
A commit first writes one fenced record to the lease's slot: its version, all its changes and its outbox
entry. That makes it count. Each shard then takes its part, but only on top of the version before, so
anyone may finish a commit, any number of times. A read counts only if its shards have the record's version.
A shard that the record cannot bring up to date has lost data, and the learner makes the state again.
"""

import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import msgspec
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from reviewcore.errors import Fenced, Unavailable
from reviewcore.store import ON_EVENT_LOOP, Changes, Lease
from reviewcore.store.cluster_client import ClusterClient, Patience
from reviewcore.store.eviction import EvictionWatch
from reviewcore.store.redis import (
    ADD_TO_OUTBOX,
    CHECK_LEASE,
    CLAIM,
    TAKEN_OVER,
    WRITE_CELLS,
    OutboxAndNotes,
    pairs,
    stem_of,
)
from reviewcore.store.redis_client import Argument, Script, ScriptCall
from reviewcore.store.redis_url import RedisUrl

SHARDS = 32  # part of the stored form, as are the tags and the choice of a key's shard
# One tag in each equal range of slots, so that a cluster that is split evenly is loaded evenly.
TAGS = [
    next(b"{%d}" % n for n in count() if key_slot(b"%d" % n) * SHARDS // REDIS_CLUSTER_HASH_SLOTS == shard)
    for shard in range(SHARDS)
]
LEASE_TAG = b"{lease}"
REREAD_SECONDS = 0.001
# A reader that has waited this long for a commit finishes it, as its learner may be dead.
FINISH_AFTER_SECONDS = 0.25

# The first key of each script is a hash with a version: a shard's, or the lease.
_READ = Script("""
local cells = {redis.call('HGET', KEYS[1], 'version') or ''}
for i = 2, #KEYS do cells[i] = redis.call('HGET', KEYS[i], ARGV[i - 1]) end
return cells
""")

_READ_KEYS = Script("""
local hashes = {redis.call('HGET', KEYS[1], 'version') or ''}
for i = 2, #KEYS do hashes[i] = redis.call('HGETALL', KEYS[i]) end
return hashes
""")

# It changes nothing, but a full node refuses it.
_VERSION_IF_ROOM = Script("""
redis.call('HSETNX', KEYS[1], 'version', '')
return {redis.call('HGET', KEYS[1], 'version')}
""")

_RECORD = Script(f"""
{CHECK_LEASE}
redis.call('HSET', lease, 'commits', next, 'version', ARGV[5], 'previous', ARGV[6], 'changes', ARGV[7])
{ADD_TO_OUTBOX}
return 1
""")

# After a first write that takes no memory, a full node refuses nothing, so a recorded commit can always end.
# In a moving slot the script may be stopped halfway, which the version then shows.
_APPLY = Script(f"""
local version, unfinished = ARGV[1], ARGV[1] .. ' in part'
local held = redis.call('HGET', KEYS[1], 'version') or ''
if held == version then return 1 end
if held ~= ARGV[2] and held ~= unfinished then return 0 end
redis.call('HDEL', KEYS[1], 'nothing')
redis.call('HSET', KEYS[1], 'version', unfinished)
local keys_before, arguments_before = 1, 2
{WRITE_CELLS}
redis.call('HSET', KEYS[1], 'version', version)
return 1
""")

_RESET = Script("""
redis.call('UNLINK', unpack(KEYS))
if ARGV[1] then redis.call('HSET', KEYS[1], 'version', ARGV[1]) end
""")

Part = tuple[list[bytes], list[bytes], list[bytes]]  # a shard's keys, fields and values
_decode_parts = msgspec.msgpack.Decoder(list[Part]).decode


def shard_of(key: bytes) -> int:
    return zlib.crc32(key) % SHARDS


class ClusterStore(OutboxAndNotes):
    _redis: ClusterClient

    def __init__(self, url: str, name: str) -> None:
        stem = stem_of(name)
        super().__init__(ClusterClient(RedisUrl.parse(url)), stem + b"." + LEASE_TAG)
        self._prefix, self._evictions = stem + b":", stem + b".evictions."
        self._prefixes = [self._prefix + tag for tag in TAGS]
        self._versions = [stem + b"." + tag + b"version" for tag in TAGS]
        self._damaged: bytes | None = None  # the version that was last found to be beyond finishing
        self._unanswered: dict[int, ScriptCall] = {}

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        shards = [shard_of(key) for key in keys]
        calls: dict[int, tuple[list[bytes], list[bytes]]] = defaultdict(lambda: ([], []))
        for shard, key, field in zip(shards, keys, fields, strict=True):
            own_keys, own_fields = calls[shard]
            own_keys.append(self._prefixes[shard] + key)
            own_fields.append(field)
        cells = {shard: iter(reply) for shard, reply in self._snapshot(_READ, dict(calls)).items()}
        return [next(cells[shard]) for shard in shards]

    def read_key(self, key: bytes) -> dict[bytes, bytes]:
        shard = shard_of(key)
        return pairs(self._snapshot(_READ_KEYS, {shard: ([self._prefixes[shard] + key], [])})[shard][0])

    def cells(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        self._finish_last_commit()
        for keys in self._unique_keys(self._prefix):
            for key, flat in zip(
                keys, self._redis.call_many([("HGETALL", key) for key in keys]), strict=True
            ):
                for field, value in pairs(flat).items():
                    yield key.partition(b"}")[2], field, value

    def has_lost_cells(self) -> bool:
        # The shards come first, as asking them finds the primaries of the moment.
        damaged = self._finish_last_commit() is None
        return any([watch.has_lost_keys() for watch in self._eviction_watches()] + [damaged])

    def claim(self) -> Lease:
        fresh = Lease.fresh()
        [commits] = self._redis.run_many(
            CLAIM, [([self._lease], [fresh.epoch, fresh.commits])], replicate=True
        )
        self._finish_last_commit()
        return Lease(fresh.epoch, int(commits))

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        parts: list[Part] = [([], [], []) for _ in TAGS]
        for key, field, value in zip(changes.keys, changes.fields, changes.values, strict=True):
            shard = shard_of(key)
            keys, fields, values = parts[shard]
            keys.append(self._prefixes[shard] + key)
            fields.append(field)
            values.append(value)
        # What was learned from a damaged state must not reach the outbox.
        previous = self._finish_last_commit(_VERSION_IF_ROOM)
        if previous is None:
            raise Fenced("part of the Redis Cluster came back with older data")
        version = b"%d %d" % (lease.epoch, lease.commits + 1)
        record: list[Argument] = [lease.epoch, lease.commits, lease.commits + 1, changes.outbox]
        call = (
            [self._lease, self._outbox, self._wake],
            [*record, version, previous, msgspec.msgpack.encode(parts)],
        )
        recorded = self._redis.run_many(_RECORD, [call], replicate=True)[0]
        if not recorded or not self._apply(version, previous, parts):
            raise Fenced(TAKEN_OVER)
        return Lease(lease.epoch, lease.commits + 1)

    def clear(self) -> None:
        """The versions disagree until the end, so a clearing that is cut short counts as lost cells."""
        own = [self._lease, self._outbox, self._wake, self._notes]
        self._redis.run_many(_RESET, [(own, [secrets.token_hex()])], replicate=True)
        self._redis.run_many(_RESET, [([key], [b"clearing"]) for key in self._versions], replicate=True)
        for keys in self._redis.scan(self._prefix + b"*"):
            self._redis.call_many([("UNLINK", key) for key in keys])
        for watch in self._eviction_watches():
            watch.reset()
        for last in (self._versions, [self._lease]):
            self._redis.run_many(_RESET, [([key], []) for key in last], replicate=True)

    def _snapshot(self, script: Script, calls: dict[int, ScriptCall]) -> dict[int, list[Any]]:
        """After a read has failed, the next one waits for the same keys.

        A server probes with one small read in a thread, and then trusts its event loop to the store again.
        """
        if self._unanswered and not ON_EVENT_LOOP.get():
            self._agreeing(_READ, self._unanswered)
            self._unanswered = {}
        try:
            return self._agreeing(script, calls)
        except Unavailable:
            self._unanswered = {shard: (keys, [b""] * len(keys)) for shard, (keys, _) in calls.items()}
            raise

    def _agreeing(self, script: Script, calls: dict[int, ScriptCall]) -> dict[int, list[Any]]:
        """Each shard's reply as of the latest commit. A damaged state is read as it is, as on one Redis."""
        patience = Patience(f"the Redis Cluster at {self._redis.place} is slow to finish a commit")
        replies: dict[int, list[Any]] = {}
        behind, awaited, awaited_since = list(calls), None, 0.0
        while True:
            asked = [([self._versions[shard], *calls[shard][0]], calls[shard][1]) for shard in behind]
            [version], *fresh = self._redis.run_many(script, [([self._lease], []), *asked])
            replies.update(zip(behind, fresh, strict=True))
            behind = [shard for shard, reply in replies.items() if reply[0] != version]
            if version != self._damaged:
                self._damaged = None
            if not behind or self._damaged is not None:
                return {shard: reply[1:] for shard, reply in replies.items()}
            patience.pause(REREAD_SECONDS)
            if version != awaited:
                awaited, awaited_since = version, patience.waited
            elif patience.waited - awaited_since > FINISH_AFTER_SECONDS:
                self._finish_last_commit()

    def _finish_last_commit(self, ask: Script = _READ) -> bytes | None:
        """Gives its version, or None if a shard is beyond its reach."""
        [version], *held = self._redis.run_many(ask, [([key], []) for key in (self._lease, *self._versions)])
        if any(reply != [version] for reply in held):
            previous, packed, latest = self._redis.call(
                "HMGET", self._lease, "previous", "changes", "version"
            )
            finished = packed and latest == version and self._apply(version, previous, _decode_parts(packed))
            # Shards are also ahead of a commit that others have followed meanwhile.
            if not finished and version == (self._redis.call("HGET", self._lease, "version") or b""):
                self._damaged = version
                return None
        self._damaged = None
        return bytes(version)

    def _apply(self, version: bytes, previous: bytes, parts: list[Part]) -> bool:
        calls = [
            ([version_key, *keys], [version, previous, *fields, *values])
            for version_key, (keys, fields, values) in zip(self._versions, parts, strict=True)
        ]
        return all(self._redis.run_many(_APPLY, calls, replicate=True))

    def _eviction_watches(self) -> list[EvictionWatch]:
        return [
            EvictionWatch(node, self._evictions + node.place.encode(), kept_in=self._redis)
            for node in self._redis.primaries()
        ]
