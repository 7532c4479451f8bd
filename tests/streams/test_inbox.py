import time

import pytest

from reviewcore.log import Message
from reviewcore.log.sqlite import SqliteLog
from streams.workers.inbox import MOST_BYTES, Delivery, Inbox


@pytest.fixture
def log(tmp_path):
    return SqliteLog(tmp_path / "log.sqlite")


@pytest.fixture
def inbox(log, monkeypatch):
    monkeypatch.setattr("streams.workers.inbox.SILENT_SECONDS", 3600)
    inbox = Inbox(log, "reviews")
    inbox.assign([0])
    assert inbox.take(0, 0) == []
    return inbox


def deliver(inbox, *offsets, run=None, value=b"agent"):
    run = inbox.cursors()[0].run if run is None else run
    inbox.put(Delivery(0, run, [Message(offset, 0.0, value) for offset in offsets]))


def taken(inbox, offset):
    return [(message.offset, message.value) for message in inbox.take(0, offset)]


def test_skips_repeats_and_fills_a_gap_from_the_log(inbox, log):
    log.append("reviews", [(0, b"log")] * 3)
    deliver(inbox, 0, 0, 1, 0, 3)
    assert taken(inbox, 0) == [(0, b"agent"), (1, b"agent")]
    assert taken(inbox, 2) == [(2, b"log")]
    assert taken(inbox, 3) == [(3, b"agent")]


def test_what_was_fetched_before_a_restart_is_dropped(inbox):
    old = inbox.cursors()[0].run
    deliver(inbox, 0)
    inbox.restart(0)
    assert taken(inbox, 0) == []
    deliver(inbox, 0, run=old)
    assert taken(inbox, 0) == []


def test_a_silent_agent_does_not_stop_the_worker(log):
    inbox = Inbox(log, "reviews")
    inbox.assign([0])
    for offset in range(2):
        log.append("reviews", [(0, b"log")])
        assert taken(inbox, offset) == [(offset, b"log")]


def test_a_full_inbox_holds_the_agent_back(inbox):
    deliver(inbox, 0, value=bytes(MOST_BYTES))
    assert inbox.is_full()
    inbox.take(0, 0)
    assert not inbox.is_full()


def test_only_the_group_confirms_an_assignment(inbox, log):
    doubted = time.monotonic()
    assert not inbox.assigned_since(doubted)
    inbox.confirm(doubted + 1)
    assert inbox.assigned_since(doubted)
    log.append("reviews", [(0, b"log")])
    inbox.assign([])
    assert taken(inbox, 0) == []
