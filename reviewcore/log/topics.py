"""A deployment's topics on Kafka: creating them, checking their settings, and caching their metadata."""

import itertools
import time
from contextlib import suppress
from typing import Any, NamedTuple

from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError, TopicAuthorizationFailedError, for_code
from kafka.errors import UnknownTopicOrPartitionError as UnknownTopic

from reviewcore.errors import Unavailable
from reviewcore.log import TOPICS, Topic
from reviewcore.log.brokers import topic_name
from reviewcore.log.clients import NOT_AUTHORISED, Client
from reviewcore.settings import Settings

METADATA_SECONDS = 1.0  # how long it is cached
CONFIG_SECONDS = 30.0  # between checks of a topic's settings
# A broker that is restored from a copy may repeat a leader epoch, but not without being gone for this long.
UNOBSERVED_SECONDS = 3.0
# A topic that vanishes is made again only after this long: whoever deleted it may be making their own.
MISSING_SECONDS = 10.0
# The longest event that the contract allows, with every character escaped, is under this.
LEAST_MESSAGE_BYTES = 700_000
DAY_MS = 86_400_000


class Metadata(NamedTuple):
    identity: str
    leader_epochs: dict[int, int]  # by partition
    generation: int
    fetched: float  # time.monotonic()


class Topics:
    def __init__(self, settings: Settings, admin: Client) -> None:
        self.names = {topic: topic_name(settings, topic) for topic in TOPICS}
        self._pipeline, self._admin = settings.pipeline, admin
        self._cached: dict[Topic, Metadata] = {}
        self._checked: dict[str, float] = {}  # by identity
        self._missing_since: dict[Topic, float] = {}
        self._generations = itertools.count()

    def create(self) -> None:
        """Creates those that are missing, and refuses one that exists with settings that cannot work."""
        with self._admin.exclusive() as admin:
            described = admin.describe_topics(list(self.names.values()))
            codes = {topic["name"]: topic["error_code"] for topic in described}
            missing = [topic for topic, name in self.names.items() if codes[name] == UnknownTopic.errno]
            if any("topic_id" not in topic for topic in described):
                raise Unavailable("Kafka must be version 2.8 or later, which gives each topic an id")
            for topic in missing:
                with suppress(TopicAlreadyExistsError):
                    admin.create_topics({self.names[topic]: self._specification(topic)})
            admin.wait_for_topics([self.names[topic] for topic in missing])
        for topic, name in self.names.items():
            if codes[name] != TopicAuthorizationFailedError.errno:  # a producer needs only `reviews`
                self._fetch(topic)

    def metadata(self, topic: Topic, max_age: float = METADATA_SECONDS) -> Metadata:
        cached = self._cached.get(topic)
        if cached and time.monotonic() - cached.fetched < max_age:
            return cached
        try:
            return self._fetch(topic)
        except Unavailable:
            self._cached.pop(topic, None)
            if time.monotonic() - self._missing_since.get(topic, time.monotonic()) > MISSING_SECONDS:
                self.create()
            raise

    def _fetch(self, topic: Topic) -> Metadata:
        with self._admin.exclusive() as admin:
            now = time.monotonic()
            (described,) = admin.describe_topics([self.names[topic]])
            if described["error_code"] == UnknownTopic.errno:
                self._missing_since.setdefault(topic, now)
            else:
                self._missing_since.pop(topic, None)
            if problem := _metadata_problem(topic, described) or self._config_problem(admin, described, now):
                raise Unavailable(f"cannot use the topic {self.names[topic]}: {problem}")

            identity, old = str(described["topic_id"]), self._cached.get(topic)
            epochs = {each["partition_index"]: each["leader_epoch"] for each in described["partitions"]}
            if old and old[:2] == (identity, epochs) and now - old.fetched < UNOBSERVED_SECONDS:
                generation = old.generation
            else:
                generation = next(self._generations)
            metadata = self._cached[topic] = Metadata(identity, epochs, generation, now)
        return metadata

    def _config_problem(self, admin: Any, described: dict[str, Any], now: float) -> str:
        """Without the right to describe them, the settings come back empty, and cannot be checked."""
        name, identity = described["name"], str(described["topic_id"])
        if identity in self._checked and now - self._checked[identity] < CONFIG_SECONDS:
            return ""
        resource = ConfigResource("topic", name, dict.fromkeys(["cleanup.policy", "max.message.bytes"]))
        found = admin.describe_configs([resource], config_filter="all")["topic"][name]
        configs = {key: config["value"] for key, config in found.items()}
        if "compact" in configs.get("cleanup.policy", ""):
            return "it is compacted, which keeps one message a key; set its cleanup.policy to delete"
        if (limit := int(configs.get("max.message.bytes", LEAST_MESSAGE_BYTES))) < LEAST_MESSAGE_BYTES:
            return f"its max.message.bytes is {limit}; raise that to {LEAST_MESSAGE_BYTES} or more"
        self._checked[identity] = now
        return ""

    def _specification(self, topic: Topic) -> dict[str, object]:
        retention = round(self._pipeline.retention_days * DAY_MS)
        configs = {
            "retention.ms": str(retention),
            "segment.ms": str(min(retention, DAY_MS)),  # only a closed segment can expire
            "message.timestamp.type": "LogAppendTime",
            "cleanup.policy": "delete",
        }
        return {"num_partitions": self._pipeline.partitions if topic == "reviews" else 1, "configs": configs}


def _metadata_problem(topic: Topic, described: dict[str, Any]) -> str:
    if code := described["error_code"]:
        causes = {UnknownTopic: "it does not exist", TopicAuthorizationFailedError: NOT_AUTHORISED}
        return causes.get(for_code(code), for_code(code).__name__)
    if not described.get("topic_id"):
        return "it has no id; Kafka and its inter.broker.protocol.version must be 2.8 or later"
    if topic == "analysed" and (count := len(described["partitions"])) > 1:
        return f"it has {count} partitions, and must have one; delete it, and it is made again"
    return ""
