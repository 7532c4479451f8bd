"""The store and Feast's rows behind real Sentinels."""

from contextlib import suppress

import pytest

from deploy.services import RedisSentinels
from reviewcore.errors import Fenced, Unavailable
from reviewcore.settings import Settings
from reviewcore.store.redis import RedisStore
from tests.features.feast.test_feast import client_of, online_features, put
from tests.reviewcore.test_cluster import everywhere, number_in
from tests.support.service import wait_until
from tests.support.services import servers


@pytest.fixture
def start(tmp_path_factory):
    with servers(RedisSentinels, tmp_path_factory) as start:
        yield start


def shows(store, number):
    with suppress(Unavailable):
        return number_in(store) == number


def test_every_client_follows_a_failover_and_a_learner_that_is_ahead_is_refused(start, tmp_path, monkeypatch):
    group = start(password="p@ss/271828e31")
    old, new = group.nodes
    settings = Settings(data_dir=tmp_path, redis=group.url)
    learner, server = RedisStore(group.url, "shop"), RedisStore(group.url, "shop")
    put(settings, "user", [("ann", 3)])
    lease = learner.commit(learner.claim(), everywhere(1))
    wait_until(lambda: shows(RedisStore(new.url, "shop"), 1), "the replica")
    new.ask("CONFIG", "SET", "masterauth", "wrong")
    new.ask("CLIENT", "KILL", "TYPE", "master")
    lease = learner.commit(lease, everywhere(2))
    assert number_in(server) == 2

    group.sentinels[0].kill()
    old.kill()
    wait_until(lambda: shows(server, 1), "the failover")
    with pytest.raises(Fenced):
        learner.commit(lease, everywhere(3))
    learner.commit(learner.claim(), everywhere(2))
    assert [entry for _, entry in server.outbox(0, 9)] == [b"1", b"2"]

    for variable in ("FEAST_REDIS_PASSWORD", "FEAST_REDIS_SENTINEL_PASSWORD"):
        monkeypatch.setenv(variable, group.password)
    assert online_features(client_of(settings), "user", ["ann"])["user_reviews"] == [3]
    assert "271828e31" not in (tmp_path / "feature_store.yaml").read_text()
    for url, words in [
        (group.url.replace("/shop", "/other"), "no Sentinel knows a live primary 'other'"),
        (group.url + "wrong", "refuses the sentinel_password"),
    ]:
        with pytest.raises(Unavailable, match=words):
            RedisStore(url, "shop").notes()


def test_a_primary_that_lives_on_is_left_and_sentinels_that_die_are_not_missed(
    start, certificate, tmp_path, monkeypatch
):
    group = start(tls=certificate)
    store, settings = RedisStore(group.url, "shop"), Settings(data_dir=tmp_path, redis=group.url)
    put(settings, "user", [("ann", 3)])
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.cert))
    assert online_features(client_of(settings), "user", ["ann"])["user_reviews"] == [3]

    def follows():
        with suppress(Unavailable):
            return store._redis.info()["tcp_port"] == str(group.nodes[1].port)

    store.set_note("note", b"1")
    group.sentinels[0].ask("SENTINEL", "FAILOVER", group.name)
    wait_until(follows, "the new primary")
    for sentinel in group.sentinels:
        sentinel.kill()
    store._redis._sentinels.expire()
    store.set_note("note", b"2")
    assert group.nodes[1].ask("HGET", "shop.notes", "note") == "2"
