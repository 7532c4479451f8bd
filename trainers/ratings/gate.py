"""Weighs each tower, and lets it serve only while the blend gains from it."""

import math
from typing import Annotated, Any

import numpy as np

from reviewcore.formats.records import Float64, Record, Vector
from reviewcore.monitoring.accuracy import MODELS
from reviewcore.system.compiled import brief, inner
from trainers.pipeline.component import Batch, Component, getter, part_in
from trainers.pipeline.rows import SERVED, STARS, ModelRow, Step
from trainers.pipeline.shop import Shop, Update
from trainers.ratings.stars import PerStar, mean_stars, median_stars, tilt
from trainers.ratings.tower_predictions import tower_predictions
from trainers.ratings.tower_slots import (
    PRIOR_PRECISION,
    SLOTS,
    TowerGate,
    TowerSlot,
    TowerState,
    kind_of,
    rival_of,
)

LEAST_REVIEWS = 300
MOST_SHADOW_REVIEWS = 20_000
LEAST_GAIN = 0.004  # in squared stars, which is about 0.2% of a usual RMSE
_REVIEWS_TO_FIND_WEIGHT = 2000
# In standard errors of the mean gain.
PROMOTE_ABOVE, ROLL_BACK_BELOW, ROLL_BACK_RECENTLY_BELOW = 2.0, -1.0, -3.0
_DECIDE_EVERY = 100  # reviews
_MEMORY, _RECENT_MEMORY = 5000.0, 300.0  # reviews
_MOST_WEIGHT, _MOST_PULL = 2.0, 1.5
_MODEL_OF_SLOT = tuple(MODELS.index(kind_of(slot)) for slot in range(SLOTS))


class TowerStep(Record):
    predictions: Annotated[Vector[Float64], SLOTS]
    tilted: PerStar  # scratch space


gate_of = getter(ModelRow, TowerGate)
_step = getter(Step, TowerStep)


@inner
def _pull(prediction: float, expected: float) -> float:
    """How far a tower's answer lies from the blend's. A missing or broken one pulls nowhere."""
    return min(max(prediction - expected, -_MOST_PULL), _MOST_PULL) if math.isfinite(prediction) else 0.0


@inner
def towers_tilt(gate: TowerGate, predictions: Vector[float], expected: float) -> float:
    amount = 0.0
    for slot in range(SLOTS):
        if gate.slots[slot].state == TowerState.ACTIVE:
            amount += gate.slots[slot].weight * _pull(predictions[slot], expected)
    return amount


@inner
def _squared_error(online: Vector[float], amount: float, stars: float, tilted: Vector[float]) -> float:
    tilt(online, amount, tilted)
    return (mean_stars(tilted) - stars) ** 2


@inner
def _learn_weight(tower: TowerSlot, pull: float, probabilities: Vector[float], stars: float) -> None:
    """One Newton step on the log loss. A tower is never trusted backwards."""
    mean, variance = mean_stars(probabilities), 0.0
    for k in range(STARS):
        variance += probabilities[k] * (k + 1 - mean) ** 2
    tower.precision += variance * pull * pull + (PRIOR_PRECISION - tower.precision) / _MEMORY
    tower.weight = min(max(tower.weight + (stars - mean) * pull / tower.precision, 0.0), _MOST_WEIGHT)


@inner
def _record(tower: TowerSlot, gain: float) -> None:
    slow, quick = 1 - 1 / _MEMORY, 1 - 1 / _RECENT_MEMORY
    tower.scored += 1
    tower.evidence = tower.evidence * slow + 1
    tower.gain = tower.gain * slow + gain
    tower.gain_squared = tower.gain_squared * slow * slow + gain * gain
    tower.recent_gain = tower.recent_gain * quick + gain
    tower.recent_squared = tower.recent_squared * quick * quick + gain * gain


@inner
def _z_score(total: float, squares: float) -> float:
    return total / math.sqrt(squares) if squares else 0.0


@inner
def _decide(tower: TowerSlot, rival: TowerSlot) -> None:
    if tower.scored < LEAST_REVIEWS or tower.scored % _DECIDE_EVERY:
        return
    overall = _z_score(tower.gain, tower.gain_squared)
    if tower.state == TowerState.ACTIVE:
        lately = _z_score(tower.recent_gain, tower.recent_squared)
        if overall < ROLL_BACK_BELOW or lately < ROLL_BACK_RECENTLY_BELOW:
            tower.state = TowerState.ROLLED_BACK
    elif overall > PROMOTE_ABOVE:
        tower.state = TowerState.ACTIVE
        if rival.state == TowerState.ACTIVE:
            rival.state = TowerState.REPLACED
    elif tower.scored >= MOST_SHADOW_REVIEWS:
        tower.state = TowerState.DECLINED


