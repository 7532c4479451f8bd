"""The Faust agent on a real broker, and the three hooks into its libraries that are not public."""

import inspect
import threading
import time
from contextlib import closing

import aiokafka.client
import pytest
from faust.transport.drivers import aiokafka as faust_aiokafka
from kafka import KafkaAdminClient, KafkaProducer

from reviewcore.backends import open_log
from reviewcore.errors import Unavailable
from reviewcore.settings import Settings
from streams.workers import driver
from streams.workers.agent import run_agent
from streams.workers.fetch_buffer import FetchBuffer
from tests.support.service import wait_until


class NothingToRead:
    """Leaves the buffer to the agent alone."""

    def read(self, *_):
        return []


@pytest.fixture
def agent(kafka, deployment, monkeypatch):
    """Starts one. Gives its buffer, and the log."""
    monkeypatch.setattr(driver, "METADATA_MS", 200)
    stop, threads = threading.Event(), []

    def start(**pipeline):
        settings = Settings(kafka=kafka, name=deployment, pipeline=pipeline)
        buffer = FetchBuffer(NothingToRead(), "reviews")
        threads.append(threading.Thread(target=run_agent, args=[settings, "analyser", buffer, stop]))
        threads[-1].start()
        wait_until(lambda: buffer.joined or problem_of(buffer), "the group's answer")
        return buffer

    with closing(open_log(Settings(kafka=kafka, name=deployment, pipeline={"partitions": 1}))) as log:
        yield start, log
        stop.set()
        for thread in threads:
            thread.join()


def problem_of(buffer):
    try:
        buffer.check()
    except Unavailable as error:
        return str(error)
    return ""


def polled(buffer, offset):
    return [message.value for message in wait_until(lambda: buffer.poll(0, offset), "a fetch", 60)]


@pytest.mark.parametrize(
    ("ours", "theirs", "name"),
    [
        (driver.Consumer, faust_aiokafka.Consumer, "_new_consumer_thread"),
        (driver.ConsumerThread, faust_aiokafka.AIOKafkaConsumerThread, "_create_consumer"),
    ],
)
def test_faust_still_has_the_private_method_that_is_overridden(ours, theirs, name):
    ours, theirs = (list(inspect.signature(vars(kind)[name]).parameters) for kind in (ours, theirs))
    assert ours == theirs


def test_aiokafka_still_asks_for_metadata_by_the_name_that_is_replaced():
    assert "MetadataRequest" in aiokafka.client.AIOKafkaClient._metadata_update.__code__.co_names


def test_it_fetches_from_any_offset_forwards_and_backwards(agent):
    start, log = agent
    log.append("reviews", [(0, value) for value in (b"a", b"b", b"c")])
    buffer = start()
    assert polled(buffer, 2) == [b"c"]
    buffer.reset(0)
    assert polled(buffer, 0) == [b"a", b"b", b"c"]
    log.append("reviews", [(0, b"d")])
    assert polled(buffer, 3) == [b"d"]
    asked = time.monotonic()
    wait_until(lambda: buffer.assigned_since(asked), "the group to take a commit")


def test_an_aborted_transaction_is_never_fetched(agent, kafka, deployment):
    start, _ = agent
    with closing(KafkaProducer(bootstrap_servers=kafka, transactional_id=deployment)) as producer:
        producer.init_transactions()
        for value, end in (b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction):
            producer.begin_transaction()
            producer.send(f"{deployment}.reviews", value).get(30)
            end()
    buffer, fetches = start(), []
    buffer.put = fetches.append
    buffer.poll(0, 0)
    assert [message.value for message in wait_until(lambda: fetches)[0].messages] == [b"kept"]


def test_it_does_not_create_a_deleted_topic(agent, kafka, deployment):
    start, _ = agent
    buffer = start()
    with KafkaAdminClient(bootstrap_servers=kafka) as admin:
        admin.delete_topics([f"{deployment}.reviews"])
        wait_until(lambda: not buffer.assigned(), "the agent to miss the topic", 60)
        time.sleep(0.5)
        assert f"{deployment}.reviews" not in admin.list_topics()


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_it_waits_quietly_for_a_broker_and_still_stops(free_port, monkeypatch):
    attempts, create = [], driver.ConsumerThread._create_consumer
    monkeypatch.setattr(
        driver.ConsumerThread, "_create_consumer", lambda *a, **k: attempts.append(1) or create(*a, **k)
    )
    settings, stop = Settings(kafka=f"127.0.0.1:{free_port()}"), threading.Event()
    before = set(threading.enumerate())
    threading.Thread(
        target=run_agent, args=[settings, "learner", FetchBuffer(None, "analysed"), stop]
    ).start()
    try:
        wait_until(lambda: len(attempts) > 2, "three attempts")
    finally:
        stop.set()
    wait_until(lambda: set(threading.enumerate()) <= before, "its threads to end", 60)


def test_a_session_that_the_broker_refuses_is_named_and_leaks_no_thread(agent, monkeypatch):
    monkeypatch.setattr("streams.workers.agent.REJOIN_SECONDS", 0)
    start, _ = agent
    buffer, failures = start(session_seconds=100_000), []
    assert "pipeline.session_seconds is not between" in problem_of(buffer)
    buffer.fail = lambda _: failures.append(threading.active_count())
    wait_until(lambda: len(failures) >= 2, "two more attempts")
    assert failures[1] <= failures[0]
