"""The online blend on a random split, for comparison with models that are trained in one go."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.contract.events import Review
from reviewcore.formats.facts import id_key
from reviewcore.settings import Settings
from trainers.online.learner import scratch_learner
from trainers.scoring.blend import EXPECTED
from trainers.scoring.inputs import Floats
from trainers.scoring.listing import predictions
from trainers.scoring.state import Rows

_BATCH = 4000


def predict_held_out(
    train: Sequence[Review], test: Sequence[Review], text: TextModel, settings: Settings
) -> Floats:
    """Learns the training reviews in time order, then gives the expected stars of each test pair."""
    ordered = iter(sorted(train, key=lambda review: review.time or 0.0))
    with scratch_learner(settings) as learner:
        while events := list(islice(ordered, _BATCH)):
            learner.learn(events, facts_of(events, text))
            learner.hand_over()
        users = np.array([id_key(review.user) for review in test], np.int64)
        items = np.array([id_key(review.item) for review in test], np.int64)
        learner.core.load(Rows(learner.core.users, users))
        return predictions(learner.core, users, items)[:, EXPECTED]
