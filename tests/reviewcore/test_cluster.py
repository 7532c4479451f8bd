"""The store and Feast's rows on a Redis Cluster, while commits are cut short, slots move and nodes die."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from redis.crc import key_slot

from deploy.services import RedisCluster
from features.feast.online import open_online
from features.feast.profiles import ProfileReader
from reviewcore.errors import BadInput, Fenced, Unavailable
from reviewcore.settings import Settings
from reviewcore.store import ON_EVENT_LOOP, Changes, WouldBlock
from reviewcore.store.append_only import AppendOnlyFile
from reviewcore.store.cluster import LEASE_TAG, SHARDS, TAGS, ClusterStore, shard_of
from reviewcore.store.redis import RedisStore
from reviewcore.store.redis_url import RedisUrl
from tests.features.feast.test_feast import ODD_IDS, client_of, online_features, put
from tests.support.service import wait_until
from tests.support.services import servers

KEYS = [b"%d" % number for number in range(200)]


def everywhere(number):
    value = b"%d" % number
    return Changes(KEYS, KEYS, [value] * len(KEYS), outbox=value)


def number_in(store):
    (value,) = set(store.read(KEYS, KEYS))
    return int(value or 0)


@contextmanager
def counting(url, name):
    """One thread counts up in every cell, as a learner would, and one reads. Gives a wait for progress."""
    store, server, stop, acknowledged = (
        ClusterStore(url, name),
        ClusterStore(url, name),
        threading.Event(),
        [0],
    )

    def count():
        lease = None
        while not stop.wait(0.02):
            try:
                lease = lease or store.claim()
                number = number_in(store)
                assert number >= acknowledged[-1]
                lease = store.commit(lease, everywhere(number + 1))
                acknowledged.append(number + 1)
            except (Unavailable, Fenced):
                lease = None

    def read():
        while not stop.wait(0.02):
            with suppress(Unavailable):
                least = acknowledged[-1]
                assert number_in(server) >= least

    def go_on():
        goal = len(acknowledged) + 3
        wait_until(lambda: len(acknowledged) >= goal or any(job.done() for job in jobs), "commits")

    with ThreadPoolExecutor() as threads:
        jobs = [threads.submit(count), threads.submit(read)]
        try:
            go_on()
            yield go_on
            go_on()
        finally:
            stop.set()
    for job in jobs:
        job.result()
    assert not store.has_lost_cells()
    assert [int(entry) for _, entry in store.outbox(0, 10**6)] == [*range(1, number_in(server) + 1)]


@pytest.fixture
def store(redis_cluster, deployment):
    with closing(ClusterStore(redis_cluster.url, deployment)) as store:
        yield store


def cut_short(store, lease, changes, monkeypatch):
    """The learner dies after the commit has reached half of the shards."""
    run_many = store._redis.run_many

    def die_halfway(script, calls, replicate=False):
        if len(calls) == SHARDS:
            run_many(script, calls[::2])
            raise SystemExit
        return run_many(script, calls, replicate)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(store._redis, "run_many", die_halfway)
        store.commit(lease, changes)


def test_the_shards_keep_their_places():
    assert (TAGS[:3], TAGS[-1], shard_of(b"model")) == ([b"{10}", b"{113}", b"{21}"], b"{40}", 25)
    assert {shard_of(key) for key in KEYS} == set(range(SHARDS))


@pytest.mark.parametrize("finisher", ["learner", "server"])
def test_a_commit_that_is_cut_short_is_finished_and_never_seen_in_part(
    store, redis_cluster, deployment, monkeypatch, finisher
):
    cut_short(store, store.commit(store.claim(), everywhere(1)), everywhere(2), monkeypatch)
    other = ClusterStore(redis_cluster.url, deployment)
    assert other.outbox_length() == 2
    if finisher == "learner":
        other.claim()
        assert number_in(other) == 2
    for key in KEYS[:40]:  # a shard that is behind must not answer by itself either
        assert other.read([key], [key]) == [b"2"]
    assert not other.has_lost_cells()


def test_a_shard_that_went_back_further_is_found_and_takes_no_commit(store, redis_cluster, deployment):
    lease = store.claim()
    for number in (1, 2, 3):
        lease = store.commit(lease, everywhere(number))
    node, version = redis_cluster.owner(key_slot(TAGS[5])), deployment.encode() + b"." + TAGS[5] + b"version"
    node.ask("HSET", version, "version", f"{lease.epoch} {lease.commits - 2}")
    assert store.read(KEYS, KEYS)  # so that roles can start, and the learner can mend it
    with pytest.raises(Fenced, match="older data"):
        store.commit(lease, everywhere(4))
    assert (store.has_lost_cells(), store.outbox_length()) == (True, 3)
    store.clear()
    assert (store.has_lost_cells(), list(store.cells())) == (False, [])


def test_a_full_node_refuses_a_commit_whole_and_one_that_may_evict_is_named(store, redis_cluster):
    lease = store.commit(store.claim(), everywhere(1))
    node = next(
        node for node in redis_cluster.primaries() if node is not redis_cluster.owner(key_slot(LEASE_TAG))
    )
    try:
        node.ask("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(Unavailable, match="maxmemory"):
            store.commit(lease, everywhere(2))
        assert (number_in(store), store.outbox_length()) == (1, 1)
        node.ask("CONFIG", "SET", "maxmemory", 0, "maxmemory-policy", "allkeys-lru")
        with pytest.raises(Unavailable, match=f"{node.address} may evict"):
            store.has_lost_cells()
    finally:
        node.ask("CONFIG", "SET", "maxmemory", 0, "maxmemory-policy", "noeviction")
    store.commit(lease, everywhere(2))


def test_a_moving_slot_holds_up_no_event_loop_and_no_scan_misses_its_keys(store, redis_cluster):
    store.commit(store.claim(), everywhere(1))
    with ThreadPoolExecutor() as threads, redis_cluster.moving(key_slot(TAGS[7])):
        with pytest.raises(Unavailable, match="moving slots"):
            list(store.cells())
        absent = [key for number in range(1000, 2000) if shard_of(key := b"%d" % number) == 7]
        marked = ON_EVENT_LOOP.set(True)
        with pytest.raises(WouldBlock):
            store.read(absent, absent)
        ON_EVENT_LOOP.reset(marked)
        # A server's probe reads another shard, and must not say that all is well.
        probe = threads.submit(store.read, [b"model"], [b"head"])
        with pytest.raises(TimeoutError):
            probe.result(0.2)
    assert (number_in(store), len(list(store.cells()))) == (1, len(KEYS))


def test_every_primary_rewrites_its_append_only_file(redis_cluster):
    def rewrites():
        return [
            int(re.search(r"aof_rewrites:(\d+)", node.ask("INFO"))[1]) for node in redis_cluster.primaries()
        ]

    before = rewrites()
    with closing(AppendOnlyFile(redis_cluster.url)) as file:
        wait_until(file.rewrite)
    assert rewrites() == [count + 1 for count in before]


def test_the_acl_in_the_docs_is_enough(redis_cluster, tmp_path):
    docs = (Path(__file__).parents[2] / "docs" / "delivery.md").read_text()
    for node in redis_cluster.nodes:
        node.ask(*re.search(r"^ACL SETUSER[^`]+", docs, re.MULTILINE)[0].split())
    url = f"redis+cluster://shop:PASSWORD@{redis_cluster.nodes[0].address}"
    store = ClusterStore(url, "shop")
    store.commit(store.claim(), everywhere(1))
    put(Settings(data_dir=tmp_path, name="shop", redis=url), "user", [("ann", 1)])
    with redis_cluster.moving(key_slot(LEASE_TAG)):
        assert (number_in(store), store.outbox_length(), store.notes()) == (1, 1, {})
    assert not store.has_lost_cells()
    store.clear()


def test_the_wrong_kind_of_url_is_explained(redis_cluster, redis_url):
    with pytest.raises(Unavailable, match=r"begin its URL with redis\+cluster://"):
        RedisStore(redis_cluster.nodes[0].url, "shop").read(KEYS, KEYS)
    with pytest.raises(Unavailable, match="Cluster mode is not enabled"):
        ClusterStore(redis_url.replace("://", "+cluster://"), "shop").notes()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("redis+cluster://127.0.0.1/3", "only database 0"),
        ("redis+cluster://:top/secret@127.0.0.1", "must be a URL"),
        ("redis+cluster://127.0.0.1,", "must be a URL"),
        ("redis+sentinel://127.0.0.1", "must name"),
        ("redis+ring://127.0.0.1", "must be a URL"),
    ],
)
def test_a_bad_url_is_explained_and_not_quoted(url, words):
    with pytest.raises(BadInput, match=words) as failure:
        RedisUrl.parse(url)
    assert "top" not in str(failure.value)


def test_nothing_is_lost_or_counted_twice_while_slots_move_and_primaries_die(
    tmp_path_factory, tmp_path, certificate, monkeypatch
):
    ids = [*ODD_IDS, "{tagged}"]
    with servers(RedisCluster, tmp_path_factory) as start:
        cluster = start(password="p@ss/1e5", tls=certificate)
        settings = Settings(data_dir=tmp_path, name="shop", redis=cluster.url)
        with counting(cluster.url, "shop") as go_on:
            for tag in (TAGS[0], LEASE_TAG, TAGS[20]):
                with cluster.moving(key_slot(tag)):
                    threading.Event().wait(0.2)
                go_on()
            put(settings, "user", [(id_, 3) for id_ in ids])
            first = cluster.owner(key_slot(LEASE_TAG))
            first.kill()
            go_on()
            first.start()
            cluster.wait_for_replicas()
            next(
                node for node in cluster.primaries() if node is not cluster.owner(key_slot(LEASE_TAG))
            ).kill()

        monkeypatch.setenv("FEAST_REDIS_PASSWORD", cluster.password)
        assert online_features(client_of(settings), "user", ids)["user_reviews"] == [3] * len(ids)
        with closing(ProfileReader(settings)) as reader, closing(open_online(settings)) as online:
            assert reader.read("user", "ann", "abc").reviews == 3
            online.clear()
            assert [reader.read("user", id_, "abc") for id_ in ids] == [None] * len(ids)
