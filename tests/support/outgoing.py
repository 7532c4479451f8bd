"""Outbox entries made by hand, for tests of what comes after the learner."""

import time
from collections import Counter
from contextlib import suppress

import numpy as np

from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Purchase, Review, Seen, View
from reviewcore.formats.analysed import Reject
from reviewcore.formats.facts import FACT, PROFILE, Kind
from reviewcore.formats.outbox import Outgoing, Profiles
from reviewcore.state.head import Checkpoint
from reviewcore.store import Changes

SOURCE = "topic:0"
STARTED = time.time()
KINDS = {
    Review: Kind.REVIEW,
    Item: Kind.ITEM,
    Seen: Kind.SEEN,
    View: Kind.VIEW,
    Purchase: Kind.PURCHASE,
    DeleteReview: Kind.DELETE_REVIEW,
    DeleteUser: Kind.DELETE_USER,
}


class Lift(DeleteUser):
    pass


class Entries:
    """Numbers events and counts reviews. Bytes, or (user, bytes), stand for a reject."""

    def __init__(self):
        self.sequence = self.offset = self.rejected = 0
        self.users, self.items = Counter(), Counter()

    def __call__(self, *given):
        events, rejects, facts, before, users, items = [], [], [], [], [], []
        for event in given:
            self.offset += 1
            logged = STARTED + self.offset
            if isinstance(event, bytes | tuple):
                user, original = event if isinstance(event, tuple) else (None, event)
                rejects.append(Reject("event", "is bad", SOURCE, self.offset - 1, 0, logged, original, user))
                continue
            self.sequence += 1
            fact = np.zeros(1, FACT)
            fact["sequence"], fact["time"], fact["logged"] = self.sequence, event.time, logged
            fact["kind"] = KINDS.get(type(event), Kind.LIFT_ERASURE)
            facts.append(fact.tobytes())
            events.append(DeleteUser(event.user, event.time) if type(event) is Lift else event)
            is_review = type(event) is Review
            before.append((self.users[event.user], self.items[event.item]) if is_review else (0, 0))
            if is_review:
                self.users[event.user] += 1
                self.items[event.item] += 1
            elif type(event) is DeleteUser:
                self.users[event.user] = 0
            if is_review or type(event) is DeleteUser:
                users.append((event.user, self.users[event.user], self.sequence))
            if is_review:
                items.append((event.item, self.items[event.item], self.sequence))
        self.rejected += len(rejects)
        return Outgoing(
            Checkpoint(
                self.sequence, "log", self.offset, {SOURCE: (self.offset, 0)}, {"event": self.rejected}
            ),
            events,
            b"".join(facts),
            profiles(user for user, _ in before),
            profiles(item for _, item in before),
            changes(users),
            changes(items),
            rejects,
            bytes(len(events)),
        )


def changes(rows):
    ids, counts, sequences = zip(*rows, strict=True) if rows else ((), (), ())
    return Profiles(list(ids), profiles(counts), np.array(sequences, "<i8").tobytes())


def profiles(counts):
    """Each review has four stars and one pleased sentence about the second aspect."""
    counts = np.array(list(counts), int)
    rows = np.zeros(len(counts), PROFILE)
    rows["reviews"] = rows["rated"] = rows["written"] = rows["mentions"][:, 1] = counts
    rows["half_stars"] = 8 * counts
    rows["sentiment"] = rows["aspect_sentiment"][:, 1] = 50 * counts
    return rows.tobytes()


def review(user, item="amp", text="Warm tone.", time=86_400.0):
    return Review(user, item, 4.0, "", text, time)


def commit(store, *entries):
    lease = store.claim()
    for entry in entries:
        lease = store.commit(lease, Changes(outbox=entry.pack()))


def step_until(writer, done, seconds=120, despite=()):
    deadline = time.monotonic() + seconds
    while not done():
        assert time.monotonic() < deadline, "the writer did not get there"
        with suppress(despite):
            if writer.step():
                continue
        time.sleep(0.005)
