"""Redis as it is really run: set to evict, failing over, hung, and behind an ACL."""

import asyncio
import os
import re
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import redis

from deploy.services import Redis
from features.feast.layout import View
from features.feast.online import open_online, publish
from features.feast.repo import connection_string
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import PROFILE
from reviewcore.settings import Settings
from reviewcore.store import Changes
from reviewcore.store.redis import RedisStore
from serving.breaker import Breaker
from tests.support.outgoing import profiles
from tests.support.service import wait_until
from tests.support.services import servers


def one_cell(value):
    return Changes([b"k"], [b"f"], [value], outbox=b"entry")


def evict(admin, policy):
    """Has Redis evict what the policy lets it, and leaves the policy set."""
    admin.set("a cache's key", "x", ex=3600)
    admin.config_set("maxmemory-policy", policy)
    admin.config_set("maxmemory", 1)
    wait_until(lambda: not admin.exists("a cache's key"))
    admin.config_set("maxmemory", 0)


def test_evictions_are_found_unless_the_policy_spared_our_keys(own_redis):
    server = own_redis()
    admin, store = redis.Redis.from_url(server.url), RedisStore(server.url, "shop")
    admin.config_set("maxmemory-policy", "allkeys-lfu")
    with pytest.raises(Unavailable, match="allkeys-lfu: set it to noeviction"):
        store.has_lost_cells()
    admin.config_set("maxmemory-policy", "volatile-lru")
    assert not store.has_lost_cells()
    evict(admin, "volatile-lru")
    assert not store.has_lost_cells()

    evict(admin, "allkeys-lru")
    admin.config_set("maxmemory-policy", "noeviction")  # all between two looks
    assert store.has_lost_cells()
    server.stop()
    server.start()
    assert store.has_lost_cells()
    store.clear()
    assert not store.has_lost_cells()


def test_a_user_that_may_not_ask_about_evictions_is_told_so(own_redis):
    server = own_redis()
    redis.Redis.from_url(server.url).execute_command("ACL SETUSER default -info")
    with pytest.raises(Unavailable, match="allow INFO"):
        RedisStore(server.url, "shop").has_lost_cells()


class OnSocket(Redis):
    def prepare(self):
        return [*super().prepare(), "--unixsocket", "socket"]


@pytest.fixture
def two_servers(tmp_path_factory):
    with servers(OnSocket, tmp_path_factory) as start:
        yield start(), start()


def test_writers_and_readers_follow_a_failover(two_servers, tmp_path_factory):
    """The address is a link to a server's socket, and moves as a name in DNS would."""
    (old, new), address = two_servers, tmp_path_factory.mktemp("link") / "r"
    address.symlink_to(old.folder / "socket")
    writer, reader = (RedisStore(f"unix://{address}", "shop") for _ in range(2))
    writer.commit(writer.claim(), one_cell(b"before"))
    assert reader.read([b"k"], [b"f"]) == [b"before"]

    address.unlink()
    address.symlink_to(new.folder / "socket")
    admin = redis.Redis.from_url(old.url)
    admin.config_set("masterauth", "wrong")  # it stays behind, so a reader that stays with it shows
    admin.replicaof("127.0.0.1", new.port)
    writer.commit(writer.claim(), one_cell(b"after"))
    wait_until(lambda: reader.read([b"k"], [b"f"]) == [b"after"], "the reader to move", 20)


def test_a_hung_redis_does_not_hold_the_event_loop_and_a_slow_one_fails_nothing(own_redis):
    server = own_redis()
    store = RedisStore(server.url, "shop")

    async def scenario(breaker):
        os.kill(server.process.pid, signal.SIGSTOP)
        reads = [asyncio.create_task(breaker.here(store.outbox_length)) for _ in range(30)]
        await asyncio.sleep(0.5)
        assert not any(read.done() for read in reads)  # they would have failed, had they held the loop
        os.kill(server.process.pid, signal.SIGCONT)
        assert await asyncio.gather(*reads) == [0] * 30

    with closing(Breaker("store", store.outbox_length, seconds=4)) as breaker:
        asyncio.run(scenario(breaker))


@pytest.mark.parametrize("option", ["protocol=3", "decode_responses=true", "max_connections=5"])
def test_options_meant_for_other_clients_do_no_harm(redis_url, deployment, option):
    store = RedisStore(f"{redis_url}?{option}", deployment)
    store.commit(store.claim(), one_cell(b"\xff"))
    assert (store.read_key(b"k"), store.notes()) == ({b"f": b"\xff"}, {})
    assert "decode" not in connection_string(f"{redis_url}?{option}")


@pytest.mark.parametrize("name", ["shop", "reviewstream"])
def test_the_acl_in_the_docs_is_enough(own_redis, tmp_path, name):
    docs = (Path(__file__).parents[2] / "docs" / "delivery.md").read_text()
    rule = re.search(r"^ACL SETUSER[^`]+", docs, re.MULTILINE)[0]
    if name == "reviewstream":
        rule = rule.replace("~shop", "~R").replace("*shop", "*reviewstream")
    server = own_redis()
    admin = redis.Redis.from_url(server.url)
    admin.execute_command(*rule.split())
    url = f"redis://shop:PASSWORD@{server.address}/1"
    store, online = RedisStore(url, name), open_online(Settings(data_dir=tmp_path, name=name, redis=url))

    assert not store.has_lost_cells()
    lease = store.commit(store.commit(store.claim(), one_cell(b"1")), one_cell(b""))
    store.commit(lease, one_cell(b"2"))
    store.set_note("note", b"1")
    store.wait_for_outbox(1)
    store.trim_outbox(store.outbox(0, 1)[0][0])
    assert (len(list(store.cells())), store.outbox_length(), len(store.notes())) == (1, 2, 1)
    for side in ("user", "item"):
        publish(online, View(side, "profile"), ["ann"], np.frombuffer(profiles([1]), PROFILE), 3)
        assert online.get(View(side, "profile"), "ann")
    online.clear()
    store.clear()
    assert [entry for entry in admin.acl_log() if not entry["object"].startswith("client")] == []
