"""Commands to Redis with little overhead, and every failure as Unavailable."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import Connection
from redis.retry import Retry

from reviewcore.errors import BadInput, Unavailable
from reviewcore.store import ON_EVENT_LOOP, WouldBlock
from reviewcore.store.redis_url import BAD_URL, RedisUrl
from reviewcore.store.sentinel import SentinelPrimary

TIMEOUT_SECONDS = 3.0
EVENT_LOOP_TIMEOUT_SECONDS = 0.1
# After a time-out, callers are refused at once for this long, so that they do not queue up behind it.
REST_SECONDS = 2.0
ROLE_CHECK_SECONDS = 1.0
SCAN_KEYS = 2000

Argument = bytes | str | float
Command = tuple[Argument, ...]
ScriptCall = tuple[Sequence[bytes], Sequence[Argument]]  # its keys, and its other arguments

_pack: Callable[[Any], bytes] = hiredis.pack_command  # its stub allows only a tuple of one
_HELLO = _pack(("HELLO",))


class Refused(Unavailable):
    """Redis answered the command with an error."""


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        self.digest = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class RedisClient:
    """Uses redis-py's connections directly: its client and pool cost more than a small read does."""

    keys_per_script = 500  # where they can be split: Redis serves nobody else while a script runs

    def __init__(self, url: RedisUrl) -> None:
        self._options, self.place = dict(url.options), url.place
        if "path" not in url.options:
            self._options["host"], self._options["port"] = url.addresses[0]
        try:
            self._sentinels = SentinelPrimary(url) if url.kind == "sentinel" else None
            # By whether they are for the event loop.
            self._idle = {on_loop: [self._connection(on_loop)] for on_loop in (False, True)}
        except (ValueError, TypeError):
            raise BadInput(BAD_URL) from None
        self._resting_until = 0.0

    def call(self, *command: Argument) -> Any:
        """The command may be sent twice, where a connection turns out to be dead."""
        return self._call(command)

    def run(self, script: Script, keys: Sequence[bytes], *arguments: Argument) -> Any:
        try:
            return self._call(("EVALSHA", script.digest, len(keys), *keys, *arguments))
        except redis.exceptions.NoScriptError:
            return self.call("EVAL", script.source, len(keys), *keys, *arguments)

    def run_many(self, script: Script, calls: Sequence[ScriptCall], replicate: bool = False) -> list[Any]:
        """One Redis need not wait for replicas: if it loses writes, it goes back to one moment as a whole."""
        return [self.run(script, keys, *arguments) for keys, arguments in calls]

    @contextmanager
    def pipeline(self, commands: Sequence[Command]) -> Iterator[Iterator[Any]]:
        """Sends them at once, and gives their replies, which must all be read. A refusal is a reply."""
        on_loop = ON_EVENT_LOOP.get()
        connection = self._borrow(time.monotonic(), on_loop)

        def replies() -> Iterator[Any]:
            try:
                for _ in commands:
                    yield connection.reply_or_refusal()
            except redis.RedisError as error:
                raise self._failure(error, on_loop) from None

        try:
            connection.send(b"".join(map(_pack, commands)))
            yield replies()
        except BaseException as error:
            connection.close()  # replies may be left unread
            if isinstance(error, redis.RedisError):
                raise self._failure(error, on_loop) from None
            raise
        finally:
            self._idle[on_loop].append(connection)

    def scan(self, pattern: bytes) -> Iterator[list[bytes]]:
        """It may give a key twice."""
        cursor = b"0"
        while True:
            cursor, keys = self.call("SCAN", cursor, "MATCH", pattern, "COUNT", SCAN_KEYS)
            if keys:
                yield keys
            if cursor == b"0":
                return

    def primaries(self) -> list["RedisClient"]:
        return [self]

    def info(self) -> dict[str, str]:
        """Hosted servers that disable CONFIG still answer INFO."""
        lines = self.call("INFO").decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()
        if self._sentinels:
            self._sentinels.close()

    def _call(self, command: Command) -> Any:
        now, on_loop = time.monotonic(), ON_EVENT_LOOP.get()
        connection = self._borrow(now, on_loop)
        try:
            return connection.exchange(_pack(command), now)
        except redis.exceptions.NoScriptError:
            raise
        except redis.RedisError as error:
            raise self._failure(error, on_loop) from None
        finally:
            self._idle[on_loop].append(connection)

    def _borrow(self, now: float, on_loop: bool) -> "_Connection":
        if now < self._resting_until:
            raise Unavailable(f"Redis at {self.place} does not answer")
        try:
            return self._idle[on_loop].pop()
        except IndexError:
            return self._connection(on_loop)

    def _failure(self, error: redis.RedisError, on_loop: bool) -> Unavailable:
        if isinstance(error, redis.TimeoutError):
            if on_loop:
                return WouldBlock(f"Redis at {self.place} is slow to answer")
            self._resting_until = time.monotonic() + REST_SECONDS
        if isinstance(error, redis.exceptions.AskError | redis.exceptions.ClusterCrossSlotError):
            return Refused(
                f"Redis at {self.place} is a node of a cluster: begin its URL with redis+cluster://"
            )
        failure = Refused if isinstance(error, redis.ResponseError) else Unavailable
        return failure(f"cannot use Redis at {self.place}: {error}")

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
        return _Connection(pool.connection_class(**pool.connection_kwargs), self._sentinels)


class _Connection:
    """Follows a failover, after which the address leads to the new primary and this socket to a replica."""

    def __init__(self, connection: Connection, sentinels: SentinelPrimary | None) -> None:
        self._connection, self._sentinels = connection, sentinels
        self._check_role_at = -math.inf

    def exchange(self, packed: bytes, now: float) -> Any:
        if self._sentinels:
            self._follow(self._sentinels)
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
        if self._sentinels:
            self._sentinels.expire()
            self._follow(self._sentinels)
        return self._send(packed)

    def send(self, packed: bytes) -> None:
        self._connection.send_packed_command([packed], check_health=False)

    def reply_or_refusal(self) -> Any:
        try:
            return self._connection.read_response()
        except redis.ResponseError as refusal:
            return refusal

    def close(self) -> None:
        self._connection.disconnect()

    def _follow(self, sentinels: SentinelPrimary) -> None:
        if (address := sentinels.address()) != (self._connection.host, self._connection.port):
            self.close()
            self._connection.host, self._connection.port = address

    def _send(self, packed: bytes) -> Any:
        self.send(packed)
        return self._connection.read_response()
