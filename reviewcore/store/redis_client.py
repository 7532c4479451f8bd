"""Commands to Redis with little overhead, and every failure as Unavailable."""

import hashlib
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection, parse_url
from redis.retry import Retry

from reviewcore.errors import BadInput, Unavailable
from reviewcore.store import ON_EVENT_LOOP, WouldBlock

TIMEOUT_SECONDS = 3.0
EVENT_LOOP_TIMEOUT_SECONDS = 0.1
# After a time-out, callers are refused at once for this long, so that they do not queue up behind it.
REST_SECONDS = 2.0
ROLE_CHECK_SECONDS = 1.0
# They change only the form of replies, so a URL that is shared with other programs may hold them.
REPLY_OPTIONS = ("protocol", "decode_responses")

_pack: Callable[[Any], bytes] = hiredis.pack_command  # its stub allows only a tuple of one
_HELLO = _pack(("HELLO",))


class Refused(Unavailable):
    """Redis answered the command with an error."""


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def url_options(url: str) -> dict[str, Any]:
    return {name: value for name, value in parse_url(url).items() if name not in REPLY_OPTIONS}


class RedisClient:
    """Uses redis-py's connections directly: its client and pool cost more than a small read does."""

    def __init__(self, url: str) -> None:
        try:
            self._options = options = url_options(url)
            # By whether they are for the event loop.
            self._idle = {on_loop: [self._connection(on_loop)] for on_loop in (False, True)}
        except (ValueError, TypeError):
            raise BadInput(
                "--redis must be a URL such as redis://:password@host:6379/0, its password percent-encoded"
                " and its options those of redis-py"
            ) from None
        self.place = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
        self._resting_until = 0.0

    def call(self, *command: bytes | str | float) -> Any:
        """The command may be sent twice, where a connection turns out to be dead."""
        now, on_loop = time.monotonic(), ON_EVENT_LOOP.get()
        if now < self._resting_until:
            raise Unavailable(f"Redis at {self.place} does not answer")
        idle = self._idle[on_loop]
        try:
            connection = idle.pop()
        except IndexError:
            connection = self._connection(on_loop)
        try:
            return connection.exchange(_pack(command), now)
        except redis.exceptions.NoScriptError:
            raise
        except redis.RedisError as error:
            if isinstance(error, redis.TimeoutError):
                if on_loop:
                    raise WouldBlock(f"Redis at {self.place} is slow to answer") from None
                self._resting_until = time.monotonic() + REST_SECONDS
            failure = Refused if isinstance(error, redis.ResponseError) else Unavailable
            raise failure(f"cannot use Redis at {self.place}: {error}") from None
        finally:
            idle.append(connection)

    def run(self, script: Script, *arguments: bytes | str | float) -> Any:
        try:
            return self.call("EVALSHA", script.digest, 0, *arguments)
        except redis.exceptions.NoScriptError:
            return self.call("EVAL", script.source, 0, *arguments)

    def info(self) -> dict[str, str]:
        """Hosted servers that disable CONFIG still answer INFO."""
        lines = self.call("INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    def _connection(self, on_loop: bool) -> "_Connection":
        options: dict[str, Any] = {
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        } | self._options
        if "path" not in options:
            options.setdefault("socket_keepalive", True)
        if on_loop:
            options["socket_timeout"] = options["socket_connect_timeout"] = EVENT_LOOP_TIMEOUT_SECONDS
        pool = redis.ConnectionPool(**options)
        return _Connection(pool.connection_class(**pool.connection_kwargs))


class _Connection:
    """Follows a failover, after which the address leads to the new primary and this socket to a replica."""

    def __init__(self, connection: AbstractConnection) -> None:
        self._connection = connection
        self._check_role_at = -math.inf

    def exchange(self, packed: bytes, now: float) -> Any:
        try:
            # A replica refuses only writes, so without asking, a reader would stay with it for good.
            if now >= self._check_role_at:
                self._check_role_at = now + ROLE_CHECK_SECONDS
                with suppress(redis.ResponseError):  # a proxy may not know the command
                    if b"replica" in self._send(_HELLO):
                        self.close()
            return self._send(packed)
        except redis.ConnectionError:  # an idle connection only now finds that Redis has restarted
            pass
        except redis.ResponseError as error:
            # Redis 6 puts a script's error in the middle of a text of its own.
            if not (isinstance(error, redis.ReadOnlyError) or "-READONLY" in str(error)):
                raise
        self.close()
        return self._send(packed)

    def close(self) -> None:
        self._connection.disconnect()

    def _send(self, packed: bytes) -> Any:
        self._connection.send_packed_command([packed], check_health=False)
        return self._connection.read_response()
