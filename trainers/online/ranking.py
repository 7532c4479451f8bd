"""Teaches the ranker: of the candidates that it would have offered, the one that was taken should lead."""

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.rows import Row
from reviewcore.system.compiled import inner
from trainers.online.kalman import move, narrow
from trainers.online.steps import RANKER_MEMORY
from trainers.scoring.inputs import Floats
from trainers.scoring.model import RANK_FEATURES
from trainers.scoring.ranker import features_in_use

# Every liked item is a lesson at first. Later a share of them is, chosen by hash.
_FULL_LESSONS = 4000.0
_LEAST_SHARE = 0.02
_FIRST_VARIANCE = 0.05
_DRIFT = 2e-5


def new_ranker_memory() -> Records:
    memory = np.zeros(1, RANKER_MEMORY)
    memory["covariance"][0] = _FIRST_VARIANCE * np.eye(RANK_FEATURES)
    return memory


@inner
def is_lesson(memory: Row, pair_key: int) -> bool:
    share = max(_LEAST_SHARE, _FULL_LESSONS / (memory.chances + 1))
    return bool((pair_key >> 20) & 0xFFFF < share * 0x10000)


@inner
def learn_ranker(model: Row, memory: Row, work: Row, item: int, spare: Floats) -> None:
    """One step on the softmax over the candidates just scored. It needs the item to be among them."""
    shares, count = work.scores, work.count
    taken, total = -1, np.float32(1e-30)
    for n in range(count):
        candidate = work.candidates[n]
        if candidate.item == item:
            taken = n
        # A repeat of the latest item is never a lesson, so that item must not count as passed over.
        is_out = (candidate.doubtful and n != taken) or candidate.item == model.last_taken
        shares[n] = 0.0 if is_out else max(candidate.share, 1e-20)
        total += shares[n]
    if taken < 0:
        return
    gradient = spare[0]
    for feature in range(RANK_FEATURES):
        gradient[feature] = 0
    for feature in range(features_in_use(work)):
        usual = np.float32(0)
        for n in range(count):
            usual += shares[n] * work.features[feature, n]
        gradient[feature] = work.features[feature, taken] - usual / total
    # The gradient's own square stands in for the curvature, which would cost a pass for each feature.
    narrow(memory.covariance, gradient, 1.0, spare[1])
    move(model.ranker, memory.covariance, gradient, _DRIFT, spare[1])
