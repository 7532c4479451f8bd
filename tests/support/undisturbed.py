"""What a service must hold after some events: what one learner makes of them with nothing going wrong."""

import json
import time
from contextlib import closing

from features.feast.profiles import ProfileReader
from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.backends import open_storage
from reviewcore.contract import wire
from reviewcore.log import Message
from reviewcore.state.head import HEAD_FIELD, MODEL_KEY, Checkpoint, Head
from reviewcore.store.sqlite import SqliteStore
from streams.generator import generate
from streams.workers.forwarding import forward
from tests.support.service import state_of
from trainers.online.learner import Learner

BAD_EVERY = 97


def generated_messages(count, size=5):
    """Arrays of generated reviews. Some have a bad event too, which a redelivery would count twice."""
    events = [event for batch in generate(count) for event in batch]
    for number, array in enumerate(wire.encode(events, size)):
        yield array[:-1] + b',{"user":"bad"}]' if number % BAD_EVERY == 0 else array


class Undisturbed:
    def __init__(self, path, settings):
        self._store = SqliteStore(path, durable=False)
        self._learner = Learner(self._store, settings)
        self._learner.claim()
        self._text = TextModel.initial(settings.text)
        self._offset = 0
        self._stars = {"user": {}, "item": {}}

    def learn(self, values):
        messages = [Message(offset, time.time(), value) for offset, value in enumerate(values, self._offset)]
        self._learner.apply(list(forward("topic:0", (self._offset, 0), messages, self._text)))
        self._learner.commit("", 0)
        self._offset += len(messages)
        for review in (event for value in values for event in json.loads(value) if "rating" in event):
            for side, stars in self._stars.items():
                stars.setdefault(review[side], []).append(review["rating"])

    def assert_matched_by(self, deployment):
        """The state, cell for cell, then Feast's values and the archive."""
        with deployment.store() as store:
            found, expected = _state(store), _state(self._store)
        assert found[0] == expected[0], (found[0], expected[0])
        differing = [cell for cell in found[1] | expected[1] if found[1].get(cell) != expected[1].get(cell)]
        assert not differing, differing[:10]

        with closing(ProfileReader(deployment.settings)) as feast:
            for side, stars in self._stars.items():
                for id_, ratings in stars.items():
                    profile = feast.read(side, id_, [])
                    assert (profile.reviews, profile.mean_rating) == (
                        len(ratings),
                        sum(ratings) / len(ratings),
                    )

        archive = Archive(open_storage(deployment.settings))
        sequences = archive.scan().select("sequence").collect()["sequence"].to_list()
        assert sequences == list(range(1, found[0].checkpoint.sequence + 1))
        assert len(archive.rejects(10_000)) == sum(found[0].checkpoint.rejected.values())


def _state(store):
    """Without what tells of the way there: the positions in the logs, and the journal of commits."""
    cells = state_of(store)
    head = Head.decode(cells.pop((MODEL_KEY, HEAD_FIELD)))
    head.checkpoint = Checkpoint(head.checkpoint.sequence, rejected=head.checkpoint.rejected)
    return head, cells
