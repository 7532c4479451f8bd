"""Commands to Redis with little overhead, and every failure as Unavailable."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from reviewcore.errors import BadInput, Unavailable

TIMEOUT_SECONDS = 3.0
# After a time-out, callers are refused at once for this long, so that they do not queue up behind it.
REST_SECONDS = 2.0


_pack: Callable[[Any], bytes] = hiredis.pack_command  # its stub allows only a tuple of one


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisClient:
    """Uses redis-py's connections directly: its client and pool cost more than a small read does."""

    def __init__(self, url: str) -> None:
        try:
            self._pool = redis.ConnectionPool.from_url(
                url,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                socket_keepalive=True,
                retry=Retry(NoBackoff(), 0),
            )
            self._idle = [self._connection()]
        except (ValueError, TypeError):
            raise BadInput(
                "--redis must be a URL such as redis://:password@host:6379/0, its password percent-encoded"
            ) from None
        place = self._pool.connection_kwargs
        self._place = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
        self._resting_until = 0.0

    def call(self, *command: bytes | str | float) -> Any:
        """The command may be sent twice, where a connection turns out to be dead."""
        if time.monotonic() < self._resting_until:
            raise Unavailable(f"Redis at {self._place} does not answer")
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connection()
        try:
            return _exchange(connection, _pack(command))
        except redis.exceptions.NoScriptError:
            raise
        except redis.RedisError as error:
            if isinstance(error, redis.TimeoutError):
                self._resting_until = time.monotonic() + REST_SECONDS
            raise Unavailable(f"cannot use Redis at {self._place}: {error}") from None
        finally:
            self._idle.append(connection)

    def run(self, script: Script, *arguments: bytes | str | float) -> Any:
        try:
            return self.call("EVALSHA", script.digest, 0, *arguments)
        except redis.exceptions.NoScriptError:
            return self.call("EVAL", script.source, 0, *arguments)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().disconnect()

    def _connection(self) -> AbstractConnection:
        connection: AbstractConnection = self._pool.connection_class(**self._pool.connection_kwargs)
        return connection


def _exchange(connection: AbstractConnection, packed: bytes) -> Any:
    try:
        connection.send_packed_command([packed], check_health=False)
        return connection.read_response()
    except redis.ConnectionError:  # an idle connection only now finds that Redis has restarted
        connection.send_packed_command([packed], check_health=False)
        return connection.read_response()
