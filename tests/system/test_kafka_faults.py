"""What only Kafka can do to the service: lose messages, refuse a group, and change under it.

One deployment meets them in turn, with only the ACLs that docs/delivery.md lists.
"""

import itertools
import json
import shutil
import time
from contextlib import closing, contextmanager, suppress

import httpx
import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ConfigResource,
    ResourcePattern,
    ResourceType,
)
from kafka.admin import ACLResourcePatternType as Pattern

from deploy.services import Kafka
from reviewcore.backends import open_log
from reviewcore.errors import Unavailable
from reviewcore.log import fingerprint
from reviewcore.settings import Settings
from tests.support.api import scrape
from tests.support.service import Deployment, wait_until
from tests.support.services import servers

NAME = "shop"
# A resource that has any ACL allows nothing else.
AUTHORISING = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    "broker.session.timeout.ms": "2000",
}
TOPIC_RIGHTS = (ACLOperation.READ, ACLOperation.WRITE, ACLOperation.CREATE, ACLOperation.DESCRIBE_CONFIGS)
NUMBERS = itertools.count()
BACKDATED_MS = round(1000 * (time.time() - 3600))


def acl(kind, operation, principal="User:ANONYMOUS"):
    pattern = ResourcePattern(kind, f"{NAME}.", Pattern.PREFIXED)
    return ACL(principal, "*", operation, ACLPermissionType.ALLOW, pattern)


def reviews(count):
    return [{"user": f"u{next(NUMBERS)}", "item": "i", "rating": 4} for _ in range(count)]


class Rig:
    def __init__(self, kafka, shop):
        self.kafka, self.shop = kafka, shop
        with self.admin() as admin:
            rights = [acl(ResourceType.TOPIC, operation) for operation in TOPIC_RIGHTS]
            admin.create_acls([*rights, acl(ResourceType.GROUP, ACLOperation.READ, "User:another")])
        self.service = shop.up()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.kafka.address)

    @contextmanager
    def as_operator(self, operation):
        right = acl(ResourceType.TOPIC, operation)
        with self.admin() as admin:
            admin.create_acls([right])
            yield admin
            admin.delete_acls(
                [ACLFilter(right.principal, "*", operation, right.permission_type, right.resource_pattern)]
            )

    @contextmanager
    def paused(self, role):
        process = self.service.child(role)
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def send(self, events, wait=False):
        """Tries again while Kafka is starting."""

        def answer():
            with suppress(httpx.HTTPStatusError):
                return self.service.send(events, wait).json()

        return wait_until(answer, "a write")

    def problems(self):
        return " ".join(self.service.get("/v1/status")["problems"])

    def lost(self, cause):
        return scrape(self.service.http)["lost_messages_total", cause]


@contextmanager
def tail_lost(kafka, copy):
    """What is written in the block is gone after it, and the broker repeats its leader epoch."""
    kafka.stop()
    shutil.copytree(kafka.folder / "data", copy)
    kafka.start()
    yield
    kafka.kill()
    shutil.rmtree(kafka.folder / "data")
    shutil.move(copy, kafka.folder / "data")
    kafka.start()


@pytest.fixture(scope="module")
def rig(tmp_path_factory, redis_url):
    with servers(Kafka, tmp_path_factory) as start:
        kafka = start(extra=AUTHORISING)
        tables = {"pipeline": {"partitions": 1, "session_seconds": 3}, "server": {"wait_seconds": 0.5}}
        with Deployment(tmp_path_factory.mktemp(NAME), kafka.address, redis_url, NAME, **tables) as shop:
            yield Rig(kafka, shop)


@pytest.fixture
def granted(rig):
    with rig.admin() as admin:
        admin.create_acls([acl(ResourceType.GROUP, ACLOperation.READ)])
    return rig


def test_a_refused_group_is_named_and_granting_the_right_is_enough(rig, request):
    rig.send(reviews(3))
    for role in ("analyser", "learner"):
        words = f"the {role} waits: cannot use the consumer group {NAME}.{role}"
        wait_until(lambda words=words: words in rig.problems() and "no ACL" in rig.problems())
    assert rig.service.stats()["pending"] == 3
    request.getfixturevalue("granted")
    assert rig.service.settle()["reviews"] == 3
    wait_until(lambda: not rig.problems())


