"""A deployment on its own Kafka and Redis that meets rounds of faults, and is checked after each."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import httpx
import polars as pl

from benchmarks.faults.injection import REPLICAS, ROLES, SESSION_SECONDS, TARGETS, Fault, Replica, inject
from benchmarks.faults.ledger import Ledger, Rejects, expect, item_summaries
from benchmarks.faults.producers import HttpProducer, TopicProducer, profile
from deploy.services import Kafka, Redis, Server
from reviewcore.archive import Archive
from reviewcore.contract.events import Review
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import Kind
from streams.generator import generate
from tests.support.service import Deployment

STALL_SECONDS = 90.0  # from the end of a round's faults until all is learned and every role reports
POLL_SECONDS = 0.1
# A killed broker waits for its old session to end before it starts.
BROKER = {"broker.session.timeout.ms": "2000"}

Result = TypeVar("Result")


class Stall(AssertionError):
    pass


class Trial:
    def __init__(
        self,
        shop: Deployment,
        servers: dict[str, Server],
        seed: int,
        stall_seconds: float,
        cleanup: ExitStack,
    ) -> None:
        self._stall_seconds = stall_seconds
        self.service, self._shop = shop.up(), shop
        self._replicas = {target: Replica(shop, role) for target, role in REPLICAS.items()}
        self._owners = dict.fromkeys(ROLES, self.service) | self._replicas | servers
        self._log = cleanup.enter_context(shop.log())
        texts = [event.text for batch in generate(500, seed) for event in batch if isinstance(event, Review)]
        self.http = HttpProducer(Ledger("http", seed, texts), seed, self.service.url)
        topic = TopicProducer(Ledger("kafka", seed, texts), seed, servers["Kafka"].address, "reviews")
        self._producers = [self.http, cleanup.enter_context(closing(topic))]
        self.ledgers = [producer.ledger for producer in self._producers]
        self.rejects = Rejects()
        self._offsets = [0] * self._log.partitions("reviews")
        self._deadline = time.monotonic() + self._stall_seconds
        self._await("every worker to work", lambda: self._every_worker_works(since=0))

    def run(self, faults: list[Fault]) -> None:
        """Events flow during the faults and the recovery. Then everything must be learned, and be right."""
        stop, give_up = threading.Event(), threading.Event()
        with ThreadPoolExecutor(len(self._producers) + len(TARGETS)) as threads:
            sending = [threads.submit(producer.produce, stop, give_up) for producer in self._producers]
            try:
                injecting = [
                    threads.submit(inject, own, self._owners[target])
                    for target in TARGETS
                    if (own := [fault for fault in faults if fault.target == target])
                ]
                for each in injecting:
                    each.result()
                self._deadline, ended = time.monotonic() + self._stall_seconds, time.time()
                self._await("every worker to work", lambda: self._every_worker_works(since=ended))
                stop.set()
                done, unfinished = wait(sending, self._stall_seconds, FIRST_EXCEPTION)
                for each in done:
                    each.result()
                if unfinished:
                    raise Stall("a write is not acknowledged")
            finally:
                stop.set()
                give_up.set()
        self.check()

    def check(self) -> None:
        """The counts, every item's profile, and those of the users who changed since the last check."""
        stats = self._await(
            "pending to be 0", lambda: (found := self.service.stats()).get("pending") == 0 and found
        )
        self._await("the topic to be read", self._count_rejects)
        items = item_summaries(self.ledgers)
        expect("the number of reviews", stats["reviews"], sum(count for count, _ in items.values()))
        expect("the number of rejects", stats["rejected"], self.rejects.count)
        expected = {("item", item): summary for item, summary in items.items()}
        for ledger in self.ledgers:
            expected |= {("user", user): ledger.user(user) for user in ledger.changed}
            ledger.changed.clear()
        for (side, name), summary in expected.items():
            found = self._await("a profile", lambda key=(side, name): profile(self.service.http, *key))
            expect(f"the profile of {name}", found, summary)

    def check_everything(self) -> None:
        """Also every user, and that the archive has each acknowledged review once, but for the erased."""
        self._deadline = time.monotonic() + self._stall_seconds
        for ledger in self.ledgers:
            ledger.changed.update(ledger.standing, ledger.erased)
        self.check()
        expect("what Kafka is said to have lost", self.service.get("/v1/status")["lost"], {})
        logs = "".join(path.read_text() for path in self._shop.folder.glob("*.log"))
        expect("the number of tracebacks in the logs", logs.count("Traceback (most recent"), 0)
        erased = {user for ledger in self.ledgers for user in ledger.erased}
        self._await(
            "the erased to leave the archive", lambda: erased.isdisjoint(row[0] for row in self._archived())
        )
        versions = sorted(row for ledger in self.ledgers for row in ledger.versions if row[0] not in erased)
        archived = self._archived()
        expect("what the archive lacks or adds", set(versions) ^ set(archived), set())
        expect("the number of archived reviews", len(archived), len(versions))

    def _archived(self) -> list[tuple[str, str, float]]:
        events = Archive(self._shop.settings.data_dir).scan()
        return (
            events.filter(pl.col("kind") == Kind.REVIEW.value).select("user", "item", "time").collect().rows()
        )

    def _every_worker_works(self, since: float) -> bool:
        """By the reports of the processes that run now, and not of those that were killed."""
        self.service.check()
        children = {line["role"]: line["pid"] for line in self.service.logged("started")}
        del children["server"]  # which answers
        running = {*children.values(), *(replica.running().pid for replica in self._replicas.values())}
        beats = [
            beat
            for beat in self.service.get("/v1/status")["workers"]
            if int(beat["instance"].rpartition(":")[2]) in running
            and beat["ready"]
            and beat["progressed"] > since
        ]
        return (
            len(beats) == len(running)
            and {beat["role"] for beat in beats if not beat["standby"]} == children.keys()
        )

    def _count_rejects(self) -> bool:
        for partition in range(len(self._offsets)):
            while messages := self._log.read("reviews", partition, self._offsets[partition], 10_000):
                for message in messages:
                    self.rejects.read(message.value)
                self._offsets[partition] = messages[-1].offset + 1
        return True

    def _await(self, what: str, attempt: Callable[[], Result]) -> Result:
        """Gives the first true result. A server that is still starting may refuse, but nothing may fail."""
        while time.monotonic() < self._deadline:
            with suppress(httpx.TransportError, Unavailable):
                try:
                    if result := attempt():
                        return result
                except httpx.HTTPStatusError as error:
                    expect("the status of a failed read", error.response.status_code, 503)
            time.sleep(POLL_SECONDS)
        raise Stall(f"waited {self._stall_seconds:g} s for {what}")


@contextmanager
def trial(
    folder: Path, seed: int, towers: bool = False, stall_seconds: float = STALL_SECONDS
) -> Iterator[Trial]:
    """The trainer is at work: it learns aspects, and has old reviews analysed again."""
    with ExitStack() as cleanup:
        kafka, redis = Kafka(folder / "kafka", extra=BROKER), Redis(folder / "redis")
        for server in (kafka, redis):
            cleanup.callback(server.start().kill)
        shop = Deployment(
            folder / "service",
            kafka.address,
            redis.url,
            pipeline={"session_seconds": SESSION_SECONDS},
            server={"wait_seconds": 1},
            learning={"pinned": False, "towers": towers},
        )
        yield Trial(
            cleanup.enter_context(shop), {"Kafka": kafka, "Redis": redis}, seed, stall_seconds, cleanup
        )
