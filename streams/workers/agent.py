"""The Faust agent that joins a consumer group and fills a worker's inbox."""

import asyncio
import threading
import time
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Any, cast

import faust
from aiokafka.errors import KafkaError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from reviewcore.errors import Unavailable
from reviewcore.log.brokers import addresses, tls_context, topic_name
from reviewcore.log.kafka import to_message
from reviewcore.settings import Settings
from streams.workers.inbox import Delivery, Inbox

COMMIT_SECONDS = 1.0
REST_SECONDS = 0.01
LEAVE_SECONDS = 3.0
GATHER_BYTES, IDLE_MS = 64 * 1024, 500
# A fetch is held for this many times what the last few took to handle, within these bounds.
GATHER_FACTOR, LEAST_GATHER_MS, MOST_GATHER_MS = 4, 5, 80
FETCH_BYTES = {"analyser": 1024 * 1024, "learner": 4 * 1024 * 1024}


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    """Fetches from where the worker stands, and hands Faust one message for each fetch of a partition.

    Faust spends more on a message than the analysers do on a review.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._runs: dict[TP, int] = {}

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # Faust offers this only with its own transactions
        return consumer

    async def _fetch_records(
        self, consumer: Any, active_partitions: set[TP], timeout: Any = None, max_records: Any = None
    ) -> Any:
        inbox = _inbox_of(self.app)
        cursors = inbox.cursors()
        wanted = {place for place in consumer.assignment() & active_partitions if place.partition in cursors}
        if not wanted or inbox.is_full():
            await asyncio.sleep(REST_SECONDS if wanted else 10 * REST_SECONDS)
            return {}
        for place in wanted:
            run, offset = cursors[place.partition]
            if self._runs.get(place) != run:
                self._runs[place] = run
                consumer.seek(place, offset)
        try:
            fetched = await super()._fetch_records(consumer, wanted, timeout, max_records)
        except KafkaError:  # the inbox goes on by reading the log, and reports what is wrong
            await asyncio.sleep(COMMIT_SECONDS)
            return {}
        if inbox.topic == "reviews":
            self._gather(consumer, inbox, busy=any(fetched.values()))
        return {place: [self._as_one(place, records)] for place, records in fetched.items() if records}

    def _gather(self, consumer: Any, inbox: Inbox, busy: bool) -> None:
        """While reviews keep coming, the broker holds each fetch for a moment.

        A batch costs every role about the same, whether it has one review or ten. So the busier the
        machine, the fewer batches there are, and requests keep their share of it.
        """
        fetcher, held = consumer._fetcher, round(1000 * GATHER_FACTOR * inbox.usual_seconds)
        fetcher._fetch_min_bytes, fetcher._fetch_max_wait_ms = (
            (GATHER_BYTES, min(max(held, LEAST_GATHER_MS), MOST_GATHER_MS)) if busy else (1, IDLE_MS)
        )

    def _as_one(self, place: TP, records: Any) -> Any:
        last = records[-1]
        last.key, last.value = None, Delivery(place.partition, self._runs[place], [*map(to_message, records)])
        return last

    async def commit_cursors(self) -> None:
        """The offsets are for Kafka's own lag tools. That the group takes them confirms the assignment."""
        consumer, inbox, began = self._ensure_consumer(), _inbox_of(self.app), time.monotonic()
        cursors = inbox.cursors()
        places = [place for place in consumer.assignment() if place.partition in cursors]
        with suppress(KafkaError, TimeoutError):
            if places:
                commit = consumer.commit({place: cursors[place.partition].offset for place in places})
                await asyncio.wait_for(commit, 5 * COMMIT_SECONDS)
            inbox.confirm(began)


class _Consumer(driver.Consumer):
    _thread: _ConsumerThread

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        self._read_offset.clear()  # or Faust drops whatever is fetched after a seek backwards
        return await super()._getmany(active_partitions, timeout)

    async def perform_seek(self) -> None:
        """The workers' positions count, not the group's."""

    async def commit_cursors(self) -> None:
        await self._thread.call_thread(self._thread.commit_cursors)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """The workers' heartbeats report stalls."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _AsItIs(faust.Codec):
    def _loads(self, s: Any) -> Any:
        return s


class _ConsumingOnly(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _ConsumingOnly
    inbox: Inbox

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables to keep."""


def _inbox_of(app: Any) -> Inbox:
    inbox: Inbox = app.inbox
    return inbox


def run_agent(settings: Settings, role: str, inbox: Inbox, stop: threading.Event) -> None:
    """Blocks until `stop` is set, then leaves the group so that the others take over at once."""
    try:
        asyncio.run(_run(settings, role, inbox, stop))
    except KafkaError as error:
        raise Unavailable(f"cannot use Kafka at {settings.kafka}: {type(error).__name__}") from None
    finally:
        inbox.assign(())


async def _run(settings: Settings, role: str, inbox: Inbox, stop: threading.Event) -> None:
    app = _make_app(settings, role)
    app.inbox = inbox
    topic = app.topic(topic_name(settings, inbox.topic), value_serializer=_AsItIs(), acks=False)

    async def deliver(stream: AsyncIterable[Delivery]) -> None:
        async for delivery in stream:
            inbox.put(delivery)

    async def on_assigned(*arguments: Any, **_: Any) -> None:
        inbox.assign(place.partition for place in arguments[1])

    async def on_revoked(*_arguments: Any, **_: Any) -> None:
        inbox.assign(())

    app.agent(topic, name=role)(deliver)
    app.on_partitions_assigned.connect(on_assigned)
    app.on_partitions_revoked.connect(on_revoked)
    app.finalize()
    starting = asyncio.create_task(app.start())
    commit_at = 0.0
    try:
        while not stop.is_set():
            await asyncio.sleep(10 * REST_SECONDS)
            if failure := app.crash_reason or (starting.done() and starting.exception()):
                raise failure
            if inbox.assigned() and time.monotonic() > commit_at:
                await cast(_Consumer, app.consumer).commit_cursors()
                commit_at = time.monotonic() + COMMIT_SECONDS
    finally:
        with suppress(TimeoutError):
            await asyncio.wait_for(app.stop(), LEAVE_SECONDS)


def _make_app(settings: Settings, role: str) -> _App:
    pipeline = settings.pipeline
    context = tls_context(pipeline)
    credentials: Any = faust.SSLCredentials(context) if context else None
    if pipeline.kafka_password is not None:
        credentials = faust.SASLCredentials(
            username=pipeline.kafka_user,
            password=pipeline.kafka_password.get_secret_value(),
            ssl_context=context,
            mechanism=pipeline.kafka_mechanism,
        )
    return _App(
        f"{settings.name}.{role}",
        env={},  # or variables such as BROKER_URL would override all this
        broker=[f"kafka://{address}" for address in addresses(settings)],
        broker_credentials=credentials,
        broker_client_id=settings.name,
        broker_session_timeout=pipeline.session_seconds,
        broker_heartbeat_interval=pipeline.session_seconds / 6,
        broker_request_timeout=pipeline.session_seconds + 30,
        broker_rebalance_timeout=30,
        consumer_max_fetch_size=FETCH_BYTES[role],
        consumer_metadata_max_age_ms=5000,
        stream_buffer_maxsize=16,
        stream_wait_empty=False,
        table_standby_replicas=0,  # which selects Kafka's plain round-robin assignor
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
