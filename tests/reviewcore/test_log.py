"""One contract, met by both logs."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource
from kafka.protocol.metadata import MetadataRequest

from reviewcore.backends import open_log
from reviewcore.contract import wire
from reviewcore.contract.events import Review
from reviewcore.errors import BadInput, Unavailable
from reviewcore.log import Span
from reviewcore.log.kafka import Producer
from reviewcore.log.sending import send_events
from reviewcore.settings import Settings
from tests.support.service import wait_until


@pytest.fixture(params=["sqlite", "kafka"])
def settings(request, tmp_path, deployment):
    brokers = request.getfixturevalue("kafka") if request.param == "kafka" else None
    return Settings(data_dir=tmp_path, kafka=brokers, name=deployment)


@pytest.fixture
def log(settings):
    with closing(open_log(settings)) as log:
        yield log


def everything(log, topic, partition=0):
    messages = []
    while more := log.read(topic, partition, messages[-1].offset + 1 if messages else 0, 100):
        messages += more
    return messages


def test_gives_back_what_it_took(log, settings):
    assert (log.spans("analysed"), log.read("analysed", 0, 0, 9)) == ([Span(0, 0)], [])
    assert log.append("analysed", []) == {}
    values = [b"\0\xff", b"", b"x" * 900_000, b"last"]
    assert log.append("analysed", [(0, value) for value in values]) == {0: 4}
    messages = everything(log, "analysed")
    assert [(message.offset, message.value) for message in messages] == list(enumerate(values))
    assert messages[0].time == pytest.approx(time.time(), abs=60)
    assert log.read("analysed", 0, 1, 1) == messages[1:2]
    assert log.read("analysed", 0, 99, 1) == []
    assert log.spans("rejected") == [Span(0, 0)]
    with closing(open_log(settings)) as again:
        assert again.spans("analysed") == [Span(0, 4)]
        assert again.identity("analysed") == log.identity("analysed") != log.identity("reviews")


def test_threads_lose_nothing(log):
    values = [b"%d" % number for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        ends = list(pool.map(lambda value: log.append("rejected", [(0, value)])[0], values))
    messages = everything(log, "rejected")
    assert [messages[end - 1].value for end in ends] == values


def test_many_threads_may_ask_at_once(log):
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(log.spans, ["analysed"] * 64)) == [[Span(0, 0)]] * 64


def test_sent_events_keep_their_order_by_user(log):
    events = [Review(f"u{number % 7}", f"i{number}", 4.0, text="x" * 9000) for number in range(300)]
    ends = send_events(log, events)
    assert ends == {number: span.end for number, span in enumerate(log.spans("reviews")) if span.end}
    arrays = [message.value for partition in ends for message in everything(log, "reviews", partition)]
    received = [event for array in arrays for event in wire.decode(array, 0)]
    assert sorted(received, key=wire.key_of) == sorted(events, key=wire.key_of)


def test_an_existing_topic_is_used_and_keys_land_where_kafka_puts_them(kafka, deployment):
    with KafkaAdminClient(bootstrap_servers=kafka) as admin:
        admin.create_topics({f"{deployment}.reviews": {"num_partitions": 7}}, wait_for_metadata=True)
    producer = KafkaProducer(bootstrap_servers=kafka)
    with closing(open_log(Settings(kafka=kafka, name=deployment))) as log, closing(producer):
        assert log.partitions("reviews") == 7
        for user in ("a", "u123", "مستخدم", "A2IBPI20UZIR0U"):
            theirs = producer.send(f"{deployment}.reviews", b"[]", key=user.encode()).get(30)
            assert list(send_events(log, [Review(user, "i", 4.0)])) == [theirs.partition]


def test_a_closed_producer_does_not_write_later_what_it_had_not_sent(kafka, deployment):
    with closing(open_log(Settings(kafka=kafka, name=deployment))) as log:
        producer = Producer(bootstrap_servers=kafka, linger_ms=60_000)
        unsent = producer.send(f"{deployment}.analysed", b"stale")
        producer.close(timeout=0)
        wait_until(unsent.failed)
        assert log.append("analysed", [(0, b"newer")]) == {0: 1}


def test_added_partitions_are_written_to_at_once(kafka, deployment):
    events = [Review(f"u{number}", "i", 4.0) for number in range(50)]
    with closing(open_log(Settings(kafka=kafka, name=deployment))) as log:
        assert len(send_events(log, events)) == 4
        with KafkaAdminClient(bootstrap_servers=kafka) as admin:
            admin.create_partitions({f"{deployment}.reviews": 6})
        wait_until(lambda: log.partitions("reviews") == 6)
        assert len(send_events(log, events)) == 6


@pytest.mark.parametrize(
    ("topic", "specification", "words"),
    [
        ("analysed", {"num_partitions": 3}, "it has 3 partitions, and must have one"),
        ("reviews", {"configs": {"cleanup.policy": "compact,delete"}}, "it is compacted"),
        ("analysed", {"configs": {"max.message.bytes": "100000"}}, "its max.message.bytes is 100000"),
    ],
)
def test_a_topic_that_cannot_work_is_named(kafka, deployment, topic, specification, words):
    with KafkaAdminClient(bootstrap_servers=kafka) as admin:
        admin.create_topics({f"{deployment}.{topic}": specification}, wait_for_metadata=True)
    with pytest.raises(Unavailable, match=f"the topic {deployment}.{topic}: {words}"):
        open_log(Settings(kafka=kafka, name=deployment))


def test_a_topic_that_is_changed_later_is_named_until_it_is_mended(kafka, deployment, monkeypatch):
    monkeypatch.setattr("reviewcore.log.topics.CONFIG_SECONDS", 0)

    def problem_with(policy):
        admin.alter_configs([ConfigResource("topic", f"{deployment}.reviews", {"cleanup.policy": policy})])
        try:
            log.spans("reviews")
        except Unavailable as error:
            return str(error)
        return ""

    with (
        closing(open_log(Settings(kafka=kafka, name=deployment))) as log,
        KafkaAdminClient(bootstrap_servers=kafka) as admin,
    ):
        wait_until(lambda: "it is compacted" in problem_with("compact"))
        wait_until(lambda: not problem_with("delete"))


def test_a_broker_without_topic_ids_is_named(kafka, deployment, monkeypatch):
    """The client is held to the metadata request of Kafka 2.7."""
    monkeypatch.setattr("kafka.admin._cluster.MetadataRequest", OldMetadataRequest())
    with pytest.raises(Unavailable, match=r"version 2\.8 or later"):
        open_log(Settings(kafka=kafka, name=deployment))


class OldMetadataRequest:
    MetadataRequestTopic = MetadataRequest.MetadataRequestTopic

    def __call__(self, **fields):
        return MetadataRequest(**fields, max_version=9)


def test_the_embedded_log_forgets_what_is_trimmed(tmp_path):
    log = open_log(Settings(data_dir=tmp_path))
    log.append("reviews", [(0, b"marker" * 2000), (0, b"kept")])
    log.trim("reviews", 1)
    log.database.scrub()
    assert (log.spans("reviews"), everything(log, "reviews")[0].value) == ([Span(1, 2)], b"kept")
    assert not any(b"marker" in path.read_bytes() for path in tmp_path.iterdir())
    log.trim("reviews", 2)
    assert log.append("reviews", [(0, b"next")]) == {0: 3}


def test_a_missing_broker_is_named(free_port):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match=f"Kafka at {address}: no broker answers"):
        open_log(Settings(kafka=address))
    with pytest.raises(BadInput, match="host:port"):
        open_log(Settings(kafka=f"kafka://{address}"))
