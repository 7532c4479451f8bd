"""A Faust driver that fetches from where the worker stands, and makes one message of each fetch.

Faust spends more on a message than an analyser does on a review. Three things here have no public way, and
tests/streams/test_agent.py fails if a library changes them: `_new_consumer_thread`, `_create_consumer`,
and the replacement of aiokafka's `MetadataRequest`.
"""

import asyncio
import itertools
import time
from contextlib import suppress
from functools import partial
from typing import Any, cast

import aiokafka.client
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest
from faust.transport.drivers import aiokafka as faust_aiokafka
from faust.types import TP, AppT

from reviewcore.log.brokers import client_options
from reviewcore.log.kafka import to_message
from reviewcore.settings import Settings
from streams.workers.fetch_buffer import Fetch, FetchBuffer

COMMIT_SECONDS = 1.0
COMMIT_TIMEOUT_SECONDS = 5.0
RECONNECT_SECONDS = 0.5
FULL_SECONDS, UNASSIGNED_SECONDS = 0.01, 0.1  # pauses between looks at the buffer
FETCH_BYTES = {"reviews": 1024 * 1024, "analysed": 4 * 1024 * 1024}
FETCH_WAIT_MS = 500
METADATA_MS = 5000
REBALANCE_MS = 30_000
HEARTBEATS_A_SESSION = 6
# After a small fetch of reviews, the next lingers for this many times what a batch takes, within bounds.
SMALL_FETCH_BYTES, LINGER_FACTOR = 64 * 1024, 2
LEAST_LINGER_SECONDS, MOST_LINGER_SECONDS = 0.005, 0.08

# aiokafka has no setting for this, and would create a deleted topic again with the broker's defaults.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)


class ConsumerThread(faust_aiokafka.AIOKafkaConsumerThread):
    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        """Faust's own reads aborted transactions, unless Faust is to make transactions too."""
        self._owner = owner = cast(Transport, self.transport)
        self._epochs: dict[TopicPartition, int] = {}
        self._numbers = itertools.count()
        self._linger_until = 0.0
        session_ms = round(1000 * owner.settings.pipeline.session_seconds)
        self._client = AIOKafkaConsumer(
            **client_options(owner.settings),
            group_id=self.app.conf.id,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_partition_fetch_bytes=FETCH_BYTES[owner.buffer.topic],
            fetch_max_wait_ms=FETCH_WAIT_MS,
            metadata_max_age_ms=METADATA_MS,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // HEARTBEATS_A_SESSION,
            rebalance_timeout_ms=REBALANCE_MS,
            request_timeout_ms=session_ms + REBALANCE_MS,
        )
        return self._client

    async def on_start(self) -> None:
        """Waits for a broker. The worker's own reads report that there is none."""
        while not self.should_stop:
            with suppress(KafkaError):
                return await super().on_start()
            await self._client.stop()
            await asyncio.sleep(RECONNECT_SECONDS)
        return None

    async def on_thread_started(self) -> None:
        await super().on_thread_started()
        self.add_future(self._watch_membership())

    async def on_thread_stop(self) -> None:
        with suppress(asyncio.CancelledError):  # aiokafka lets this out if it stops while the broker is down
            await super().on_thread_stop()

    async def getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        return await self.call_thread(self._fetch, timeout)

    async def _fetch(self, timeout: float) -> dict[TopicPartition, list[Any]]:
        client, buffer = self._client, self._owner.buffer
        if client.paused():
            await asyncio.sleep(self._linger_until - time.monotonic())
            client.resume(*client.paused())
        cursors = buffer.cursors()
        wanted = [place for place in client.assignment() if place.partition in cursors]
        if not wanted or buffer.is_full():
            await asyncio.sleep(FULL_SECONDS if wanted else UNASSIGNED_SECONDS)
            return {}
        for place in wanted:
            epoch, offset = cursors[place.partition]
            if self._epochs.get(place) != epoch:
                self._epochs[place] = epoch
                client.seek(place, offset)
        fetched = await self._records(wanted, timeout)
        if fetched and buffer.topic == "reviews":
            self._linger(sum(record.serialized_value_size for each in fetched.values() for record in each))
        return {place: [self._as_one(place, records)] for place, records in fetched.items()}

    async def _records(self, places: list[TopicPartition], timeout: float) -> dict[TopicPartition, Any]:
        """aiokafka reports here, and only here, that the group has refused it."""
        try:
            return dict(await self._client.getmany(*places, timeout_ms=1000 * timeout))
        except KafkaError as error:
            self._owner.failure = error
            await asyncio.sleep(UNASSIGNED_SECONDS)
            return {}

    def _linger(self, fetched_bytes: int) -> None:
        """While reviews trickle in, lets a few gather before the next fetch.

        A batch costs every role about the same, whether it has one review or ten. So the busier the
        machine, the fewer batches there are, and requests keep their share of it.
        """
        if fetched_bytes < SMALL_FETCH_BYTES:
            seconds = LINGER_FACTOR * self._owner.buffer.batch_seconds
            self._linger_until = time.monotonic() + min(
                max(seconds, LEAST_LINGER_SECONDS), MOST_LINGER_SECONDS
            )
            self._client.pause(*self._client.assignment())

    def _as_one(self, place: TopicPartition, records: list[Any]) -> Any:
        fetch = Fetch(place.partition, self._epochs[place], [*map(to_message, records)])
        carrier = records[-1]
        # Numbered afresh, as Faust drops a message whose offset is lower than the last one's.
        carrier.offset, carrier.key, carrier.value = next(self._numbers), None, fetch
        return carrier

    async def _watch_membership(self) -> None:
        """The offsets are for Kafka's own lag tools. That the group takes them confirms the assignment."""
        buffer, no_partition = self._owner.buffer, [TopicPartition("", -1)]
        while not self.should_stop:
            await asyncio.sleep(COMMIT_SECONDS)
            began, cursors = time.monotonic(), buffer.cursors()
            places = [place for place in self._client.assignment() if place.partition in cursors]
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(COMMIT_TIMEOUT_SECONDS):
                    await self._records(no_partition, 0)
                    if places:
                        await self._client.commit({each: cursors[each.partition].offset for each in places})
                    buffer.confirm(began)


class Consumer(faust_aiokafka.Consumer):
    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        """The workers' offsets count, not the group's."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """The workers' heartbeats report stalls."""


class Transport(faust_aiokafka.Transport):
    Consumer = Consumer

    def __init__(self, app: AppT, settings: Settings, buffer: FetchBuffer) -> None:
        super().__init__(app.conf.broker, app)
        self.settings, self.buffer = settings, buffer
        self.failure: KafkaError | None = None
