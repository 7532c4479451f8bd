import time

import pytest

from reviewcore.log import Message
from reviewcore.log.sqlite import SqliteLog
from streams.workers.fetch_buffer import MOST_BYTES, Fetch, FetchBuffer


@pytest.fixture
def log(tmp_path):
    return SqliteLog(tmp_path / "log.sqlite")


@pytest.fixture
def buffer(log, monkeypatch):
    monkeypatch.setattr("streams.workers.fetch_buffer.SILENT_SECONDS", 3600)
    buffer = FetchBuffer(log, "reviews")
    buffer.assign([0])
    assert buffer.poll(0, 0) == []
    return buffer


def deliver(buffer, *offsets, epoch=None, value=b"agent"):
    epoch = buffer.cursors()[0].epoch if epoch is None else epoch
    buffer.put(Fetch(0, epoch, [Message(offset, 0.0, value) for offset in offsets]))


def polled(buffer, offset):
    return [(message.offset, message.value) for message in buffer.poll(0, offset)]


def test_skips_repeats_and_fills_a_gap_from_the_log(buffer, log):
    log.append("reviews", [(0, b"log")] * 3)
    deliver(buffer, 0, 0, 1, 0, 3)
    assert polled(buffer, 0) == [(0, b"agent"), (1, b"agent")]
    assert polled(buffer, 2) == [(2, b"log")]
    assert polled(buffer, 3) == [(3, b"agent")]


def test_what_was_fetched_before_a_reset_is_dropped(buffer):
    old = buffer.cursors()[0].epoch
    deliver(buffer, 0)
    buffer.reset(0)
    assert polled(buffer, 0) == []
    deliver(buffer, 0, epoch=old)
    assert polled(buffer, 0) == []


def test_a_silent_agent_does_not_stop_the_worker(log):
    buffer = FetchBuffer(log, "reviews")
    buffer.assign([0])
    for offset in range(2):
        log.append("reviews", [(0, b"log")])
        assert polled(buffer, offset) == [(offset, b"log")]


def test_a_full_buffer_holds_the_agent_back(buffer):
    deliver(buffer, 0, value=bytes(MOST_BYTES))
    assert buffer.is_full()
    buffer.poll(0, 0)
    assert not buffer.is_full()


def test_only_the_group_confirms_an_assignment(buffer, log):
    doubted = time.monotonic()
    assert not buffer.assigned_since(doubted)
    buffer.confirm(doubted + 1)
    assert buffer.assigned_since(doubted)
    log.append("reviews", [(0, b"log")])
    buffer.assign([])
    assert polled(buffer, 0) == []
