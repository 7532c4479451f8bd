"""Asks Redis Sentinel where the primary is."""

import math
import time
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import SSLConnection
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, Sentinel

from reviewcore.store import ON_EVENT_LOOP
from reviewcore.store.redis_url import Address, RedisUrl

# For each Sentinel, by whether the caller is the event loop.
TIMEOUT_SECONDS = {False: 1.0, True: 0.03}
# A replaced primary goes on taking writes until a Sentinel reaches it, so it cannot be left to say so.
ASK_SECONDS = 1.0


class SentinelPrimary:
    def __init__(self, url: RedisUrl) -> None:
        options: dict[str, Any] = {name: url.options[name] for name in url.options if name.startswith("ssl_")}
        options |= {
            "ssl": url.options.get("connection_class") is SSLConnection,
            "password": url.sentinel_password,
            "retry": Retry(NoBackoff(), 0),
        }
        self._sentinels = {
            on_loop: Sentinel(
                url.addresses,
                sentinel_kwargs=options | {"socket_timeout": seconds, "socket_connect_timeout": seconds},
            )
            for on_loop, seconds in TIMEOUT_SECONDS.items()
        }
        self._name = url.primary
        self._address: Address | None = None
        self._ask_at = -math.inf

    def address(self) -> Address:
        """The last known one while no Sentinel can tell."""
        if self._address is None or time.monotonic() >= self._ask_at:
            on_loop = ON_EVENT_LOOP.get()
            try:
                self._address = self._sentinels[on_loop].discover_master(self._name)
            except MasterNotFoundError as error:
                if self._address is None:
                    cause = "refuses the sentinel_password" if "Authentication" in str(error) else None
                    failure = redis.TimeoutError if on_loop else redis.ConnectionError
                    raise failure(
                        f"Sentinel {cause}" if cause else f"no Sentinel knows a live primary {self._name!r}"
                    ) from None
            self._ask_at = time.monotonic() + ASK_SECONDS
        return self._address

    def expire(self) -> None:
        """Has the next call ask again."""
        self._ask_at = -math.inf

    def close(self) -> None:
        for group in self._sentinels.values():
            for sentinel in group.sentinels:
                sentinel.close()
