"""The log on Apache Kafka, through kafka-python."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from kafka import IsolationLevel, KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError, TopicAlreadyExistsError, for_code
from kafka.errors import UnknownTopicOrPartitionError as UnknownTopic

from reviewcore.errors import Unavailable
from reviewcore.log import TOPICS, Message, Span, Topic
from reviewcore.log.brokers import client_options, topic_name
from reviewcore.settings import Settings

TIMEOUT_MS = 4000
# After a failure, callers are refused at once for this long, so that they do not queue up behind it.
REST_SECONDS = 1.0
# How long a topic's id and number of partitions are taken on trust.
TRUST_SECONDS = 1.0
# Likewise its oldest offsets, which only retention moves.
START_SECONDS = 10.0
# A topic that vanishes is made again only after this long: whoever deleted it may be making their own.
MISSING_SECONDS = 10.0
PRODUCER_BATCH_BYTES = 256 * 1024
FETCH_BYTES = 4 * 1024 * 1024


class _Layout(NamedTuple):
    identity: str
    partitions: int
    seen: float


class _Client:
    """A client that is made on first use, and again after any failure, which also drops its unsent work."""

    def __init__(self, make: Callable[[], Any], close: Callable[[Any], None], place: str) -> None:
        self._make, self._close, self._place = make, close, place
        self._client: Any = None
        self._lock = threading.Lock()
        self._failure = ""
        self._resting_until = 0.0

    @contextmanager
    def use(self) -> Iterator[Any]:
        client = None
        try:
            with self._lock:
                if time.monotonic() < self._resting_until:
                    raise Unavailable(self._failure)
                try:
                    client = self._client = self._client or self._make()
                except (KafkaError, OSError) as error:
                    raise self._fail(error) from None
            yield client
        except (KafkaError, OSError) as error:
            failure = self._fail(error)
            if client is self._client:
                self.close()
            raise failure from None
        except Exception:
            if client is not None and client is not self._client:  # closed by another thread's failure
                raise Unavailable(self._failure) from None
            raise

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(KafkaError):
                self._close(client)

    def _fail(self, error: Exception) -> Unavailable:
        cause = str(error)[:200]
        if "Unable to bootstrap" in cause:
            cause = "no broker answers, or it refuses the SASL and TLS settings"
        self._failure = f"cannot use Kafka at {self._place}: {cause}"
        self._resting_until = time.monotonic() + REST_SECONDS
        return Unavailable(self._failure)


class KafkaLog:
    def __init__(self, settings: Settings) -> None:
        self._pipeline = settings.pipeline
        self._names = {topic: topic_name(settings, topic) for topic in TOPICS}
        self._layouts: dict[Topic, _Layout] = {}
        self._starts: dict[str, tuple[float, list[int]]] = {}  # by identity, with when they were seen
        self._missing_since: dict[Topic, float] = {}
        self._reading = threading.Lock()
        options = client_options(settings) | {
            "request_timeout_ms": TIMEOUT_MS,
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 500,
        }
        admin = partial(KafkaAdminClient, **options)
        options |= {"allow_auto_create_topics": False, "metrics_enabled": False}
        producer = partial(
            KafkaProducer,
            **options,
            batch_size=PRODUCER_BATCH_BYTES,
            max_block_ms=TIMEOUT_MS,
            delivery_timeout_ms=TIMEOUT_MS + 1000,
        )
        consumer = partial(
            KafkaConsumer,
            **options,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=10,
            max_partition_fetch_bytes=FETCH_BYTES,
        )
        place = str(settings.kafka)
        self._admin = _Client(admin, KafkaAdminClient.close, place)
        self._producer = _Client(producer, partial(KafkaProducer.close, timeout=0), place)
        self._consumer = _Client(consumer, partial(KafkaConsumer.close, timeout_ms=0), place)

    def make_topics(self) -> None:
        """Creates those that are missing. One that exists is used as it is."""
        with self._admin.use() as admin:
            described = admin.describe_topics(list(self._names.values()))
            missing = {topic["name"] for topic in described if topic["error_code"] == UnknownTopic.errno}
            for topic, name in self._names.items():
                if name in missing:
                    with suppress(TopicAlreadyExistsError):
                        admin.create_topics({name: self._specification(topic)})
            admin.wait_for_topics(missing)

    def partitions(self, topic: Topic) -> int:
        return self._layout(topic, TRUST_SECONDS).partitions

    def identity(self, topic: Topic) -> str:
        return self._layout(topic, TRUST_SECONDS).identity

    def append(self, topic: Topic, messages: Sequence[tuple[int, bytes]]) -> dict[int, int]:
        name = self._names[topic]
        self._layout(topic, TRUST_SECONDS)  # fails sooner than a send would
        with self._producer.use() as producer:
            sent = [producer.send(name, value, partition=partition) for partition, value in messages]
            written = [future.get(2 * TIMEOUT_MS / 1000) for future in sent]
        return {record.partition: record.offset + 1 for record in written}

    def spans(self, topic: Topic) -> list[Span]:
        identity, count, now = self._layout(topic, 0)
        partitions = [TopicPartition(self._names[topic], number) for number in range(count)]
        seen, starts = self._starts.get(identity, (now, []))
        if len(starts) != count or now - seen > START_SECONDS:
            starts = self._offsets(partitions, OffsetSpec.EARLIEST)
            self._starts[identity] = (now, starts)
        return list(map(Span, starts, self._offsets(partitions, OffsetSpec.LATEST)))

    def read(self, topic: Topic, partition: int, offset: int, most: int) -> list[Message]:
        place = TopicPartition(self._names[topic], partition)
        (end,) = self._offsets([place], OffsetSpec.LATEST, IsolationLevel.READ_COMMITTED)
        if offset >= end:
            return []
        with self._reading, self._consumer.use() as consumer:
            consumer.assign([place])
            consumer.seek(place, offset)
            deadline = time.monotonic() + TIMEOUT_MS / 1000
            while not (records := consumer.poll(50, most).get(place)):
                if (position := consumer.position(place, TIMEOUT_MS) or 0) >= end:
                    return [Message(position - 1, time.time(), b"[]")]
                if time.monotonic() > deadline:
                    raise KafkaTimeoutError(f"{place.topic} cannot be read")
        return [to_message(record) for record in records]

    def close(self) -> None:
        for client in (self._producer, self._consumer, self._admin):
            client.close()

    def _specification(self, topic: Topic) -> dict[str, object]:
        retention = round(self._pipeline.retention_days * 86_400_000)
        configs = {
            "retention.ms": str(retention),
            "segment.ms": str(min(retention, 86_400_000)),  # only a closed segment can expire
            "message.timestamp.type": "LogAppendTime",
            "cleanup.policy": "delete",
        }
        return {"num_partitions": self._pipeline.partitions if topic == "reviews" else 1, "configs": configs}

    def _offsets(
        self, places: list[TopicPartition], side: int, isolation: int = IsolationLevel.READ_UNCOMMITTED
    ) -> list[int]:
        with self._admin.use() as admin:
            found = admin.list_partition_offsets(dict.fromkeys(places, side), isolation)
        return [found[place].offset for place in places]

    def _layout(self, topic: Topic, age: float) -> _Layout:
        now = time.monotonic()
        if (layout := self._layouts.get(topic)) and now - layout.seen < age:
            return layout
        with self._admin.use() as admin:
            (described,) = admin.describe_topics([self._names[topic]])
        if code := described["error_code"]:
            self._layouts.pop(topic, None)
            missing = code == UnknownTopic.errno
            if missing and now - self._missing_since.setdefault(topic, now) > MISSING_SECONDS:
                self.make_topics()
            cause = "it does not exist" if missing else for_code(code).__name__
            raise Unavailable(f"cannot use the topic {self._names[topic]}: {cause}")
        self._missing_since.pop(topic, None)
        self._layouts[topic] = _Layout(str(described["topic_id"]), len(described["partitions"]), now)
        return self._layouts[topic]


def to_message(record: Any) -> Message:
    """From a record of kafka-python or aiokafka. A null value reads as an empty one."""
    return Message(record.offset, record.timestamp / 1000, record.value or b"")
