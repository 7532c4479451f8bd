"""Runs Apache Kafka, Redis and Prometheus on loopback, with neither Docker nor root.

Tests and benchmarks import the classes: `with Kafka(folder) as kafka: print(kafka.address)`.
"""

import argparse
import fcntl
import hashlib
import itertools
import json
import os
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30
FAILURE_MILLISECONDS = 2000  # of silence, after which a Redis primary is replaced
FAILURE = re.compile(r"\berror\b|^E: |Exception|Failed", re.IGNORECASE)
DEBIAN_PACKAGES = {"redis-server": ("redis-server", "redis-tools"), "prometheus": ("prometheus",)}
# The quick compiler and the serial collector start soonest, and leave the cores to the service.
JVM = ("-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


class ServiceError(Exception):
    """A failure that one line explains."""


class Missing(ServiceError):
    """A program is not installed and cannot be fetched."""


class Certificate(NamedTuple):
    """PEM files: a certificate for 127.0.0.1 that is its own authority, and its PKCS #8 key."""

    cert: Path
    key: Path


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).resolve() / "reviewstream"


def run(*command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ServiceError(f"{Path(command[0]).name} failed: {last_words(done.stdout + done.stderr)}")


def last_words(output: str) -> str:
    """The line of a program's output that most likely says why it failed."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if FAILURE.search(line)), lines[-1]).strip()[:400]


def cached(name: str, download: Callable[[Path], None]) -> Path:
    """The cache folder `name`, filled once however many processes ask for it."""
    folder = user_folder("XDG_CACHE_HOME", ".cache") / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            download(folder)
            (folder / "complete").touch()
    return folder


def tool(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise Missing(f"no {name}")


def from_debian(package: str, folder: Path) -> None:
    """Unpacks a package and the libraries that this system lacks. Nothing is installed or started."""
    scratch = folder / "apt"
    apt = [tool("apt-get"), "-qq", "-oDebug::NoLocking=1", f"-oDir::Cache={scratch}"]
    apt += [f"-oDir::State::Lists={scratch}/lists", "--no-install-recommends"]
    for part in ("apt/lists/partial", "apt/archives/partial", "bin"):
        (folder / part).mkdir(parents=True)
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--reinstall", *DEBIAN_PACKAGES[package])
    for archive in scratch.glob("archives/*.deb"):
        run("dpkg", "-x", archive, folder)
    shutil.rmtree(scratch)

    libraries = shlex.quote(":".join({str(path.parent) for path in folder.rglob("lib*.so*")}))
    for binary in folder.glob("usr/bin/*"):
        launcher = folder / "bin" / binary.name
        launcher.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {shlex.quote(str(binary))} "$@"\n')
        launcher.chmod(0o755)


def from_conda(package: str, folder: Path) -> None:
    run(
        tool("micromamba"), "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", package
    )


def program(name: str) -> str:
    """The path of redis-server, prometheus or promtool: from PATH, or else fetched."""
    if path := shutil.which(name):
        return path
    package = "prometheus" if name == "promtool" else name
    reasons = []
    for source in (from_debian,) if name == "promtool" else (from_debian, from_conda):
        try:
            folder = cached(f"{package}-{source.__name__}", partial(source, package))
            return tool(str(folder / "bin" / name))
        except ServiceError as error:
            reasons.append(str(error))
    raise Missing(f"install {name} and put it on PATH: it cannot be fetched ({'; '.join(reasons)})")


def java() -> list[str]:
    """The command that runs a class of Kafka's, whose jars Maven fetches."""
    pom = HERE / "pom.xml"

    def download(folder: Path) -> None:
        run(tool("mvn"), "-B", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    try:
        binary = tool("java")
        jars = cached("kafka-" + hashlib.sha256(pom.read_bytes()).hexdigest()[:12], download)
    except ServiceError as error:
        raise Missing(f"install Java 17 or later and Maven, which fetches Kafka ({error})") from None
    return [binary, *JVM, f"-Dlog4j2.configurationFile={HERE}/log4j2.properties", "-cp", f"{jars}/*"]


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


# Below the range that outgoing connections draw from, so that none takes a stopped server's port.
PORTS = itertools.cycle(random.SystemRandom().sample(range(15000, 32000), 17000))


def free_port() -> int:
    return next(filter(is_free, PORTS))


def running(folder: Path) -> tuple[int, str] | None:
    """The process id and address of the server in this folder, if it is alive.

    A server inherits a lock on its pid file and holds it until it ends, so an id that has since
    passed to another process is never taken for ours.
    """
    with suppress(FileNotFoundError), (folder / "pid").open() as record:
        try:
            fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            with suppress(ValueError):  # still empty while the server is being launched
                pid, address = record.read().split()
                return int(pid), address
    return None


def wait_for_end(folder: Path) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while running(folder) and time.monotonic() < deadline:
        time.sleep(0.02)


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise ServiceError("the Redis servers did not find each other")
        time.sleep(0.1)


def end(folder: Path) -> None:
    """Stops a server that another process started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if server := running(folder):
            with suppress(ProcessLookupError):
                os.kill(server[0], number)
        wait_for_end(folder)


class Server(ABC):
    """One process, with its data and `server.log` in `folder`. It restarts on the same port and data."""

    ready: str  # what it logs once it answers

    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.folder = Path(folder).resolve()
        self.log = self.folder / "server.log"
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def prepare(self) -> list[str]:
        """Writes the configuration, and gives the command to run."""

    def start(self, detach: bool = False) -> Self:
        """Returns once the server answers. A detached one outlives the terminal."""
        name = type(self).__name__
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "pid").open("a") as record, self.log.open("ab") as log:
            try:
                fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ServiceError(f"{name} is already running in {self.folder}") from None
            record.truncate(0)
            if not is_free(self.port):
                raise ServiceError(f"{name} cannot start: port {self.port} is taken")
            logged = log.tell()
            self.process = subprocess.Popen(
                self.prepare(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[record.fileno()],
                start_new_session=detach,
            )
            record.write(f"{self.process.pid} {self.address}\n")

        deadline = time.monotonic() + START_SECONDS
        try:
            while self.ready not in (output := self.log.read_bytes()[logged:].decode(errors="replace")):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise ServiceError(f"{name} did not start: {last_words(output)} (see {self.log})")
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
            wait_for_end(self.folder)  # a child that Redis forked to rewrite its log may linger

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


def quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


class Kafka(Server):
    """A KRaft node. `sasl` is a user and password for the PLAIN mechanism. `extra` is further settings."""

    ready = "Kafka Server started"

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        sasl: tuple[str, str] | None = None,
        tls: Certificate | None = None,
        extra: dict[str, str] | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.sasl, self.tls, self.extra = sasl, tls, extra or {}
        self.protocol = ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT")

    def prepare(self) -> list[str]:
        controller = f"{HOST}:{free_port()}"
        settings = {
            "log.dirs": str(self.folder / "data"),
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "listener.security.protocol.map": f"CLIENT:{self.protocol},CONTROLLER:PLAINTEXT",
            **self.extra,
        }
        if self.sasl:
            user, password = map(quoted, self.sasl)
            settings["sasl.enabled.mechanisms"] = settings["sasl.mechanism.inter.broker.protocol"] = "PLAIN"
            settings["listener.name.client.plain.sasl.jaas.config"] = (
                "org.apache.kafka.common.security.plain.PlainLoginModule required "
                f"username={user} password={password} {quoted('user_' + self.sasl[0])}={password};"
            )
        if self.tls:
            settings["ssl.keystore.type"] = settings["ssl.truststore.type"] = "PEM"
            settings["ssl.keystore.key"] = self.tls.key.read_text()
            settings["ssl.keystore.certificate.chain"] = self.tls.cert.read_text()
            settings["ssl.truststore.certificates"] = self.tls.cert.read_text()

        # A properties file reads JSON's escapes.
        added = "".join(f"{key}={json.dumps(value)[1:-1]}\n" for key, value in settings.items())
        config = self.folder / "server.properties"
        config.write_text((HERE / "kafka.properties").read_text() + added)
        if not (self.folder / "data" / "meta.properties").exists():
            cluster = uuid.uuid4().hex[:22]
            run(*java(), "kafka.tools.StorageTool", "format", "-t", cluster, "-c", config)
        return [*java(), "kafka.Kafka", str(config)]


class Redis(Server):
    """`url` holds the password and, for TLS, the certificate to trust. `extra` is further settings."""

    ready = "Ready to accept connections"

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        password: str | None = None,
        tls: Certificate | None = None,
        extra: Sequence[str] = (),
    ) -> None:
        super().__init__(folder, port)
        self.password, self.tls, self.extra = password, tls, extra
        self._client: Any = None
        place = (f":{quote(password, safe='')}@" if password else "") + f"{self.address}/0"
        self.url = f"rediss://{place}?ssl_ca_certs={quote(str(tls.cert))}" if tls else f"redis://{place}"

    def prepare(self) -> list[str]:
        settings: dict[str, object] = {"bind": HOST, "port": 0 if self.tls else self.port}
        if self.password:
            settings["requirepass"] = self.password
        if self.tls:
            settings |= {"tls-port": self.port, "tls-auth-clients": "no"}
            settings |= {"tls-cert-file": self.tls.cert.resolve(), "tls-key-file": self.tls.key.resolve()}
        lines = [*(f"{key} {quoted(value)}" for key, value in settings.items()), *self.extra]
        return self.configure("".join(f"{line}\n" for line in lines))

    def configure(self, added: str) -> list[str]:
        (self.folder / "redis.conf").write_text((HERE / "redis.conf").read_text() + added, "utf-8")
        return [program("redis-server"), "redis.conf"]

    def ask(self, *command: object, text: bool = True) -> Any:
        """Sends one command, and gives the reply as it comes."""
        import redis  # the command line works without it

        if self._client is None:
            self._client = redis.Redis.from_url(self.url, decode_responses=True, socket_timeout=STOP_SECONDS)
            self._client.response_callbacks.clear()
        return self._client.execute_command(*command, **({} if text else {"NEVER_DECODE": True}))


class Sentinel(Redis):
    ready = "+monitor master"

    def configure(self, added: str) -> list[str]:
        (self.folder / "sentinel.conf").write_text(added, "utf-8")
        return [program("redis-server"), "sentinel.conf", "--sentinel"]


class RedisGroup(ABC):
    """Several servers that `url` names together. `nodes` are those that hold data."""

    url: str

    def __init__(self, folder: Path, password: str | None = None, tls: Certificate | None = None) -> None:
        self.folder, self.password, self.tls = Path(folder).resolve(), password, tls
        self.nodes: list[Redis] = []
        self.sentinels: list[Redis] = []

    @abstractmethod
    def form(self) -> None:
        """Starts the servers, and waits until they could fail over."""

    def start(self) -> Self:
        try:
            self.form()
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self) -> None:
        for server in (*self.sentinels, *self.nodes):
            server.kill()

    def primaries(self) -> list[Redis]:
        return [node for node in self.nodes if node.process and node.ask("ROLE")[0] == "master"]

    def wait_for_replicas(self) -> None:
        live = [node for node in self.nodes if node.process]
        wait_for(
            lambda: all(
                role[0] == "master" or role[3] == "connected" for role in (node.ask("ROLE") for node in live)
            )
        )

    def add_node(self, *extra: str) -> Redis:
        extra += ("repl-diskless-sync-delay 0", "repl-ping-replica-period 1")
        if self.password:
            extra += (f"masterauth {quoted(self.password)}",)
        if self.tls:
            extra += self.tls_between_servers(self.tls)
        self.nodes.append(
            Redis(self.folder / f"node-{len(self.nodes)}", None, self.password, self.tls, extra)
        )
        return self.nodes[-1].start()

    @staticmethod
    def tls_between_servers(tls: Certificate) -> tuple[str, ...]:
        return "tls-replication yes", "tls-cluster yes", f"tls-ca-cert-file {quoted(tls.cert.resolve())}"

    def url_of(self, kind: str, servers: Sequence[Redis], path: str = "") -> str:
        hosts = ",".join(server.address for server in servers)
        return servers[0].url.replace("://", f"+{kind}://").replace(f"{servers[0].address}/0", hosts + path)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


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

    def form(self) -> None:
        buses = [free_port() for _ in range(2 * self.size)]
        for bus in buses:
            node = self.add_node(
                "cluster-enabled yes", f"cluster-port {bus}", f"cluster-node-timeout {FAILURE_MILLISECONDS}"
            )
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", len(self.nodes))
            for other, other_bus in zip(self.nodes[:-1], buses, strict=False):
                node.ask("CLUSTER", "MEET", HOST, other.port, other_bus)
        for number, (primary, replica) in enumerate(
            zip(self.nodes[: self.size], self.nodes[self.size :], strict=True)
        ):
            first, end = (self.slots * edge // self.size for edge in (number, number + 1))
            primary.ask("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            identity = primary.ask("CLUSTER", "MYID")
            wait_for(lambda: identity in replica.ask("CLUSTER", "NODES"))  # noqa: B023
            replica.ask("CLUSTER", "REPLICATE", identity)
        self.wait_for_replicas()
        self.url = self.url_of("cluster", self.nodes[: self.size])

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


class Prometheus(Server):
    """Scrapes each host:port in `targets` as the job `reviewstream`, every `interval` seconds."""

    ready = "Server is ready to receive web requests"

    def __init__(
        self,
        folder: Path,
        targets: Sequence[str] = (),
        rules: Sequence[Path] = (),
        interval: float = 1,
        port: int | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.targets, self.rules, self.interval = targets, rules, interval
        self.url = f"http://{self.address}"

    def prepare(self) -> list[str]:
        every = f"{round(self.interval * 1000)}ms"
        config = {
            "global": {"scrape_interval": every, "evaluation_interval": every},
            "rule_files": [str(Path(rule).resolve()) for rule in self.rules],
            "scrape_configs": [{"job_name": "reviewstream", "static_configs": [{"targets": self.targets}]}],
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config, indent=2))  # JSON is YAML
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return [program("prometheus"), *flags, f"--web.listen-address={self.address}"]


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    state = user_folder("XDG_STATE_HOME", ".local/state") / "services"
    options.add_argument("action", choices=["fetch", "start", "stop", "status"])
    options.add_argument("--folder", type=Path, default=state, help="holds the servers' data and logs")
    for name, port in {"kafka": 9092, "redis": 6379, "prometheus": 9090}.items():
        options.add_argument(f"--{name}-port", type=int, default=port, metavar="PORT", help="0 picks one")
    options.add_argument("--scrape", default=f"{HOST}:8000", help="host:port, with commas between several")
    return options


def main() -> int:
    args = parser().parse_args()
    rules = list(HERE.glob("alerts.yml"))
    servers = [
        Kafka(args.folder / "kafka", args.kafka_port),
        Redis(args.folder / "redis", args.redis_port),
        Prometheus(args.folder / "prometheus", args.scrape.split(","), rules, 5, args.prometheus_port),
    ]
    steps: dict[str, list[Callable[[], object]]] = {
        "fetch": [java, *(partial(program, name) for name in ("redis-server", "prometheus", "promtool"))],
        "start": [partial(server.start, detach=True) for server in servers if not running(server.folder)],
        "stop": [partial(end, server.folder) for server in servers],
        "status": [],
    }
    failed = False
    for step in steps[args.action]:
        try:
            step()
        except (ServiceError, OSError) as error:
            print(error, file=sys.stderr)
            failed = True
    if args.action == "fetch":
        return failed

    kafka, redis, _ = states = [running(server.folder) for server in servers]
    for server, state in zip(servers, states, strict=True):
        print(f"{server.folder.name:<11}" + (f"{state[1]}, pid {state[0]}" if state else "stopped"))
    if kafka and redis:
        print(f"\nreviewstream up --kafka {kafka[1]} --redis redis://{redis[1]}/0")
    return failed or (args.action == "status" and not all(states))


if __name__ == "__main__":
    sys.exit(main())
