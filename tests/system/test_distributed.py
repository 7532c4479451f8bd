"""The service as on several machines: replicated Kafka, a Redis Cluster and an object store."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import msgspec
import pytest
from kafka import KafkaAdminClient
from redis.crc import key_slot

from deploy.services import KafkaCluster, RedisCluster
from reviewcore.backends import open_storage
from reviewcore.errors import Unavailable
from reviewcore.log.brokers import client_options, topic_name
from reviewcore.monitoring.progress import Written, heartbeats
from reviewcore.store.cluster import LEASE_TAG, TAGS, shard_of
from streams import late_writes
from streams.generator import generate
from tests.support.service import Deployment, wait_until
from tests.support.services import servers
from tests.support.stored import objects_holding
from tests.support.undisturbed import Undisturbed
from tests.system.test_backup import ITEMS, REVIEWS, answers

pytestmark = pytest.mark.timeout(900)  # run first, either test also compiles the kernels

ROLES = ("server", "analyser", "learner", "writer", "writer")
PAUSE_SECONDS = 0.05  # between two requests of the load
EVENTS_A_REQUEST = 10
MARKER = "purple walrus"

PLAIN_FEAST_CLIENT = """
import json, sys
sys.modules["torch"] = sys.modules["reviewcore"] = None
sys.path.append(sys.argv[1])
import feast, pandas
store = feast.FeatureStore(sys.argv[1])
feast.FileSource.validate = None  # it would look for the bucket at Amazon
store.provider.validate_data_source(store.config, store.get_data_source("user_archive"))
features, users = ["user_profile:user_reviews"], ["u5", "ann"]
online = store.get_online_features(features, {"user": users}).to_dict()["user_reviews"]
asked = pandas.DataFrame({"user": users, "event_timestamp": pandas.Timestamp(1100, unit="s", tz="UTC")})
offline = store.get_historical_features(asked, features).to_arrow().sort_by([("user", "descending")])
print(json.dumps([online, offline["user_reviews"].to_pylist()]))
"""


class Load:
    """Sends arrays of reviews in order, each until it is acknowledged, and asks for a list after each."""

    def __init__(self, server):
        self._server, self._stop = server, threading.Event()
        self.acknowledged, self.statuses = [], set()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(1) as thread:
            self._sending = thread.submit(self._run)
            try:
                yield
            finally:
                self._stop.set()
        self._sending.result()

    def wait_for_more(self):
        """Gives the number of events that have been acknowledged."""
        wanted = len(self.acknowledged) + 3
        wait_until(lambda: self._sending.done() or len(self.acknowledged) >= wanted, "more writes")
        assert not self._sending.done(), self._sending.exception()
        return EVENTS_A_REQUEST * wanted

    def _run(self):
        # All are valid, since an invalid event that is sent twice is rejected twice.
        generated = itertools.chain.from_iterable(generate(200_000, users=10_000, items=100))
        while events := msgspec.to_builtins(list(itertools.islice(generated, EVENTS_A_REQUEST))):
            wait_until(lambda events=events: self._is_answered("POST", "/v1/events", json=events))
            self.acknowledged.append(json.dumps(events).encode())
            self._is_answered("GET", "/v1/recommend", params={"user": events[0].get("user", "new")})
            if self._stop.wait(PAUSE_SECONDS):
                return

    def _is_answered(self, method, path, **options):
        with suppress(httpx.TransportError):
            answer = self._server.http.request(method, path, **options)
            self.statuses.add(answer.status_code)
            return answer.is_success
        return False


def partitions(settings):
    """The one of `reviews` and the one of `analysed`."""
    with KafkaAdminClient(**client_options(settings)) as admin:
        topics = admin.describe_topics([topic_name(settings, topic) for topic in ("reviews", "analysed")])
    return [topic["partitions"][0] for topic in topics]


def test_nothing_is_lost_or_counted_twice_when_a_broker_a_primary_and_a_writer_fail_and_slots_move(
    tmp_path, tmp_path_factory, in_bucket
):
    with ExitStack() as stack:
        kafka, redis = (
            stack.enter_context(servers(kind, tmp_path_factory))() for kind in (KafkaCluster, RedisCluster)
        )
        tables = {"pipeline": {"partitions": 1, "batch": 25}, "s3": in_bucket["s3"] | {"lease_seconds": 5}}
        shop = stack.enter_context(Deployment(tmp_path, kafka.address, redis.url, **in_bucket | tables))
        stack.enter_context(shop.log())  # makes the topics
        wait_until(
            lambda: all(len(each["isr_nodes"]) == 3 for each in partitions(shop.settings)), "the replicas"
        )
        roles = [shop.start("run", role, DATA_DIR=tmp_path / f"machine-{n}") for n, role in enumerate(ROLES)]
        server, _, _, *writers = (role.ready() for role in roles)
        store, load = stack.enter_context(shop.store()), Load(server)

        def archived():
            for role in roles:
                role.check()
            with suppress(Unavailable):
                return Written.read(store).archived
            return 0

        def goes_on():
            """Until events that are acknowledged from now on have come all the way to the archive."""
            wanted = load.wait_for_more()
            wait_until(lambda: archived() >= wanted, "the archive")

        def stands_by(writer, since=0.0):
            with suppress(Unavailable):
                own = [beat for beat in heartbeats(store) if beat.instance.endswith(f":{writer.pid}")]
                return any(beat.standby and beat.time > since for beat in own)
            return not since

        with load.running():
            goes_on()
            kafka.nodes[partitions(shop.settings)[0]["leader_id"] - 1].kill()
            goes_on()

            redis.wait_for_replicas()
            redis.owner(key_slot(LEASE_TAG)).kill()
            wait_until(lambda: len(redis.primaries()) == redis.size, "the failover")
            goes_on()

            for tag in (LEASE_TAG, TAGS[shard_of(b"model")]):
                with redis.moving(key_slot(tag)):
                    load.wait_for_more()
                goes_on()

            working = wait_until(
                lambda: next((each for each in writers if not stands_by(each)), None), "a writer"
            )
            working.process.send_signal(signal.SIGSTOP)
            goes_on()
            resumed = time.time()
            working.process.send_signal(signal.SIGCONT)
            wait_until(lambda: stands_by(working, resumed), "the paused writer to give way")
            goes_on()

        server.settle()
        wait_until(lambda: not late_writes.reported(store.notes()), "the paused writer's rows to be mended")
        undisturbed = Undisturbed(tmp_path / "undisturbed.sqlite", shop.settings)
        undisturbed.learn(load.acknowledged)
        undisturbed.assert_matched_by(shop)
        assert load.statuses <= {200, 202, 503}
        assert not [*tmp_path.glob("*/archive"), *tmp_path.glob("*/models")]
        assert all(in_bucket["s3"]["secret_key"] not in role.output for role in roles)


def test_a_deployment_moves_to_a_cluster_and_a_bucket_by_backup_and_restore(
    tmp_path, kafka, redis_url, redis_cluster, deployment, in_bucket
):
    saved, theirs = (
        f"{in_bucket['storage']}/backups/move",
        {"user": "ann", "item": "x", "rating": 1, "text": MARKER, "time": 1},
    )
    with Deployment(tmp_path / "old", kafka, redis_url, deployment, s3=in_bucket["s3"]) as old:
        service = old.up()
        service.send([*ITEMS, theirs, *REVIEWS[:200]])
        service.settle()
        assert "through event 224" in old.command("backup", saved).stdout
        service.send(REVIEWS[200:])  # these reach the new deployment through Kafka
        service.settle()
        before = answers(service)
        service.stop()

    with Deployment(tmp_path / "new", kafka, redis_cluster.url, deployment, **in_bucket) as new:
        assert "201 reviews" in new.command("restore", saved).stdout
        service, storage = new.up(), open_storage(new.settings)
        service.settle()
        assert answers(service) == before
        wait_until(lambda: service.get("/v1/outcomes")["lists"] >= 2, "the served lists")

        assert objects_holding(storage, MARKER)
        service.send([{"type": "delete_user", "user": "ann"}])
        wait_until(lambda: not objects_holding(storage, MARKER), "the erasure")
        stats = service.settle()
        service.stop()
        assert f"{stats['reviews']} reviews" in new.command("rebuild").stdout

        new.command("feast-repo", tmp_path / "repo")
    s3 = in_bucket["s3"]
    assert all(s3["secret_key"] not in path.read_text() for path in (tmp_path / "repo").glob("*.*"))
    variables = {"AWS_ACCESS_KEY_ID": s3["access_key"], "AWS_SECRET_ACCESS_KEY": s3["secret_key"]}
    variables |= {"AWS_DEFAULT_REGION": s3["region"], "FEAST_S3_ENDPOINT_URL": s3["endpoint"]}
    command = [sys.executable, "-P", "-c", PLAIN_FEAST_CLIENT, tmp_path / "repo"]
    read = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert read.returncode == 0, read.stderr
    assert json.loads(read.stdout) == [[8, None], [3, None]]
