"""Learns the blend's weights with an extended Kalman filter.

Each weight starts uncertain and moves by how much a review tells about it. An input that tells nothing keeps
a weight near zero, and there is no learning rate to suit to a shop's size.
"""

from collections.abc import Collection

import numpy as np

from reviewcore.compiled import inner
from reviewcore.facts import Records
from reviewcore.rows import Row
from trainers.online.steps import BLEND_MEMORY
from trainers.scoring.blend import GROUPS, Floats, share_of
from trainers.scoring.model import BLEND_INPUTS

FIRST_VARIANCE = 0.03
VISIT_VARIANCE = 0.15
# Each review renews this share of a weight's first variance, so that the weights can follow a change.
_DRIFT = 2e-7


def new_blend_memory() -> Records:
    memory = np.zeros(1, BLEND_MEMORY)
    memory["covariance"][0] = np.diag(_first_variances())
    return memory


def _first_variances() -> Floats:
    variances = np.full(BLEND_INPUTS, FIRST_VARIANCE)
    variances[GROUPS["visit"]] = VISIT_VARIANCE
    return variances


def leave_out(model: Records, memory: Records, groups: Collection[str]) -> None:
    """For ablations, on a new model: a weight that is certainly zero stays zero."""
    for group in groups:
        model["blend"][0, GROUPS[group]] = memory["covariance"][0, GROUPS[group]] = 0


@inner
def learn_blend(
    model: Row, memory: Row, inputs: Floats, chances: Floats, stars: float, spare: Floats
) -> None:
    """`spare` is scratch space of three rows."""
    covariance, rest, contrast, gain = memory.covariance, spare[0], spare[1], spare[2]
    for j in range(BLEND_INPUTS):
        rest[j] = inputs[4, j]
        if covariance[j, j] > 0:
            covariance[j, j] += _DRIFT * FIRST_VARIANCE
    # The softmax's curvature is exactly four rank-one terms: each class against those above it.
    above = chances[4]
    for k in range(3, -1, -1):
        share = chances[k] / (chances[k] + above)
        for j in range(BLEND_INPUTS):
            contrast[j] = inputs[k, j] - rest[j]
            rest[j] += share * contrast[j]
        spread = 0.0
        for i in range(BLEND_INPUTS):
            total = 0.0
            for j in range(BLEND_INPUTS):
                total += covariance[i, j] * contrast[j]
            gain[i] = total
            spread += total * contrast[i]
        root = np.sqrt(share * above / (1 + share * above * spread))
        for j in range(BLEND_INPUTS):
            gain[j] *= root
        for i in range(BLEND_INPUTS):
            for j in range(BLEND_INPUTS):
                covariance[i, j] -= gain[i] * gain[j]
        above += chances[k]
    for j in range(BLEND_INPUTS):
        contrast[j] = -rest[j]
    for k in range(5):
        for j in range(BLEND_INPUTS):
            contrast[j] += share_of(stars, k) * inputs[k, j]
    for i in range(BLEND_INPUTS):
        total = 0.0
        for j in range(BLEND_INPUTS):
            total += covariance[i, j] * contrast[j]
        model.blend[i] += total
