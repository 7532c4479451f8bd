"""Faults in mid-stream. After each, the service holds exactly what an undisturbed learner does.

One deployment meets them all in turn, on a Kafka that demands SASL and TLS and a Redis that demands a
password and TLS.
"""

import itertools
import resource
import shutil
import signal
import time
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
import redis
from kafka import KafkaAdminClient

from deploy.services import Kafka, Redis
from reviewcore.backends import open_log, open_store
from reviewcore.errors import Unavailable
from reviewcore.log.brokers import client_options
from reviewcore.monitoring.progress import Written, heartbeats
from reviewcore.state.head import Head
from tests.support.service import Deployment, is_alive, wait_until
from tests.support.services import servers
from tests.support.undisturbed import Undisturbed, generated_messages

PASSWORD = 'a,b "271828e31" @/'
OUTBOX = 1000
BATCH = 25


class Rig:
    def __init__(self, shop):
        self.shop = shop
        self.service = shop.up()
        self.log, self.store = open_log(shop.settings), open_store(shop.settings)
        self._undisturbed = Undisturbed(shop.folder / "undisturbed.sqlite", shop.settings)
        self._messages = generated_messages(40_000)

    def send(self, count=60):
        """A message counts as accepted once the log says so."""
        values = list(itertools.islice(self._messages, count))
        self._undisturbed.learn(values)

        def reachable():
            with suppress(Unavailable):
                return self.log.spans("reviews")

        wait_until(reachable, "the log")
        self.log.append("reviews", [(0, value) for value in values])

    def start_stream(self):
        """Returns when the learner has begun on a run of messages."""
        before = self.sequence()
        self.send(300)
        wait_until(lambda: self.sequence() > before, "the learner to begin")

    def sequence(self):
        return Head.read(self.store).checkpoint.sequence

    def verify(self):
        self.send()
        self.service.settle()
        self._undisturbed.assert_matched_by(self.shop)

    def problems(self):
        """Why workers could not work, as they logged it."""
        return [
            (line["role"], line["cause"]) for line in self.service.logged("cannot work; will keep trying")
        ]

    def await_problem(self, role, words, known):
        def met():
            return any(role == who and words in cause for who, cause in self.problems()[known:])

        wait_until(met, f"the {role} to report {words}")

    def delete_topic(self, topic):
        with KafkaAdminClient(**client_options(self.shop.settings)) as admin:
            admin.delete_topics([topic])

    def close(self):
        self.log.close()
        self.store.close()


@pytest.fixture(scope="module")
def rig(tmp_path_factory, certificate):
    with servers(Kafka, tmp_path_factory) as start_kafka, servers(Redis, tmp_path_factory) as start_redis:
        kafka = start_kafka(sasl=("shop", PASSWORD), tls=certificate)
        server = start_redis(password=PASSWORD, tls=certificate)
        pipeline = {"partitions": 1, "batch": BATCH, "outbox": OUTBOX, "session_seconds": 3}
        pipeline |= {"kafka_user": "shop", "kafka_password": PASSWORD, "kafka_ca": certificate.cert}
        folder = tmp_path_factory.mktemp("faults")
        with (
            Deployment(folder, kafka.address, server.url, pipeline=pipeline) as shop,
            closing(Rig(shop)) as rig,
        ):
            rig.kafka, rig.redis = kafka, server
            rig.verify()
            yield rig


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with (
        Deployment(tmp_path_factory.mktemp("embedded"), pipeline={"batch": BATCH}) as shop,
        closing(Rig(shop)) as rig,
    ):
        rig.verify()
        yield rig


@contextmanager
def paused(process):
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


@contextmanager
def no_room_on_disk(process):
    """Every write that the process makes to a file fails, as it would on a full disk."""
    if not hasattr(process, "rlimit"):
        pytest.skip("limiting another process needs Linux")
    limits = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, limits)


def post_a_review(service):
    return service.http.post("/v1/events", json={"user": "refused", "item": "i", "rating": 1})


def test_no_secret_shows_in_a_command_line_or_a_log(rig):
    processes = psutil.Process(rig.service.pid).children()
    assert len(processes) == 5
    assert "271828e31" not in " ".join(
        [rig.service.output, *(" ".join(each.cmdline()) for each in processes)]
    )


@pytest.mark.parametrize(
    ("variable", "words"), [("PIPELINE__KAFKA_PASSWORD", "cannot use Kafka"), ("REDIS", "cannot use Redis")]
)
def test_a_wrong_password_is_one_line(rig, tmp_path, variable, words):
    wrong = rig.redis.url.replace("271828e31", "guess") if variable == "REDIS" else "guess"
    attempt = rig.shop.start("up", "--data-dir", tmp_path, **{variable: wrong})
    assert attempt.process.wait(60) == 1
    (line,) = attempt.output.splitlines()
    assert words in line and "guess" not in line


@pytest.mark.parametrize("role", ["analyser", "learner", "writer", "server"])
def test_a_killed_child_is_started_again(rig, role):
    rig.start_stream()
    rig.send(300)
    victim = rig.service.child(role)
    victim.kill()
    rig.verify()
    assert rig.service.child(role).pid != victim.pid