def test_unread_messages_that_expire_are_reported(granted):
    rig, before = granted, granted.service.settle()["reviews"]
    with rig.paused("analyser"):
        # The first may still reach the analyser's socket.
        wait_until(lambda: rig.send(reviews(1)) and rig.service.stats()["pending"] >= 4)
        with rig.shop.log() as log, rig.as_operator(ACLOperation.DELETE) as admin:
            (span,) = log.spans("reviews")
            admin.delete_records({TopicPartition(f"{NAME}.reviews", 0): span.end})
        sent = rig.service.stats()["pending"]
    learned = rig.service.settle()["reviews"] - before
    assert learned + rig.lost("expired") == sent > learned
    assert "expired before they were learned" in rig.problems()
    assert rig.service.logged("messages were lost")


def test_after_a_lost_tail_all_that_is_new_is_learned(granted, tmp_path):
    """More is written than was lost while the analyser is away, so no position is past the end."""
    rig = granted
    rig.send([{"user": "leaves", "item": "i", "rating": 1}])
    with closing(open_log(Settings(kafka=rig.kafka.address, name="own_times"))) as theirs:
        with rig.admin() as admin:
            admin.alter_configs([producers_times("own_times.reviews")])
        backdated(rig.kafka, b"kept", b"kept too")
        with tail_lost(rig.kafka, tmp_path / "copy"):
            for _ in range(3):
                rig.send(reviews(2))
            before = rig.service.settle()
            backdated(rig.kafka, b"lost")
            last = fingerprint(patiently(theirs.read, "reviews", 0, 2, 9), None)
            analyser = rig.service.child("analyser")
            analyser.suspend()
        backdated(rig.kafka, b"new", b"newer")
        assert patiently(theirs.locate, "reviews", 0, 3, last)[0] == 2

    assert not rig.send([{"type": "delete_user", "user": "leaves"}], wait=True)["visible"]
    with rig.shop.log() as log:
        log.append("reviews", [(0, b'{"user": "bad"}')])
    rig.send(reviews(1))
    assert rig.service.stats()["pending"] > 0  # although the topic ends just where the learner stands
    for _ in range(3):
        rig.send(reviews(1))
    analyser.resume()

    after = rig.service.settle()
    assert (after["reviews"], after["rejected"]) == (before["reviews"] + 4 - 1, before["rejected"] + 1)
    assert not rig.service.get("/v1/predict", user="leaves", item="i")["known_user"]
    losses = {loss["topic"]: loss for loss in rig.service.get("/v1/status")["losses"]}
    assert (losses["reviews"]["cause"], losses["reviews"]["messages"]) == ("truncated", 3)
    assert rig.lost("truncated") == 3 + losses["analysed"]["messages"]
    assert "Kafka lost 3 messages of reviews" in rig.problems()
    assert len(rig.service.get("/v1/recent")["rejects"]) == after["rejected"]


def producers_times(topic):
    return ConfigResource("topic", topic, {"message.timestamp.type": "CreateTime"})


def backdated(kafka, *values):
    """All with one time, so that only the leader's epoch tells the new ones from the old."""
    with closing(KafkaProducer(bootstrap_servers=kafka.address)) as producer:
        for value in values:
            producer.send("own_times.reviews", value, partition=0, timestamp_ms=BACKDATED_MS).get(60)


def patiently(call, *arguments):
    def result():
        with suppress(Unavailable):
            return call(*arguments)

    return wait_until(result)


def test_added_partitions_are_written_and_learned(granted):
    rig, before = granted, granted.service.settle()["reviews"]
    with rig.as_operator(ACLOperation.ALTER) as admin:
        admin.create_partitions({f"{NAME}.reviews": 3})
    sent = 0
    with rig.shop.log() as log:
        while not all(span.end for span in log.spans("reviews")) or log.partitions("reviews") < 3:
            sent += rig.service.send(reviews(20)).json()["accepted"]
    assert rig.service.settle()["reviews"] == before + sent


def test_debeziums_messages_are_learned_and_its_tombstone_is_no_reject(granted):
    rig, before = granted, granted.service.settle()
    kept, gone = (row | {"time": 1_700_000_000_000_000} for row in reviews(2))
    changes = [{"op": "c", "after": kept}, {"op": "c", "after": gone}, {"op": "d", "before": gone}]
    values = [b"\0\0\0\0\1" + json.dumps({"schema": {}, "payload": each}).encode() for each in changes]
    with closing(KafkaProducer(bootstrap_servers=rig.kafka.address)) as producer:
        for value in [*values, None]:
            producer.send(f"{NAME}.reviews", value, key=b'{"id": 1}', partition=0).get(60)
    after = rig.service.settle()
    assert (after["reviews"], after["rejected"]) == (before["reviews"] + 1, before["rejected"])
