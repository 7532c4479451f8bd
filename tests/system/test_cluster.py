"""The whole service on a Redis Cluster. After each fault it holds what an undisturbed learner does."""

from contextlib import closing

from redis.crc import key_slot

from deploy.services import RedisCluster
from reviewcore.store.cluster import LEASE_TAG, TAGS, shard_of
from tests.support.service import Deployment, wait_until
from tests.support.services import servers
from tests.system.test_faults import BATCH, Rig

MADE_AGAIN = "Redis has lost keys; making the state again"


def test_a_failover_and_moved_slots_lose_nothing_and_an_emptied_node_is_mended(
    tmp_path, tmp_path_factory, kafka, deployment
):
    with servers(RedisCluster, tmp_path_factory) as start:
        cluster = start()
        pipeline = {"partitions": 1, "batch": BATCH}
        with (
            Deployment(tmp_path, kafka, cluster.url, deployment, pipeline=pipeline) as shop,
            closing(Rig(shop)) as rig,
        ):
            with cluster.moving(key_slot(TAGS[shard_of(b"model")])):
                rig.send()
            rig.start_stream()
            dead = cluster.owner(key_slot(LEASE_TAG))
            dead.kill()
            wait_until(lambda: len(cluster.primaries()) == cluster.size, "the failover")
            dead.start()
            cluster.wait_for_replicas()
            rig.verify()

            mended = len(rig.service.logged(MADE_AGAIN))
            next(node for node in cluster.primaries() if node is not cluster.owner(key_slot(LEASE_TAG))).ask(
                "FLUSHALL"
            )
            wait_until(lambda: len(rig.service.logged(MADE_AGAIN)) > mended, "the learner to notice")
            rig.verify()
