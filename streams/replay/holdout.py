"""The served blend as a model of `evaluate`: a backtest on the training side, which then answers the test."""

from functools import partial

import numpy as np

from reviewcore.formats.facts import id_key
from reviewcore.state.state import Rows
from streams.replay.backtest import backtest
from trainers.evaluation.models import Model
from trainers.evaluation.splits import Split, Stars
from trainers.jobs.torch_process import has_torch


def served(split: Split, towers: bool) -> Stars:
    """What `/v1/predict` would expect of each test pair, once the service has learned the training side."""
    learning = split.settings.learning
    # A pinned text model may have learned from the test side.
    settings = split.settings.model_copy(update={"learning": learning.model_copy(update={"pinned": False})})
    users, items = (np.array([id_key(name) for name in split.asked[side]]) for side in ("user", "item"))
    with backtest(settings, towers=towers and learning.towers and has_torch()) as test:
        for _ in test.run([split.train]):
            pass
        pipeline = test.learner.pipeline
        pipeline.state.load(Rows(pipeline.state.users, users))
        return np.ascontiguousarray(pipeline.rating_model.predict_pairs(users, items)["expected"])


SERVED_MODELS = {"blend": Model(partial(served, towers=True)), "online": Model(partial(served, towers=False))}
