"""Teaches the ranker: of the candidates that it would have offered, the one that was taken should lead."""

import math

import numpy as np

from reviewcore.compiled import inner
from reviewcore.rows import Row
from trainers.scoring.model import RANK_FEATURES, RANK_HIDDEN
from trainers.scoring.ranker import features_in_use

# Every liked item is a lesson at first. Later a share of them is, chosen by hash.
_FULL_LESSONS = 6000.0
_LEAST_SHARE = 0.02
_FIRST_RATE, _LEAST_RATE = 0.006, 0.002
_MOMENTUM, _SCALE_MEMORY = 0.9, 0.999
_DECAY = 1e-5


@inner
def is_lesson(memory: Row, pair_key: int) -> bool:
    share = max(_LEAST_SHARE, _FULL_LESSONS / (memory.chances + 1))
    return (pair_key >> 20) & 0xFFFF < share * 0x10000


@inner
def _step(model: Row, memory: Row, unit: int, column: int, gradient: float, rate: float) -> None:
    """Adam."""
    momentum = memory.momentum[unit, column] * _MOMENTUM + (1 - _MOMENTUM) * gradient
    scale = memory.scale[unit, column] * _SCALE_MEMORY + (1 - _SCALE_MEMORY) * gradient * gradient
    # Numbers that fade for ever become subnormal, and slow.
    memory.momentum[unit, column] = momentum if abs(momentum) > 1e-20 else 0.0
    memory.scale[unit, column] = max(scale, 1e-20)
    model.ranker[unit, column] -= (
        rate * momentum / (math.sqrt(scale) + 1e-5) + _DECAY * model.ranker[unit, column]
    )


@inner
def learn_ranker(model: Row, memory: Row, work: Row, item: int) -> None:
    """One step on the softmax over the candidates just scored. It needs the item to be among them."""
    errors, x, count = work.scores, work.features, work.count
    taken, most = -1, np.float32(-1e30)
    for n in range(count):
        if work.items[n] == item:
            taken = n
        elif work.doubtful[n]:
            errors[n] = -1e30
        most = max(most, errors[n])
    if taken < 0:
        return
    total = np.float32(0)
    for n in range(count):
        errors[n] = math.exp(errors[n] - most) if errors[n] - most > -30 else 0.0
        total += errors[n]
    for n in range(count):
        errors[n] /= total
    errors[taken] -= 1
    memory.lessons += 1
    rate = max(_LEAST_RATE, _FIRST_RATE / math.sqrt(1 + memory.lessons / 1000))
    rate *= math.sqrt(1 - _SCALE_MEMORY**memory.lessons)
    used = features_in_use(work)
    for feature in range(used):
        gradient = np.float32(0)
        for n in range(count):
            gradient += errors[n] * x[feature, n]
        _step(model, memory, RANK_HIDDEN, feature, gradient, rate)
    for unit in range(RANK_HIDDEN):
        flow, output = work.hidden[unit], model.ranker[unit, RANK_FEATURES + 1]
        of_output = of_bias = np.float32(0)
        for n in range(count):
            of_output += errors[n] * flow[n]
            flow[n] = errors[n] * output if flow[n] > 0 else np.float32(0)
            of_bias += flow[n]
        _step(model, memory, unit, RANK_FEATURES, of_bias, rate)
        _step(model, memory, unit, RANK_FEATURES + 1, of_output, rate)
        for feature in range(used):
            gradient = np.float32(0)
            for n in range(count):
                gradient += flow[n] * x[feature, n]
            _step(model, memory, unit, feature, gradient, rate)
