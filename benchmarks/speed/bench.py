"""What the speed benchmarks share: real services, a running shop, clocks and the printed rows."""

import functools
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
import redis

from benchmarks.inputs import HOTELS
from deploy.services import Kafka, Redis
from reviewcore.contract.events import Event, View
from reviewstream.client import KafkaSender
from tests.support.service import Deployment, Process, wait_until

HOTEL_REVIEWS = 121_571
ROLES = ("analyser", "learner", "writer", "trainer", "server")
LONGEST_SECONDS = 1800
VIEWS_A_VISITOR, VIEWS_START = 5, 1.7e9


def show(measure: str, value: float, unit: str, baseline: float | None = None) -> None:
    beside = f"   baseline {_rounded(baseline)}   ratio {value / baseline:.2f}" if baseline else ""
    print(f"{measure:<62} {_rounded(value):>9} {unit}{beside}", flush=True)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def generated_views(visitors: int, items: int = 10_000) -> Iterator[list[Event]]:
    """Five views by each visitor, a thousand visitors at a time, with popularity falling as 1 / rank."""
    random, at_once = np.random.default_rng(0), 1000
    for first in range(0, visitors, at_once):
        ranks = (items ** random.random(VIEWS_A_VISITOR * at_once)).astype(int).tolist()
        yield [
            View(f"visitor-{first + n % at_once}", f"i{rank}", VIEWS_START + first + n / VIEWS_A_VISITOR)
            for n, rank in enumerate(ranks)
        ]


def settle(service: Process) -> None:
    wait_until(lambda: service.stats().get("pending") == 0, "pending to be 0", LONGEST_SECONDS)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


@dataclass
class Bench:
    folder: Path
    kafka: Kafka
    redis: Redis
    scale: float  # of the generated inputs
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def size(self, count: int) -> int:
        return int(count * self.scale)

    @functools.cached_property
    def plain_rate(self) -> float:
        """The best of three runs."""
        command = [sys.executable, "-m", "benchmarks.peers.plain_pipeline", HOTELS, str(self.redis.port)]
        return max(float(subprocess.check_output(command, stderr=subprocess.DEVNULL)) for _ in range(3))

    @property
    def redis_bytes(self) -> int:
        return redis.Redis.from_url(self.redis.url).info("memory")["used_memory"]

    @contextmanager
    def shop(self, embedded: bool = False, **tables: dict) -> Iterator[Deployment]:
        """A new deployment with the default settings, on an empty Redis."""
        redis.Redis.from_url(self.redis.url).flushall()
        name = f"benchmark_{next(self._numbers):02d}"  # as long as the default name, which every key bears
        servers = () if embedded else (self.kafka.address, self.redis.url, name)
        tables["learning"] = {"pinned": False} | tables.get("learning", {})
        deployment = Deployment(self.folder / name, *servers, **tables)
        try:
            yield deployment
        finally:
            with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
                deployment.__exit__()


def warmed(shop: Deployment, service: Process | None = None) -> Process:
    """A running service whose start-up work, Feast's included, is over."""
    service = service or shop.up()
    service.send({"type": "item", "item": "warm-up"})
    settle(service)
    return service


def fill(shop: Deployment, service: Process, batches: Iterable[list[Event]]) -> None:
    with KafkaSender(shop.settings) as sender:
        for batch in batches:
            sender.send(batch)
    settle(service)
