"""Has Redis rewrite its append-only file, which holds whatever was written since the last rewrite."""

import structlog

from reviewcore.store.cluster_client import open_redis
from reviewcore.store.redis_client import RedisClient, Refused

_log = structlog.get_logger(__name__)


class AppendOnlyFile:
    def __init__(self, url: str) -> None:
        self._redis = open_redis(url)
        self._asked_in: dict[str, str] = {}  # the server's run, by its place
        self._outcomes: dict[str, bool | None] = {}

    def rewrite(self) -> bool | None:
        """Call it until it gives whether the primaries' files are free of what was deleted before that."""
        self._outcomes = {
            node.place: self._rewrite(node)
            if self._outcomes.get(node.place) is None
            else self._outcomes[node.place]
            for node in self._redis.primaries()
        }
        if None in self._outcomes.values():
            return None
        outcomes, self._outcomes = self._outcomes, {}
        return all(outcomes.values())

    def close(self) -> None:
        self._redis.close()

    def _rewrite(self, node: RedisClient) -> bool | None:
        try:
            info = node.info()
            if info.get("aof_enabled") == "0":
                return True
            # One that was already under way has the older data.
            if "1" in (info.get("aof_rewrite_in_progress"), info.get("aof_rewrite_scheduled")):
                return None
            if self._asked_in.get(node.place) != info.get("run_id", ""):
                node.call("BGREWRITEAOF")
                self._asked_in[node.place] = info.get("run_id", "")
                return None
            failure = None if info.get("aof_last_bgrewrite_status") == "ok" else "it failed: see Redis's log"
        except Refused as refusal:
            failure = str(refusal)
        self._asked_in.pop(node.place, None)
        if failure:
            _log.warning("erased data stays in Redis's append-only file until a rewrite", cause=failure)
        return not failure
