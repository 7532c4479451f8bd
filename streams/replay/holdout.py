"""The served blend as a model of `evaluate`: a backtest on the training side, which then answers the test."""

from functools import partial

import numpy as np

from reviewcore.formats.facts import id_key
from streams.replay.backtest import backtest
from trainers.evaluation.models import Model
from trainers.evaluation.splits import Split, Stars
from trainers.jobs.torch_process import has_torch
from trainers.scoring.blend import EXPECTED
from trainers.scoring.listing import predictions
from trainers.scoring.state import Rows


def served(split: Split, towers: bool) -> Stars:
    """What `/v1/predict` would expect of each test pair, once the service has learned the training side."""
    learning = split.settings.learning
    # A pinned text model may have learned from the test side.
    settings = split.settings.model_copy(update={"learning": learning.model_copy(update={"pinned": False})})
    users, items = (np.array([id_key(name) for name in split.asked[side]]) for side in ("user", "item"))
    with backtest(settings, towers=towers and learning.towers and has_torch()) as test:
        for _ in test.run([split.train]):
            pass
        core = test.learner.core
        core.load(Rows(core.users, users))
        return predictions(core, users, items)[:, EXPECTED]


SERVED_MODELS = {"blend": Model(partial(served, towers=True)), "online": Model(partial(served, towers=False))}