def test_the_learner_waits_for_a_stalled_writer(rig):
    with paused(rig.service.child("writer")):
        rig.send(2 * OUTBOX // 5)
        wait_until(
            lambda: rig.sequence() - Written.read(rig.store).archived > OUTBOX - 2 * BATCH, "a full outbox"
        )
        rig.send()
        beats = set()
        wait_until(lambda: beats.update(learner_beats(rig)) or len(beats) > 2, "two heartbeats")
        assert rig.sequence() - Written.read(rig.store).archived <= OUTBOX + 2 * BATCH
    rig.verify()


def learner_beats(rig):
    return [
        beat.time for beat in heartbeats(rig.store) if beat.role == "learner" and beat.time > time.time() - 1
    ]


def test_kafka_restarts(rig):
    rig.start_stream()
    rig.kafka.kill()
    assert rig.service.get("/v1/predict", user="u", item="i")["expected"] > 1
    assert post_a_review(rig.service).status_code == 503
    rig.kafka.start()
    rig.verify()


def test_redis_restarts(rig):
    rig.start_stream()
    rig.redis.kill()
    answer = rig.service.http.get("/v1/predict", params={"user": "u", "item": "i"})
    assert answer.status_code == 503
    rig.send()
    rig.redis.start()
    rig.verify()


def test_redis_comes_back_empty_while_nothing_arrives(rig):
    reviews = rig.service.settle()["reviews"]
    redis.Redis.from_url(rig.redis.url).flushall()
    assert wait_until(lambda: rig.service.settle()["reviews"]) == reviews
    rig.verify()


def test_redis_comes_back_older(rig, tmp_path):
    files = rig.redis.folder / "appendonlydir"
    rig.start_stream()
    rig.redis.stop()
    shutil.copytree(files, tmp_path / "old")
    rig.redis.start()
    rig.verify()
    rig.start_stream()
    rig.redis.kill()
    shutil.rmtree(files)
    shutil.copytree(tmp_path / "old", files)
    rig.redis.start()
    rig.verify()


def test_redis_is_full(rig):
    client, known = redis.Redis.from_url(rig.redis.url), len(rig.problems())
    rig.start_stream()
    client.config_set("maxmemory", 1)
    try:
        rig.send()
        rig.await_problem("learner", "maxmemory", known)
        assert rig.service.get("/v1/predict", user="u", item="i")["expected"] > 1
    finally:
        client.config_set("maxmemory", 0)
    rig.verify()


def test_the_disk_of_the_archive_is_full(rig):
    with no_room_on_disk(rig.service.child("writer")):
        rig.send()
        wait_until(lambda: any(beat.role == "writer" and beat.problem for beat in heartbeats(rig.store)))
        assert rig.service.stats()["pending"] > 0
    rig.verify()


def test_the_analysed_topic_is_lost_with_messages_unlearned(rig):
    learner, end = rig.service.child("learner"), rig.log.spans("analysed")[0].end
    starts = len(rig.service.logged("analysing"))
    with paused(learner):
        for _ in range(3):  # the first may still reach the learner's socket
            rig.send()
            end = wait_until(lambda end=end: (now := rig.log.spans("analysed")[0].end) > end and now)
        rig.delete_topic("analysed")
        rig.log.make_topics()
        sent = rig.log.spans("reviews")[0].end
    rig.verify()
    assert any(line["offset"] < sent for line in rig.service.logged("analysing")[starts:])


def test_the_reviews_topic_is_made_anew(rig):
    rig.service.settle()
    rig.delete_topic("reviews")
    rig.verify()


def test_a_standby_takes_over_and_the_old_learner_wakes_in_vain(rig):
    second = rig.shop.role("learner")
    processes = {
        process.pid: process for process in (psutil.Process(second.pid), rig.service.child("learner"))
    }

    def active():
        beats = {int(beat.instance.split(":")[1]): beat for beat in heartbeats(rig.store)}
        standby = [pid for pid in processes if pid in beats and beats[pid].standby]
        return len(standby) == 1 and next(pid for pid in processes if pid not in standby)

    def has_woken():
        """The store refuses it, or it hears from the group before it tries. Either is right."""
        return any(
            beat.instance.endswith(f":{old}") and beat.time > resumed for beat in heartbeats(rig.store)
        )

    wait_until(lambda: second.logged("learning") or active())
    rig.verify()
    old = wait_until(active, "one standby")
    rig.start_stream()
    rig.send(300)
    with paused(processes[old]):
        rig.verify()
    resumed = time.time()
    wait_until(has_woken, "the old learner to wake")
    rig.verify()
    assert second.stop() == 0
    rig.verify()


def test_children_die_with_a_killed_supervisor(rig):
    children = psutil.Process(rig.service.pid).children(recursive=True)
    rig.start_stream()
    rig.service.kill()
    wait_until(lambda: not any(map(is_alive, children)), "the children to end")
    rig.service = rig.shop.up()
    rig.verify()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_embedded_process_ends_in_mid_stream(embedded, number):
    embedded.start_stream()
    assert embedded.service.stop(number) == (0 if number == signal.SIGINT else -number)
    embedded.service = embedded.shop.up()
    embedded.verify()


def test_the_embedded_disk_is_full(embedded):
    embedded.start_stream()
    with no_room_on_disk(psutil.Process(embedded.service.pid)):
        assert post_a_review(embedded.service).status_code == 503
        assert embedded.service.get("/v1/predict", user="u", item="i")["expected"] > 1
    embedded.verify()
