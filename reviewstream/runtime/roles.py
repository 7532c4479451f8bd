"""Builds each worker role. A role imports its own libraries, and only when it starts."""

import gc
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from reviewcore.log import Log, Topic
from reviewcore.log.sqlite import SqliteLog
from reviewcore.monitoring.progress import BEAT_SECONDS, Heartbeat
from reviewcore.settings import Settings
from reviewcore.store import Store
from reviewcore.system.supervisor import Supervisor
from streams.workers import Worker, keep_working
from streams.workers.consumer import Consumer, EmbeddedConsumer
from streams.workers.fetch_buffer import FetchBuffer

WORKERS = ("analyser", "learner", "writer", "trainer")
_TOPICS: dict[str, Topic] = {"analyser": "reviews", "learner": "analysed"}


@dataclass
class Roles:
    settings: Settings
    log: Log
    store: Store
    supervisor: Supervisor

    def start(self, role: str) -> Heartbeat:
        """Returns once the role has loaded, so that no two import at the same time."""
        heartbeat, loaded = Heartbeat(self.store, role), threading.Event()
        if role == "trainer":
            self.supervisor.keep_running(role, partial(self._train, heartbeat, loaded))
        else:
            self.supervisor.keep_running(
                role, partial(self._work, self._maker(role, heartbeat, loaded), heartbeat, loaded)
            )
        self.supervisor.wait_for(loaded.is_set)
        if role == "writer":
            from streams.outcomes import keep_counting

            self.supervisor.keep_running(
                "outcomes", partial(keep_counting, self.settings, self.store, self.supervisor.stop)
            )
        gc.freeze()  # or each full collection would pause the workers to walk through the libraries
        return heartbeat

    def wait_until_ready(self, heartbeat: Heartbeat) -> None:
        """Or until the worker is blocked, which the status then explains."""
        self.supervisor.wait_for(lambda: heartbeat.latest.ready or bool(heartbeat.latest.problem))

    def _maker(
        self, role: str, heartbeat: Heartbeat, loaded: threading.Event
    ) -> Callable[[ExitStack], Worker]:
        settings, log, store = self.settings, self.log, self.store
        if role == "writer":
            from streams.workers.writing import Writing
            from streams.writer import Writer

            return lambda stack: Writing(stack.enter_context(closing(Writer(settings, log, store))), store)
        consumer = self._consumer(role, loaded)
        if role == "analyser":
            from streams.workers.analysing import Analysing

            return lambda _: Analysing(settings, log, store, consumer)
        from streams.workers.learning import Learning

        return lambda _: Learning(settings, log, store, consumer, heartbeat)

    def _consumer(self, role: str, loaded: threading.Event) -> Consumer:
        if isinstance(self.log, SqliteLog):
            return EmbeddedConsumer(self.log, _TOPICS[role])
        from streams.workers.agent import run_agent

        buffer = FetchBuffer(self.log, _TOPICS[role])

        def consume() -> None:
            loaded.wait()  # or it would take partitions from a worker that can serve them
            run_agent(self.settings, role, buffer, self.supervisor.stop)

        self.supervisor.keep_running(role, consume)
        return buffer

    def _work(
        self, make: Callable[[ExitStack], Worker], heartbeat: Heartbeat, loaded: threading.Event
    ) -> None:
        with ExitStack() as stack:
            worker = make(stack)
            loaded.set()
            keep_working(worker, heartbeat, self.supervisor.stop)
        heartbeat.close()

    def _train(self, heartbeat: Heartbeat, loaded: threading.Event) -> None:
        """The trainer reports its own runs and failures. Its heartbeat says that its loop is there."""
        from trainers.jobs.trainer import run_trainer

        ended = threading.Event()

        def beat() -> None:
            heartbeat.beat()
            while not ended.wait(BEAT_SECONDS):
                heartbeat.beat()

        beating = threading.Thread(target=beat, daemon=True)
        beating.start()
        loaded.set()
        try:
            run_trainer(self.settings, self.log, self.store, self.supervisor.stop)
        finally:
            ended.set()
            beating.join()
        heartbeat.close()
