import time

import msgspec
import pytest

from reviewcore.contract.events import Item
from reviewcore.formats.analysed import Analysed
from reviewcore.log import Ends, Fingerprint, Place, source_of
from reviewcore.log.sqlite import SqliteLog
from reviewcore.monitoring import progress
from reviewcore.monitoring.progress import Heartbeat, Written
from reviewcore.state.head import HEAD_FIELD, MODEL_KEY, Checkpoint, Head
from reviewcore.store import Changes
from reviewcore.store.sqlite import SqliteStore


@pytest.fixture
def log(tmp_path):
    return SqliteLog(tmp_path / "log.sqlite")


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "state.sqlite", durable=False)


def learn(log, store, sequence, position):
    sources = {source_of(log.identity("reviews"), 0): position}
    head = Head(Checkpoint(sequence, log.identity("analysed"), log.spans("analysed")[0].end, sources))
    head.checkpoint.fingerprints = dict.fromkeys(sources, Fingerprint(position[0] - 1, 0, time.time()))
    changes = Changes([MODEL_KEY], [HEAD_FIELD], [msgspec.msgpack.encode(head)], b"entry")
    return store.commit(store.claim(), changes).commits


def write(store, published, archived=0, offline_ready=False):
    store.set_note("writer", msgspec.msgpack.encode(Written(published, archived, offline_ready)))


def test_pending_is_zero_only_after_the_last_stage(log, store):
    assert progress.pending(log, store) == 0
    log.append("reviews", [(0, b"[1, 2, 3, 4, 5]")] * 2)
    log.append("analysed", [(0, Analysed([Item("i")] * 8).encode())])
    assert progress.lag(log, store) == {"reviews": 10, "analysed": 8, "outbox": 0}
    assert progress.backlog(log, store) == 2
    learn(log, store, 5, (1, 3))
    assert progress.lag(log, store) == {"reviews": 2, "analysed": 0, "outbox": 5}
    number = learn(log, store, 9, (2, 0))
    write(store, 9, 9)
    assert progress.pending(log, store) > 0
    store.trim_outbox(number)
    assert progress.pending(log, store) > 0
    write(store, 9, 9, offline_ready=True)
    assert progress.pending(log, store) == 0


def test_an_event_becomes_visible_although_the_writer_always_trails(log, store):
    def visible():
        return progress.is_visible(store, log.identity("reviews"), Ends([Place(0, 1, 5.0)]))

    assert not visible()
    learn(log, store, 5, (1, 3))
    write(store, 5)
    assert not visible()
    learn(log, store, 9, (2, 0))
    assert not visible()
    learn(log, store, 12, (3, 0))
    write(store, 9)
    assert visible()


def test_an_offset_that_was_used_again_is_not_visible_by_its_old_message(log, store):
    learn(log, store, 9, (7, 0))
    write(store, 9)
    assert not progress.is_visible(store, log.identity("reviews"), Ends([Place(0, 1, time.time() + 1)]))
    assert progress.pending(log, store) > 9


@pytest.mark.parametrize(("messages", "size"), [(14, 4000), (1000, 1), (333, 7)])
def test_pending_counts_events_and_not_messages(log, store, messages, size):
    log.append("reviews", [(0, b"[%b]" % b",".join([b"{}"] * size))] * messages)
    assert progress.pending(log, store) == messages * size


def test_the_estimate_is_not_fooled_by_large_and_small_messages_in_turn(log, store):
    log.append("reviews", [(0, b"[%b]" % b",".join([b"{}"] * 100)), (0, b"{}")] * 32)
    assert progress.pending(log, store) == pytest.approx(32 * 101, rel=0.5)


def test_health_means_progress(store, monkeypatch):
    heartbeat = Heartbeat(store, "learner")
    heartbeat.observe_visible([(0.001, 2), (9999.0, 1)])
    heartbeat.beat(3)
    (beat,) = progress.heartbeats(store)
    assert (beat.healthy, beat.events, beat.visible_counts[0], beat.visible_counts[-1]) == (True, 3, 2, 1)

    later = time.time() + progress.STALLED_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    heartbeat.beat(problem="the disk is full")
    (beat,) = progress.heartbeats(store)
    assert (beat.healthy, beat.problem) == (False, "the disk is full")
    heartbeat.close()
    assert progress.heartbeats(store) == []


def test_a_dead_worker_is_listed_until_another_takes_its_role(store):
    for role in ("learner", "writer"):
        store.set_note(f"beat:{role}:old", msgspec.msgpack.encode(progress.Beat(role, "old")))
    Heartbeat(store, "learner").beat()
    assert [(beat.role, beat.healthy) for beat in progress.heartbeats(store)] == [
        ("learner", True),
        ("writer", False),
    ]
