"""One contract, met by every store."""

import threading
import time

import pytest
import redis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewcore.errors import BadInput, Fenced, NewerFormat, Unavailable
from reviewcore.store import Changes
from reviewcore.store.cluster import ClusterStore
from reviewcore.store.redis import RedisStore
from reviewcore.store.sqlite import SqliteStore


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def store(request, tmp_path, deployment):
    if request.param == "sqlite":
        store = SqliteStore(tmp_path / "state.sqlite", durable=False)
    elif request.param == "redis":
        store = RedisStore(request.getfixturevalue("redis_url"), deployment)
    else:
        store = ClusterStore(request.getfixturevalue("redis_cluster").url, deployment)
    yield store
    store.clear()
    store.close()


def changes(*cells, outbox=b""):
    made = Changes(outbox=outbox)
    for cell in cells:
        made.put(*cell)
    return made


names = st.sampled_from([b"", b"\0", b"a", b"a\0b", b"\xff*", b"a b", b"{a}"])
commits = st.lists(st.tuples(names, names, st.binary(max_size=4)))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(commits, max_size=4), st.lists(st.tuples(names, names)))
def test_behaves_as_a_dict_of_cells(store, history, wanted):
    store.clear()
    lease, model = store.claim(), {}
    for cells in history:
        lease = store.commit(lease, changes(*cells))
        model |= {(key, field): value for key, field, value in cells}
        model = {cell: value for cell, value in model.items() if value}
    assert sorted(store.cells()) == sorted((*cell, value) for cell, value in model.items())
    assert store.read([key for key, _ in wanted], [field for _, field in wanted]) == [*map(model.get, wanted)]
    assert store.read_key(b"a") == {field: value for (key, field), value in model.items() if key == b"a"}


def test_takes_many_cells_at_once(store):
    keys = [b"%d" % number for number in range(20_000)]
    store.commit(store.claim(), Changes(keys=keys[::2], fields=keys[::2], values=keys[::2]))
    assert store.read(keys, keys) == [None if number % 2 else key for number, key in enumerate(keys)]
    assert len(list(store.cells())) == 10_000


def test_only_the_latest_lease_commits(store):
    first = store.claim()
    second = store.commit(first, changes((b"k", b"f", b"1")))
    with pytest.raises(Fenced):
        store.commit(first, changes((b"k", b"f", b"2")))
    store.claim()
    with pytest.raises(Fenced):
        store.commit(second, changes((b"k", b"f", b"3"), outbox=b"x"))
    assert store.read([b"k"], [b"f"]) == [b"1"]
    assert store.outbox_length() == 0


def test_an_emptied_store_repeats_no_lease_or_outbox_number(store):
    old = store.commit(store.claim(), changes((b"k", b"f", b"1"), outbox=b"old"))
    store.set_note("n", b"1")
    store.clear()
    assert (list(store.cells()), store.notes(), store.outbox_length()) == ([], {}, 0)
    store.commit(store.claim(), changes(outbox=b"new"))
    with pytest.raises(Fenced):
        store.commit(old, changes())
    store.trim_outbox(old.commits)
    assert [entry for _, entry in store.outbox(old.commits, 9)] == [b"new"]


def test_outbox_is_ordered_and_trimmed(store):
    lease = store.claim()
    start = lease.commits
    for entry in (b"a", b"", b"b", b"b"):
        lease = store.commit(lease, changes(outbox=entry))
    assert store.outbox(0, 2) == [(start + 1, b"a"), (start + 3, b"b")]
    assert store.outbox(start + 3, 9) == [(start + 4, b"b")]
    store.trim_outbox(start + 3)
    assert (store.outbox(0, 9), store.outbox_length()) == ([(start + 4, b"b")], 1)


def test_an_entry_ends_one_wait(store):
    store.commit(store.claim(), changes(outbox=b"a"))
    store.wait_for_outbox(3600)
    started = time.monotonic()
    store.wait_for_outbox(0.05)
    assert time.monotonic() - started >= 0.04


def test_notes_are_not_state(store):
    store.set_note("a", b"1")
    store.set_note("é", b"2")
    store.set_note("a", b"")
    assert (store.notes(), list(store.cells())) == ({"é": b"2"}, [])


def test_a_read_never_sees_half_a_commit(store):
    keys = [b"%d" % number for number in range(1000)]

    def write():
        lease = store.claim()
        for value in range(30):
            lease = store.commit(lease, Changes(keys=keys, fields=keys, values=[b"%d" % value] * 1000))

    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        assert len(set(store.read(keys, keys))) == 1
    assert set(store.read(keys, keys)) == {b"29"}


def test_deployments_on_one_redis_are_apart(redis_url, deployment):
    ours, theirs = RedisStore(redis_url, deployment), RedisStore(redis_url, deployment + "_2")
    theirs.commit(theirs.claim(), changes((b"k", b"f", b"1")))
    assert list(ours.cells()) == []
    ours.clear()
    assert list(theirs.cells()) == [(b"k", b"f", b"1")]


def test_a_full_or_stopped_redis_takes_none_of_a_commit(own_redis):
    server = own_redis(password="a,b@/271828e31")
    store = RedisStore(server.url, "shop")
    lease = store.commit(store.claim(), changes((b"k", b"f", b"1")))
    attempt = changes((b"k", b"f", b""), (b"l", b"f", b"2"), outbox=b"x")
    redis.Redis.from_url(server.url).config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="maxmemory"):
        store.commit(lease, attempt)
    assert (store.read([b"k", b"l"], [b"f", b"f"]), store.outbox_length()) == ([b"1", None], 0)

    server.stop()
    with pytest.raises(Unavailable, match=server.address) as failure:
        store.commit(lease, attempt)
    assert "271828e31" not in str(failure.value)
    server.start()
    store.commit(lease, attempt)
    assert list(store.cells()) == [(b"l", b"f", b"2")]


def test_a_bad_redis_url_is_not_quoted():
    with pytest.raises(BadInput, match="must be a URL") as failure:
        RedisStore("redis://:top/secret@127.0.0.1", "shop")
    assert "top" not in str(failure.value)


def test_deleted_bytes_leave_the_sqlite_files(tmp_path):
    store = SqliteStore(tmp_path / "state.sqlite")
    lease = store.commit(store.claim(), changes((b"k", b"f", b"marker" * 2000), outbox=b"marker"))
    store.trim_outbox(store.commit(lease, changes((b"k", b"f", b""))).commits)
    store.database.scrub()
    assert not any(b"marker" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_newer_sqlite_file_is_refused_untouched(tmp_path):
    path = tmp_path / "state.sqlite"
    store = SqliteStore(path)
    with store.database.writing() as connection:
        connection.execute("PRAGMA user_version = 99")
    store.close()
    before = path.read_bytes()
    with pytest.raises(NewerFormat):
        SqliteStore(path)
    assert path.read_bytes() == before
