"""Finds out whether Redis may evict the service's keys, or has done so."""

from contextlib import suppress

import msgspec

from reviewcore.errors import Unavailable
from reviewcore.store.cluster_client import ClusterClient
from reviewcore.store.redis_client import RedisClient, Refused


class _Seen(msgspec.Struct):
    """What INFO last said. It is kept in Redis, so that evictions while no learner ran are found too."""

    run_id: str = ""  # the count starts again with each run of the server
    evicted: int = 0
    policy: str = "volatile"
    lost: bool = False


class EvictionWatch:
    def __init__(self, redis: RedisClient, key: bytes, kept_in: RedisClient | ClusterClient) -> None:
        self._redis, self._key, self._kept_in = redis, key, kept_in

    def has_lost_keys(self) -> bool:
        """Stays true until `reset`. Raises Unavailable while the policy allows more to be lost."""
        try:
            info = self._redis.info()
        except Refused as refusal:
            raise Unavailable(f"{refusal}: allow INFO, which tells whether Redis may evict keys") from None
        before = self._read()
        now = _Seen(
            info.get("run_id", ""), int(info.get("evicted_keys", 0)), info.get("maxmemory_policy", "")
        )
        known = before.evicted if before.run_id == now.run_id else 0
        # The volatile policies take only keys that expire, and none of ours does.
        spared = before.policy.startswith("volatile") and now.policy.startswith("volatile")
        now.lost = before.lost or (now.evicted not in (0, known) and not spared)
        if now != before:
            with suppress(Refused):  # it is full, and the next look finds the same
                self._write(now)
        if now.policy.startswith("allkeys"):
            raise Unavailable(
                f"Redis at {self._redis.place} may evict the state, as its maxmemory-policy is {now.policy}: "
                "set it to noeviction"
            )
        return now.lost

    def reset(self) -> None:
        if (seen := self._read()).lost:
            self._write(msgspec.structs.replace(seen, lost=False))

    def _read(self) -> _Seen:
        packed = self._kept_in.call("GET", self._key)
        return msgspec.msgpack.decode(packed, type=_Seen) if packed else _Seen()

    def _write(self, seen: _Seen) -> None:
        self._kept_in.call("SET", self._key, msgspec.msgpack.encode(seen))
