"""The analysing and learning drivers, stepped by hand on the embedded log and store."""

import json

import msgspec
import pytest

from reviewcore.archive import Archive
from reviewcore.backends import open_log, open_store
from reviewcore.errors import NewerFormat, Unavailable
from reviewcore.log import Span
from reviewcore.monitoring.progress import Heartbeat
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from streams.workers import analysing, learning
from streams.workers.consumer import EmbeddedConsumer
from streams.workers.retention import trim


class Group(EmbeddedConsumer):
    """A consumer whose assignment the test confirms."""

    confirmed = True

    def assigned_since(self, moment):
        return self.confirmed


class Line:
    def __init__(self, folder):
        self.settings = settings = Settings(data_dir=folder)
        self.log, self.store = log, store = open_log(settings), open_store(settings)
        self.group, self.heartbeat = Group(log, "analysed"), Heartbeat(store, "learner")
        self.analyser = analysing.Analysing(settings, log, store, EmbeddedConsumer(log, "reviews"))
        self.learner = learning.Learning(settings, log, store, self.group, self.heartbeat)

    def send(self, user, text=""):
        array = [{"user": user, "item": "i", "rating": 4, "text": text}, "bad"]
        self.log.append("reviews", [(0, json.dumps(array).encode())])
        return self.analyser.step()

    def counts(self):
        for _ in range(3):
            self.learner.step()
            self.analyser.step()
        head = Head.read(self.store)
        return head.reviews, sum(head.checkpoint.rejected.values())


@pytest.fixture
def line(tmp_path, monkeypatch):
    for module in (analysing, learning):
        monkeypatch.setattr(module, "IDLE_SECONDS", 0)
        monkeypatch.setattr(module, "CHECK_SECONDS", 0)
    return Line(tmp_path)


def failing_after(function, effect):
    """Raises Unavailable once, with or without having done the work."""
    calls = []

    def call(*arguments):
        calls.append(arguments)
        result = function(*arguments) if effect or len(calls) > 1 else None
        if len(calls) == 1:
            raise Unavailable("no answer")
        return result

    return call


@pytest.mark.parametrize("effect", [False, True])
def test_a_send_of_unknown_outcome_counts_once(line, effect):
    line.log.append("reviews", [(0, b'[{"user": "u", "item": "i", "rating": 4}, 0]')])
    line.log.append = failing_after(line.log.append, effect)
    with pytest.raises(Unavailable):
        line.analyser.step()
    assert line.counts() == (1, 1)


@pytest.mark.parametrize("effect", [False, True])
def test_a_commit_of_unknown_outcome_counts_once(line, effect):
    line.send("a")
    line.store.commit = failing_after(line.store.commit, effect)
    with pytest.raises(Unavailable):
        line.learner.step()
    assert line.counts() == (1, 1)


@pytest.mark.parametrize("effect", [False, True])
def test_a_commit_that_fails_beside_the_next_batch_counts_once(line, effect, monkeypatch):
    monkeypatch.setattr(learning, "OVERLAPPED_EVENTS", 0)
    monkeypatch.setattr(learning, "CHECK_SECONDS", 60)
    line.send("a")
    line.store.commit = failing_after(line.store.commit, effect)
    assert line.learner.step() == 2
    line.send("b")
    with pytest.raises(Unavailable):
        line.learner.step()
    assert line.counts() == (2, 2)


def test_an_analysed_message_that_expired_unread_is_sent_again(line):
    line.send("a")
    line.log.trim("analysed", 1)
    line.send("b")
    assert line.counts() == (2, 2)
    assert sum(line.heartbeat.latest.visible_counts) == 2


def test_until_the_aspects_are_settled_few_texts_are_read_ahead_of_the_learner(line, monkeypatch):
    monkeypatch.setattr(analysing, "MOST_TEXTS_AHEAD", 1)
    assert [line.send(user) for user in "abc"] == [2, 2, 2]
    assert [line.send(user, "Warm tone.") for user in "def"] == [2, 2, 0]
    assert line.counts() == (6, 6)


def test_reviews_that_expired_unread_hold_nothing_up(line):
    line.log.append("reviews", [(0, b"0")])
    line.log.trim("reviews", 1)
    line.send("a")
    assert line.counts() == (1, 1)


def test_a_refused_learner_claims_again_only_with_the_groups_word(line):
    line.learner.step()
    line.group.confirmed = False
    line.store.claim()
    line.send("a")
    assert line.counts() == (0, 0)
    line.group.confirmed = True
    assert line.counts() == (1, 1)


@pytest.mark.parametrize(
    "message", [{"format": 99}, {"format": 2, "events": [{"type": "wish"}]}, {"format": 2, "novelty": 1}]
)
def test_a_message_of_a_later_release_stops_the_learner(line, message):
    line.log.append("analysed", [(0, msgspec.msgpack.encode(message))])
    for _ in range(2):
        with pytest.raises(NewerFormat):
            line.learner.step()
    assert Head.read(line.store).checkpoint.offset == 0


def test_the_embedded_log_keeps_what_the_archive_lacks(line):
    line.send("a")
    line.counts()
    archive = Archive(line.settings.data_dir)
    trim(line.log, line.store, archive)
    assert line.log.spans("reviews") == line.log.spans("analysed") == [Span(0, 1)]
    line.store.trim_outbox(line.store.outbox(0, 9)[-1][0])
    trim(line.log, line.store, archive)
    assert line.log.spans("reviews") == line.log.spans("analysed") == [Span(1, 1)]