@inner
def _is_futile(tower: TowerSlot, rival: TowerSlot) -> bool:
    """Whether a tower that would be its kind's first surely gains too little to be worth its encodings."""
    is_first = tower.state == TowerState.SHADOW and rival.state != TowerState.ACTIVE
    most_gain = (tower.gain + PROMOTE_ABOVE * math.sqrt(tower.gain_squared)) / tower.evidence
    return is_first and tower.scored >= _REVIEWS_TO_FIND_WEIGHT and most_gain < LEAST_GAIN


@brief
def record_gain(slots: Any, slot: int, gain: float) -> None:
    """For a model that is judged outside the compiled loop."""
    _record(slots[slot], gain)
    _decide(slots[slot], slots[rival_of(slot)])


@inner
def _judge(gate: TowerGate, step: TowerStep, online: Vector[float], stars: float) -> None:
    """A champion is compared with its absence, and a challenger with its champion."""
    expected = mean_stars(online)
    served = towers_tilt(gate, step.predictions, expected)
    for slot in range(SLOTS):
        tower, rival = gate.slots[slot], gate.slots[rival_of(slot)]
        if tower.state not in (TowerState.SHADOW, TowerState.ACTIVE) or not math.isfinite(
            step.predictions[slot]
        ):
            continue
        pull = _pull(step.predictions[slot], expected)
        with_it, without = served, served - tower.weight * pull
        if tower.state == TowerState.SHADOW:
            displaced = rival.weight * _pull(step.predictions[rival_of(slot)], expected)
            with_it, without = (
                served - displaced * (rival.state == TowerState.ACTIVE) + tower.weight * pull,
                served,
            )
        gain = _squared_error(online, without, stars, step.tilted)
        gain -= _squared_error(online, with_it, stars, step.tilted)
        _learn_weight(tower, pull, step.tilted, stars)
        _record(tower, gain)
        _decide(tower, rival)
        if tower.scored % _DECIDE_EVERY == 0 and _is_futile(tower, rival):
            tower.state = TowerState.DECLINED


class Towers(Component):
    """Tilts the blend's probabilities towards each champion's prediction, by a learned weight:

        P(k) ∝ blend(k) · exp(k · Σ_champions weight · (prediction − blend's mean))

    A challenger replaces its champion when a paired z-test on their squared errors says that it is better.
    """

    name = "towers"
    parts = {ModelRow: TowerGate, Step: TowerStep}
    survives_upgrade = True

    def before_batch(self, batch: Batch) -> None:
        scored = np.flatnonzero(batch.steps["scored"])
        # The encodings know the reviews that an upgrade learns again.
        wanted = [] if self.state.head.upgrade else [TowerState.SHADOW, TowerState.ACTIVE]
        predictions = tower_predictions(
            self.state, wanted, batch.facts["user"][scored], batch.facts["item"][scored]
        )
        part_in(batch.steps, TowerStep)["predictions"][scored] = predictions

    @staticmethod
    @inner
    def predict(shop: Shop, update: Update) -> None:
        """Turns the step's probabilities, which are the blend's, into the served ones."""
        step, gate, own = update.step, gate_of(shop.model), _step(update.step)
        if not step.scored:
            return
        for model in _MODEL_OF_SLOT:
            step.means[model] = step.medians[model] = math.nan
        for state in (
            TowerState.SHADOW,
            TowerState.ACTIVE,
        ):  # a kind's errors are its champion's, if it has one
            for slot in range(SLOTS):
                if gate.slots[slot].state == state:
                    step.means[_MODEL_OF_SLOT[slot]] = step.medians[_MODEL_OF_SLOT[slot]] = own.predictions[
                        slot
                    ]
        amount = towers_tilt(gate, own.predictions, mean_stars(step.probabilities))
        if step.teaches:
            _judge(gate, own, step.probabilities, update.fact.rating)
        tilt(step.probabilities, amount, step.probabilities)
        step.means[SERVED], step.medians[SERVED] = (
            mean_stars(step.probabilities),
            median_stars(step.probabilities),
        )
