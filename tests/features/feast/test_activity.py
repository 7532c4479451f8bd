"""Counts of behaviour in Feast, and how long browsing is kept."""

from contextlib import closing

import msgspec
import numpy as np

from reviewcore.contract.answers import Profile
from reviewcore.contract.events import DeleteUser, Purchase, View
from reviewcore.formats.facts import COUNTS
from reviewcore.formats.outbox import Profiles
from reviewcore.state import keys
from reviewcore.state.head import Head
from reviewcore.store import Changes
from tests.features.feast.test_feast import client_of
from tests.features.feast.test_history import DAY, joined, served
from tests.streams.test_writer import registered, rig  # noqa: F401
from tests.support.outgoing import commit, review, step_until
from tests.support.stored import files_holding


def send(rig, event, views, purchases):  # noqa: F811
    entry = rig.entry(event)
    row = np.array([(views, 0, purchases)], COUNTS).tobytes()
    entry.user_counts = Profiles([event.user], row, np.array([entry.checkpoint.sequence], "<i8").tobytes())
    commit(rig.store, entry)


def test_counts_are_served_and_joined_until_browsing_expires_or_the_user_is_erased(rig):  # noqa: F811
    with closing(rig.writer()) as writer:
        for day in (1, 2, 3):
            send(rig, View("ann", "amp", day * DAY), day, 0)
        send(rig, Purchase("ann", "amp", 4 * DAY), 3, 1)
        send(rig, View("ann", "mic", 190 * DAY), 400, 1)
        rig.drain(writer)
    client, times = client_of(rig.settings), [day * DAY for day in (1, 2, 2.5, 100, 191)]
    assert rig.reader.read("user", "ann", []) == Profile(0, None, None, [], 400, 0, 1)
    assert served(client, "user", ["ann", "bob"], "activity") == [(400, 0, 1), (None,) * 3]
    assert [row[0] for row in joined(client, "user", ["ann"] * 5, times, "activity")] == [None, 1, 2, 3, 400]

    later = Changes()
    later.put(*keys.HEAD, msgspec.msgpack.encode(Head(clock=190 * DAY)))
    rig.store.commit(rig.store.claim(), later)
    with closing(rig.writer()) as writer:
        rig.send(review("ann", time=191 * DAY))
        step_until(writer, lambda: not rig.store.outbox_length())
    assert rig.archive.scan().collect()["sequence"].to_list() == [4, 5, 6]
    assert rig.archive.missed() == 0
    assert joined(client, "user", ["ann"] * 2, times[3:], "activity") == [(3, 0, 1), (400, 0, 1)]
    assert (rig.reviews("ann"), rig.reader.read("user", "ann", []).views) == (1, 400)

    send(rig, DeleteUser("ann", 192 * DAY), 0, 0)
    rig.drain(rig.writer())
    assert rig.reader.read("user", "ann", []) is None
    assert joined(client, "user", ["ann"], times[4:], "activity") == [(None,) * 3]
    assert files_holding(rig.settings.data_dir / "feast", "\x03\0\0\0ann") == []
