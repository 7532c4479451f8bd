"""Runs Apache Kafka, Redis, an object store and Prometheus on loopback, with neither Docker nor root.

Tests and benchmarks import the classes: `with Kafka(folder) as kafka: print(kafka.address)`.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

if not __package__:  # run as a script
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from deploy.servers.kafka import Kafka, KafkaCluster
from deploy.servers.process import HOST, Certificate, Group, Server, end, free_port, running
from deploy.servers.programs import DEPLOY, Missing, ServiceError, java, program, user_folder
from deploy.servers.prometheus import Prometheus
from deploy.servers.redis import Redis
from deploy.servers.redis_groups import RedisCluster, RedisSentinels
from deploy.servers.seaweedfs import SeaweedFS

__all__ = [
    "Certificate",
    "Kafka",
    "KafkaCluster",
    "Missing",
    "Prometheus",
    "Redis",
    "RedisCluster",
    "RedisSentinels",
    "SeaweedFS",
    "Server",
    "ServiceError",
    "free_port",
    "program",
]
PROGRAMS = ("redis-server", "prometheus", "promtool", "weed")
SETTINGS_FILE = "reviewstream.toml"


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    state = user_folder("XDG_STATE_HOME", ".local/state") / "services"
    options.add_argument("action", choices=["fetch", "start", "stop", "status"])
    options.add_argument("--folder", type=Path, default=state, help="holds the servers' data and logs")
    options.add_argument("--brokers", type=int, default=1, metavar="COUNT", help="how many Kafka brokers")
    options.add_argument("--redis-cluster", action="store_true", help="three primaries, each with a replica")
    options.add_argument("--s3", action="store_true", help="also start an object store")
    for name, port in {"kafka": 9092, "redis": 6379, "s3": 8333, "prometheus": 9090}.items():
        options.add_argument(f"--{name}-port", type=int, default=port, metavar="PORT", help="0 picks one")
    options.add_argument("--scrape", default=f"{HOST}:8000", help="host:port, with commas between several")
    return options


def wanted(args: argparse.Namespace) -> list[Server | Group]:
    folder, cluster = args.folder, RedisCluster(args.folder / "redis-cluster")
    cluster.first_port = args.redis_port
    brokers = KafkaCluster(folder / "kafka-cluster", args.brokers, args.kafka_port)
    return [
        brokers if args.brokers > 1 else Kafka(folder / "kafka", args.kafka_port),
        cluster if args.redis_cluster else Redis(folder / "redis", args.redis_port),
        *([SeaweedFS(folder / "s3", args.s3_port)] if args.s3 else []),
        Prometheus(
            folder / "prometheus", args.scrape.split(","), [DEPLOY / "alerts.yml"], 5, args.prometheus_port
        ),
    ]


def started_in(folder: Path) -> list[Path]:
    """The folder of each server that has been started in or below this one."""
    return sorted(path.parent for depth in ("", "*/", "*/*/") for path in folder.glob(f"{depth}pid"))


def end_all(folder: Path) -> None:
    """Together, since a broker that is left without a quorum is slow to stop."""
    folders = started_in(folder)
    with ThreadPoolExecutor(len(folders) or 1) as threads:
        list(threads.map(end, folders))


def addresses(folder: Path) -> list[str]:
    return [state[1] for state in map(running, started_in(folder)) if state]


def command_line(folder: Path) -> str | None:
    """What starts the service on these servers. The object store's key goes into a file."""
    brokers = addresses(folder / "kafka-cluster") or addresses(folder / "kafka")
    nodes, single = addresses(folder / "redis-cluster"), addresses(folder / "redis")
    if not (brokers and (nodes or single)):
        return None
    redis = f"redis+cluster://{','.join(nodes)}" if nodes else f"redis://{single[0]}/0"
    command = ["reviewstream", "up", "--kafka", ",".join(brokers), "--redis", redis]
    for address in addresses(folder / "s3"):
        store = SeaweedFS(folder / "s3", int(address.rpartition(":")[2]))
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in store.settings.items())
        (store.folder / SETTINGS_FILE).write_text(f"[s3]\n{table}")
        command += ["--storage", store.url, "--config", str(store.folder / SETTINGS_FILE)]
    return shlex.join(command)


def main() -> int:
    args = parser().parse_args()
    steps: dict[str, list[Callable[[], object]]] = {
        "fetch": [java, *(partial(program, name) for name in PROGRAMS)],
        "start": [partial(each.start, detach=True) for each in wanted(args) if not addresses(each.folder)],
        "stop": [partial(end_all, args.folder)],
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

    states = {str(folder.relative_to(args.folder)): running(folder) for folder in started_in(args.folder)}
    for name, state in states.items():
        print(f"{name:<22}" + (f"{state[1]}, pid {state[0]}" if state else "stopped"))
    if command := command_line(args.folder):
        print(f"\n{command}")
    return failed or (args.action == "status" and not (states and all(states.values())))


if __name__ == "__main__":
    sys.exit(main())
