"""Redis with replicas: behind Sentinel, or as a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from deploy.servers.process import (
    HOST,
    STOP_SECONDS,
    Certificate,
    Group,
    Server,
    lasting_ports,
    quoted,
    wait_for,
)
from deploy.servers.redis import Redis, Sentinel

FAILURE_MILLISECONDS = 2000  # of silence, after which a primary is replaced


class RedisGroup(Group):
    """Several servers that `url` names together. `nodes` are those that hold data."""

    url: str

    def __init__(self, folder: Path, password: str | None = None, tls: Certificate | None = None) -> None:
        super().__init__(folder)
        self.password, self.tls = password, tls
        self.nodes: list[Redis] = []
        self.sentinels: list[Redis] = []

    @property
    def servers(self) -> Sequence[Server]:
        return [*self.sentinels, *self.nodes]

    def primaries(self) -> list[Redis]:
        return [node for node in self.nodes if node.process and node.ask("ROLE")[0] == "master"]

    def wait_for_replicas(self) -> None:
        live = [node for node in self.nodes if node.process]
        wait_for(
            lambda: all(
                role[0] == "master" or role[3] == "connected" for role in (node.ask("ROLE") for node in live)
            )
        )

    def add_node(self, *extra: str, port: int | None = None) -> Redis:
        extra += ("repl-diskless-sync-delay 0", "repl-ping-replica-period 1")
        if self.password:
            extra += (f"masterauth {quoted(self.password)}",)
        if self.tls:
            extra += self.tls_between_servers(self.tls)
        self.nodes.append(
            Redis(self.folder / f"node-{len(self.nodes)}", port, self.password, self.tls, extra)
        )
        return self.nodes[-1].start(self.detach)

    @staticmethod
    def tls_between_servers(tls: Certificate) -> tuple[str, ...]:
        return "tls-replication yes", "tls-cluster yes", f"tls-ca-cert-file {quoted(tls.cert.resolve())}"

    def url_of(self, kind: str, servers: Sequence[Redis], path: str = "") -> str:
        hosts = ",".join(server.address for server in servers)
        return servers[0].url.replace("://", f"+{kind}://").replace(f"{servers[0].address}/0", hosts + path)


class RedisSentinels(RedisGroup):
    """A primary, its replica and three Sentinels. The password is also the Sentinels'."""

    name = "shop"

    def form(self) -> None:
        primary = self.add_node()
        self.add_node(f"replicaof {HOST} {primary.port}")
        self.wait_for_replicas()
        extra = [
            f"sentinel monitor {self.name} {HOST} {primary.port} 2",
            f"sentinel down-after-milliseconds {self.name} {FAILURE_MILLISECONDS}",
            f"sentinel failover-timeout {self.name} {2 * FAILURE_MILLISECONDS}",
            *([f"sentinel auth-pass {self.name} {quoted(self.password)}"] if self.password else []),
            *(self.tls_between_servers(self.tls) if self.tls else []),
        ]
        for number in range(3):
            self.sentinels.append(
                Sentinel(self.folder / f"sentinel-{number}", None, self.password, self.tls, extra)
            )
            self.sentinels[-1].start()
        wait_for(
            lambda: all(len(each.ask("SENTINEL", "SENTINELS", self.name)) == 2 for each in self.sentinels)
        )
        wait_for(
            lambda: all("ok" in str(each.ask("SENTINEL", "REPLICAS", self.name)) for each in self.sentinels)
        )
        self.url = self.url_of("sentinel", self.sentinels, f"/{self.name}")
        if self.password:
            self.url += f"{'&' if self.tls else '?'}sentinel_password={quote(self.password, safe='')}"


class RedisCluster(RedisGroup):
    """Three primaries, each with a replica. It needs Redis 7."""

    size, slots = 3, 16384
    first_port: int | None = None

    def form(self) -> None:
        """In a folder that it has used before, the nodes know each other already."""
        ports = lasting_ports(self.folder, 4 * self.size, self.first_port)
        buses = ports[2 * self.size :]
        for port, bus in zip(ports, buses, strict=False):
            settings = f"cluster-port {bus}", f"cluster-node-timeout {FAILURE_MILLISECONDS}"
            self.add_node("cluster-enabled yes", *settings, port=port)
        if not self.nodes[0].ask("CLUSTER", "SLOTS"):
            self._join(buses)
        self.wait_for_replicas()
        self.url = self.url_of("cluster", self.nodes[: self.size])

    def _join(self, buses: Sequence[int]) -> None:
        for number, node in enumerate(self.nodes):
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            for other, other_bus in zip(self.nodes[:number], buses, strict=False):
                node.ask("CLUSTER", "MEET", HOST, other.port, other_bus)
        for number, (primary, replica) in enumerate(
            zip(self.nodes[: self.size], self.nodes[self.size :], strict=True)
        ):
            first, end = (self.slots * edge // self.size for edge in (number, number + 1))
            primary.ask("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            identity = primary.ask("CLUSTER", "MYID")
            wait_for(lambda: identity in replica.ask("CLUSTER", "NODES"))  # noqa: B023
            replica.ask("CLUSTER", "REPLICATE", identity)

    def wait_for_replicas(self) -> None:
        """And until every node knows of every live one."""
        super().wait_for_replicas()
        live = [node for node in self.nodes if node.process]

        def knows_all(node: Redis) -> bool:
            ports = {port for _, _, *group in node.ask("CLUSTER", "SLOTS") for _, port, *_ in group}
            return ports == {each.port for each in live} and "cluster_state:ok" in node.ask("CLUSTER", "INFO")

        wait_for(lambda: all(map(knows_all, live)))

    def owner(self, slot: int) -> Redis:
        ranges = self.primaries()[0].ask("CLUSTER", "SLOTS")
        port = next(primary[1] for first, last, primary, *_ in ranges if first <= slot <= last)
        return next(node for node in self.nodes if node.port == port)

    @contextmanager
    def moving(self, slot: int) -> Iterator[None]:
        """Moves a slot to another primary. Within the block, half of its keys have gone."""
        source = self.owner(slot)
        target, *others = (node for node in self.primaries() if node is not source)
        source_id, target_id = (node.ask("CLUSTER", "MYID") for node in (source, target))
        login = ("AUTH", self.password) if self.password else ()

        def migrate(most: int) -> bool:
            if keys := source.ask("CLUSTER", "GETKEYSINSLOT", slot, most, text=False):
                source.ask("MIGRATE", HOST, target.port, "", 0, STOP_SECONDS * 1000, *login, "KEYS", *keys)
            return bool(keys)

        target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        half = source.ask("CLUSTER", "COUNTKEYSINSLOT", slot) // 2 + 1
        migrate(half)
        try:
            yield
        finally:
            while migrate(half):
                pass
            for node in (target, source, *others):
                node.ask("CLUSTER", "SETSLOT", slot, "NODE", target_id)
