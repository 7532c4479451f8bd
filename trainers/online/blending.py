"""Learns the blend's weights with an extended Kalman filter.

Each weight starts uncertain and moves by how much a review tells about it. An input that tells nothing keeps
a weight near zero, and there is no learning rate to suit to a shop's size.
"""

from collections.abc import Collection

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.rows import Row
from reviewcore.system.compiled import inner
from trainers.online.kalman import move, narrow
from trainers.online.steps import BLEND_MEMORY
from trainers.scoring.inputs import GROUPS, INPUTS, Floats, share_of

_FIRST_VARIANCE = 0.01
_VISIT_VARIANCE = 0.1  # visits matter in some shops and not at all in others
_DRIFT = 2e-7  # variance regained with each review, so that the weights can follow a change


def new_blend_memory() -> Records:
    variances = np.full(INPUTS, _FIRST_VARIANCE)
    variances[GROUPS["visit"]] = _VISIT_VARIANCE
    memory = np.zeros(1, BLEND_MEMORY)
    memory["covariance"][0] = np.diag(variances)
    return memory


def leave_out(model: Records, memory: Records, groups: Collection[str]) -> None:
    """For ablations, on a new model: a weight that is certainly zero stays zero."""
    for group in groups:
        model["blend"][0, GROUPS[group]] = memory["covariance"][0, GROUPS[group]] = 0


@inner
def learn_blend(
    model: Row, memory: Row, inputs: Floats, chances: Floats, stars: float, spare: Floats
) -> None:
    """`spare` is scratch space of three rows."""
    rest, contrast = spare[0], spare[1]
    for j in range(INPUTS):
        rest[j] = inputs[4, j]
    # The softmax's curvature is exactly four rank-one terms: each class against those above it.
    above = chances[4]
    for k in range(3, -1, -1):
        share = chances[k] / (chances[k] + above)
        for j in range(INPUTS):
            contrast[j] = inputs[k, j] - rest[j]
            rest[j] += share * contrast[j]
        narrow(memory.covariance, contrast, share * above, spare[2])
        above += chances[k]
    for j in range(INPUTS):
        contrast[j] = -rest[j]
    for k in range(5):
        for j in range(INPUTS):
            contrast[j] += share_of(stars, k) * inputs[k, j]
    move(model.blend, memory.covariance, contrast, _DRIFT, spare[2])
