"""The log on Apache Kafka, through kafka-python."""

import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from kafka import IsolationLevel, KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition
from kafka.errors import KafkaTimeoutError

from reviewcore.log import NO_EVENTS, NO_TIME, Ends, Fingerprint, Message, Place, Span, Topic, fingerprint
from reviewcore.log.brokers import client_options
from reviewcore.log.clients import Client
from reviewcore.log.topics import METADATA_SECONDS, Topics
from reviewcore.settings import Settings

TIMEOUT_MS = 4000
POLL_MS = 50
# How long a topic's oldest offsets are cached. Only retention moves them.
START_SECONDS = 10.0
PRODUCER_BATCH_BYTES = 256 * 1024
FETCH_BYTES = 1024 * 1024
LOG_APPEND_TIME = 1  # a record's timestamp_type


class Producer(KafkaProducer):  # type: ignore[misc]
    def flush(self, timeout: float | None = None) -> None:
        """Senders wait for their own messages, so only `close` calls this.

        It would fail on unsent ones and leave the producer open, to write them later, after newer ones.
        """


class KafkaLog:
    def __init__(self, settings: Settings) -> None:
        options = client_options(settings) | {
            "request_timeout_ms": TIMEOUT_MS,
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 500,
        }
        admin = partial(KafkaAdminClient, **options)
        options |= {"allow_auto_create_topics": False, "metrics_enabled": False}
        producer = partial(
            Producer,
            **options,
            batch_size=PRODUCER_BATCH_BYTES,
            max_block_ms=TIMEOUT_MS,
            delivery_timeout_ms=TIMEOUT_MS + 1000,
            metadata_max_age_ms=2000 * METADATA_SECONDS,
        )
        consumer = partial(
            KafkaConsumer,
            **options,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=10,
            max_partition_fetch_bytes=FETCH_BYTES,
        )
        brokers = str(settings.kafka)
        self._admin = Client(admin, KafkaAdminClient.close, brokers)
        self._producer = Client(producer, partial(Producer.close, timeout=0), brokers)
        self._consumer = Client(consumer, partial(KafkaConsumer.close, timeout_ms=0), brokers)
        self._topics = Topics(settings, self._admin)
        self._starts: dict[str, tuple[float, list[int]]] = {}  # by identity, with when they were fetched
        self._fetched_in: dict[Topic, int] = {}  # the generation of the last fetch

    def make_topics(self) -> None:
        self._topics.create()

    def partitions(self, topic: Topic) -> int:
        return len(self._topics.metadata(topic).leader_epochs)

    def identity(self, topic: Topic) -> str:
        return self._topics.metadata(topic).identity

    def generation(self, topic: Topic) -> int:
        return self._topics.metadata(topic).generation

    def locate(
        self, topic: Topic, partition: int, offset: int, last: Fingerprint | None
    ) -> tuple[int, Fingerprint | None]:
        place = self._place(topic, partition)
        (start,), (end,) = (self._offsets([place], side) for side in (OffsetSpec.EARLIEST, OffsetSpec.LATEST))
        if last and last.offset >= start and not self._holds(topic, partition, last):
            resume = min(self._first_new(topic, partition, Span(start, end), last), last.offset)
        elif offset > end:
            resume = end
        else:
            return max(start, offset), last
        before = self.read(topic, partition, resume - 1, 1) if resume > start else []
        return resume, fingerprint([message for message in before if message.offset < resume], None)

    def rewritten(self, topic: Topic, read: Mapping[int, Fingerprint]) -> list[int]:
        later = self._first_later(topic, read)
        return [partition for partition, last in read.items() if 0 <= later[partition] <= last.offset]

    def append(self, topic: Topic, messages: Sequence[tuple[int, bytes]]) -> Ends:
        name = self._topics.names[topic]
        self._topics.metadata(topic)  # fails sooner than a send would
        with self._producer.shared() as producer:
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while not {partition for partition, _ in messages} <= producer.partitions_for(name):
                _fail_after(deadline, f"the new partitions of {name} are not known yet")
                time.sleep(POLL_MS / 1000)
            sent = [producer.send(name, value, partition=partition) for partition, value in messages]
            written = [future.get(2 * TIMEOUT_MS / 1000) for future in sent]
        return Ends([Place(record.partition, record.offset, record.timestamp / 1000) for record in written])

    def spans(self, topic: Topic) -> list[Span]:
        identity, epochs, _, now = self._topics.metadata(topic, max_age=0)
        places = [self._place(topic, partition) for partition in range(len(epochs))]
        fetched, starts = self._starts.get(identity, (now, []))
        if len(starts) != len(places) or now - fetched > START_SECONDS:
            starts = self._offsets(places, OffsetSpec.EARLIEST)
            self._starts[identity] = (now, starts)
        return list(map(Span, starts, self._offsets(places, OffsetSpec.LATEST)))

    def read(self, topic: Topic, partition: int, offset: int, most: int) -> list[Message]:
        records, end = self._fetch(topic, partition, offset, most)
        if records or offset >= end:
            return [to_message(record) for record in records]
        return [Message(end - 1, NO_TIME, NO_EVENTS)]

    def close(self) -> None:
        for client in (self._producer, self._consumer, self._admin):
            client.close()

    def _place(self, topic: Topic, partition: int) -> TopicPartition:
        return TopicPartition(self._topics.names[topic], partition)

    def _fetch(self, topic: Topic, partition: int, offset: int, most: int) -> tuple[list[Any], int]:
        """The committed records from `offset` on, and the offset at which those end."""
        place = self._place(topic, partition)
        (end,) = self._offsets([place], OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)
        if offset >= end:
            return [], end
        generation = self.generation(topic)
        if self._fetched_in.setdefault(topic, generation) != generation:
            self._fetched_in[topic] = generation
            self._consumer.renew()  # what it fetched ahead may no longer be in the log
        with self._consumer.exclusive() as consumer:
            consumer.assign([place])
            consumer.seek(place, offset)
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while not (records := consumer.poll(POLL_MS, most).get(place, [])):
                if (consumer.position(place, TIMEOUT_MS) or 0) >= end:
                    break
                _fail_after(deadline, f"{place.topic} cannot be read")
        return records, end

    def _holds(self, topic: Topic, partition: int, last: Fingerprint) -> bool:
        found = fingerprint(self.read(topic, partition, last.offset, 1), None)
        return found is not None and (found.offset, found.checksum) == (last.offset, last.checksum)

    def _first_later(self, topic: Topic, read: Mapping[int, Fingerprint]) -> dict[int, int]:
        """By partition, the first offset with a later time than any that was read, or -1."""
        times = {
            self._place(topic, number): max(0, round(1000 * last.latest) + 1) for number, last in read.items()
        }
        with self._admin.exclusive() as admin:
            return {
                place.partition: found.offset for place, found in admin.list_partition_offsets(times).items()
            }

    def _first_new(self, topic: Topic, partition: int, span: Span, last: Fingerprint) -> int:
        """The first offset that was written after the tail was lost, or the end if there is none."""
        later = self._first_later(topic, {partition: last})[partition]
        first = later if later >= 0 else span.end
        before, _ = self._fetch(topic, partition, max(span.start, min(first, last.offset) - 1), 1)
        if all(record.timestamp_type == LOG_APPEND_TIME for record in before):
            return first

        # Producers' times prove nothing. But the loss came with a new leader, so all that this wrote is new.
        epoch = self._topics.metadata(topic, max_age=0).leader_epochs[partition]

        def is_new(offset: int) -> bool:
            return all(each.leader_epoch >= epoch for each in self._fetch(topic, partition, offset, 1)[0])

        return bisect_left(range(first), True, lo=min(span.start, first), key=is_new)

    def _offsets(
        self, places: list[TopicPartition], side: int, isolation: int = IsolationLevel.READ_UNCOMMITTED
    ) -> list[int]:
        with self._admin.exclusive() as admin:
            found = admin.list_partition_offsets(dict.fromkeys(places, side), isolation)
        return [found[place].offset for place in places]


def to_message(record: Any) -> Message:
    """From a record of kafka-python or aiokafka. A tombstone, which has a key and no value, has no events."""
    value = record.value
    if value is None:
        value = b"" if record.key is None else NO_EVENTS
    return Message(record.offset, record.timestamp / 1000, value)


def _fail_after(deadline: float, cause: str) -> None:
    if time.monotonic() > deadline:
        raise KafkaTimeoutError(cause)
