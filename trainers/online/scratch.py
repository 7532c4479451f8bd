"""A learner whose state lasts no longer than a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from reviewcore.contract.events import Review
from reviewcore.formats.facts import FACT, Kind
from reviewcore.settings import Settings
from reviewcore.store.scratch import scratch_store
from trainers.online.learner import Learner
from trainers.online.monitor import new_detector
from trainers.ranking.trees import TreeRanker


@contextmanager
def scratch_learner(settings: Settings) -> Iterator[Learner]:
    with scratch_store() as store:
        learner = Learner(store, settings)
        learner.claim()
        yield learner


def warm_up() -> None:
    """Compiles or loads every kernel, so that no event waits for one."""
    # The third is a training example for the ranker: of a known item, and not of the latest.
    pairs = [(1, 1), (1, 2), (2, 1), (2, 2)]
    facts = np.zeros(len(pairs), FACT)
    facts[["kind", "user", "item", "rating"]] = [(Kind.REVIEW, *pair, 5) for pair in pairs]
    facts["kind"][-1] = Kind.VIEW
    with scratch_learner(Settings.model_construct()) as learner:
        learner.learn([Review("", "")] * len(pairs), facts)
        learner.commit("", 0)
        learner.pipeline.only(TreeRanker).warm_up()
    new_detector()
