"""Has Redis rewrite its append-only file, which holds whatever was written since the last rewrite."""

import structlog

from reviewcore.store.redis_client import RedisClient, Refused

_log = structlog.get_logger(__name__)


class AppendOnlyFile:
    def __init__(self, url: str) -> None:
        self._redis = RedisClient(url)
        self._asked_in: str | None = None  # the server's run

    def rewrite(self) -> bool | None:
        """Call it until it gives whether the file is now free of what was deleted before the first call."""
        try:
            info = self._redis.info()
            if info.get("aof_enabled") == "0":
                return True
            # One that was already under way has the older data.
            if "1" in (info.get("aof_rewrite_in_progress"), info.get("aof_rewrite_scheduled")):
                return None
            if self._asked_in != info.get("run_id", ""):
                self._redis.call("BGREWRITEAOF")
                self._asked_in = info.get("run_id", "")
                return None
            failure = None if info.get("aof_last_bgrewrite_status") == "ok" else "it failed: see Redis's log"
        except Refused as refusal:
            failure = str(refusal)
        self._asked_in = None
        if failure:
            _log.warning("erased data stays in Redis's append-only file until a rewrite", cause=failure)
        return not failure

    def close(self) -> None:
        self._redis.close()
