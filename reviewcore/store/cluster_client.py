"""Commands to a Redis Cluster: one pipeline for each node, all under way at once."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from redis.cluster import ClusterNode, NodesManager
from redis.crc import key_slot
from redis.exceptions import (
    AskError,
    MovedError,
    NoScriptError,
    RedisClusterException,
    RedisError,
    TryAgainError,
)

from reviewcore.errors import Unavailable
from reviewcore.store import ON_EVENT_LOOP, WouldBlock
from reviewcore.store.redis_client import (
    EVENT_LOOP_TIMEOUT_SECONDS,
    TIMEOUT_SECONDS,
    Argument,
    Command,
    RedisClient,
    Refused,
    Script,
    ScriptCall,
)
from reviewcore.store.redis_url import Address, RedisUrl

DISCOVERY_TIMEOUT_SECONDS = 1.0
# Writers look for new nodes and replicas this often. Readers are redirected, and need not.
DISCOVERY_SECONDS = 5.0
REPLICA_WAIT_MILLISECONDS = 1000
# A replica that did not confirm in time is not waited for again until this has passed.
REPLICA_REST_SECONDS = 10.0
RETRY_SECONDS = 0.01


class Patience:
    """How long a caller may go on trying."""

    def __init__(self, problem: str) -> None:
        self._problem, self._started = problem, time.monotonic()

    @property
    def waited(self) -> float:
        return time.monotonic() - self._started

    def pause(self, seconds: float) -> None:
        on_loop = ON_EVENT_LOOP.get()
        if self.waited > (EVENT_LOOP_TIMEOUT_SECONDS if on_loop else TIMEOUT_SECONDS):
            raise (WouldBlock if on_loop else Unavailable)(self._problem)
        time.sleep(seconds)


@dataclass(slots=True)
class _Request:
    slot: int
    command: Command
    asked_to: Address | None = None  # the node that the slot is moving to
    reply: Any = None


@dataclass(frozen=True)
class _Topology:
    owners: dict[int, Address]  # by slot
    primaries: list[Address]
    replicas: list[Address]
    replicated: set[Address]  # the primaries that have a live replica
    found_at: float


class ClusterClient:
    """redis-py finds the nodes. Its pipelines cannot wait for replicas, so we drive its connections."""

    keys_per_script = 1  # for keys that share no hash tag

    def __init__(self, url: RedisUrl) -> None:
        self._url, self.place = url, url.place
        self._nodes: dict[Address, RedisClient] = {}
        self._node(url.addresses[0])  # checks the URL's options
        self._topology: _Topology | None = None
        self._stale = True
        self._wait_again_at: dict[Address, float] = {}

    def call(self, name: str, key: bytes, *arguments: Argument) -> Any:
        return self.call_many([(name, key, *arguments)])[0]

    def call_many(self, commands: Sequence[tuple[str, bytes, *tuple[Argument, ...]]]) -> list[Any]:
        """Each command has one key. They run in no order, and may be sent twice."""
        return self._complete([_Request(key_slot(command[1]), command) for command in commands])

    def run_many(self, script: Script, calls: Sequence[ScriptCall], replicate: bool = False) -> list[Any]:
        """`replicate` waits until a replica of each node has the writes, where there is a live one."""
        requests = [
            _Request(key_slot(keys[0]), ("EVALSHA", script.digest, len(keys), *keys, *arguments))
            for keys, arguments in calls
        ]
        return self._complete(requests, script, replicate)

    def primaries(self) -> list[RedisClient]:
        return [self._node(address) for address in self._discovered(DISCOVERY_SECONDS).primaries]

    def scan(self, pattern: bytes) -> Iterator[list[bytes]]:
        """Raises Unavailable, at the latest at its end, if slots move: it may have missed their keys."""
        self._stale = True
        before = self._ownership()
        for node in self.primaries():
            yield from node.scan(pattern)
        if self._ownership() != before:
            raise Unavailable(self._moving)

    def close(self) -> None:
        for node in list(self._nodes.values()):
            node.close()

    @property
    def _moving(self) -> str:
        return f"the Redis Cluster at {self.place} is moving slots: try again when it is done"

    def _ownership(self) -> set[tuple[bytes, ...]]:
        """Each primary's own account of its id, its role, its epoch and its slots."""
        lines = [line for node in self.primaries() for line in node.call("CLUSTER", "NODES").splitlines()]
        own = [line.split() for line in lines if b"myself" in line]
        if any(slot.startswith(b"[") for words in own for slot in words):
            raise Unavailable(self._moving)
        return {(id_, flags, *slots) for id_, _, flags, _, _, _, *slots in own}

    def _complete(
        self, requests: list[_Request], script: Script | None = None, replicate: bool = False
    ) -> list[Any]:
        pending, patience, failed = requests, Patience(self._moving), False
        while pending:
            topology = self._discovered(DISCOVERY_SECONDS if replicate else math.inf)
            try:
                self._exchange(pending, topology, replicate)
            except WouldBlock:
                raise
            except Unavailable:  # a replica may have taken over, or an idle connection was dead
                self._stale = True
                if failed:
                    raise
                failed = True
                continue
            pending = [request for request in pending if isinstance(request.reply, RedisError)]
            for request in pending:
                self._redirect(request, script)
            if any(not isinstance(request.reply, NoScriptError) for request in pending):
                patience.pause(RETRY_SECONDS)
        return [request.reply for request in requests]

    def _exchange(self, requests: list[_Request], topology: _Topology, replicate: bool) -> None:
        by_node: dict[Address, list[_Request]] = defaultdict(list)
        for request in requests:
            if request.slot not in topology.owners:
                raise Unavailable(f"no node of the Redis Cluster at {self.place} serves slot {request.slot}")
            by_node[request.asked_to or topology.owners[request.slot]].append(request)
        with ExitStack() as pipelines:
            sent = []
            for address, own in by_node.items():
                commands: list[Command] = []
                for request in own:
                    commands += [("ASKING",), request.command] if request.asked_to else [request.command]
                waits = replicate and address in topology.replicated
                if waits and time.monotonic() >= self._wait_again_at.get(address, 0):
                    commands.append(("WAIT", 1, REPLICA_WAIT_MILLISECONDS))
                sent.append(pipelines.enter_context(self._node(address).pipeline(commands)))
            for (address, own), replies in zip(by_node.items(), sent, strict=True):
                for request in own:
                    if request.asked_to:
                        next(replies)
                    request.reply = next(replies)
                if next(replies, None) == 0:
                    self._wait_again_at[address] = time.monotonic() + REPLICA_REST_SECONDS

    def _redirect(self, request: _Request, script: Script | None) -> None:
        error = request.reply
        if isinstance(error, NoScriptError) and script:
            request.command = ("EVAL", script.source, *request.command[2:])
        elif isinstance(error, MovedError):
            request.asked_to, self._stale = None, True
        elif isinstance(error, AskError):
            request.asked_to = (error.host, error.port)
        # The second is what a script is told when it returns to a key that it emptied, in a moving slot.
        elif isinstance(error, TryAgainError) or "non local key" in str(error):
            request.asked_to = None
        else:
            self._stale = True
            raise Refused(f"cannot use the Redis Cluster at {self.place}: {error}")

    def _node(self, address: Address) -> RedisClient:
        if address not in self._nodes:
            self._nodes[address] = RedisClient(RedisUrl("single", [address], self._url.options))
        return self._nodes[address]

    def _discovered(self, most_seconds: float) -> _Topology:
        known = self._topology
        if known and not self._stale and time.monotonic() - known.found_at < most_seconds:
            return known
        if ON_EVENT_LOOP.get():
            raise WouldBlock(f"the nodes of the Redis Cluster at {self.place} must be found first")
        others = [*known.primaries, *known.replicas] if known else []
        random.shuffle(others)  # so that one that hangs is not always asked first
        self._topology, self._stale = self._discover([*others, *self._url.addresses]), False
        return self._topology

    def _discover(self, addresses: list[Address]) -> _Topology:
        timeouts: dict[str, Any] = dict.fromkeys(
            ("socket_timeout", "socket_connect_timeout"), DISCOVERY_TIMEOUT_SECONDS
        )
        nodes = [ClusterNode(*address) for address in addresses]
        try:
            found = NodesManager(nodes, from_url=True, **(timeouts | self._url.options))
        except RedisClusterException as error:
            raise Unavailable(
                f"cannot use the Redis Cluster at {self.place}: {error.__cause__ or error}"
            ) from None
        finally:
            for node in nodes:
                if node.redis_connection:
                    node.redis_connection.connection_pool.disconnect()
        groups = {group[0].name: group for group in found.slots_cache.values()}
        places = {name: [(node.host, node.port) for node in group] for name, group in groups.items()}
        return _Topology(
            {slot: places[group[0].name][0] for slot, group in found.slots_cache.items()},
            [primary for primary, *_ in places.values()],
            [replica for _, *replicas in places.values() for replica in replicas],
            {primary for primary, *replicas in places.values() if replicas},
            time.monotonic(),
        )


def open_redis(url: str) -> RedisClient | ClusterClient:
    parsed = RedisUrl.parse(url)
    return ClusterClient(parsed) if parsed.kind == "cluster" else RedisClient(parsed)
