"""The rating model."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from reviewcore.formats.records import Bool, Float64, Int64, Matrix, Record, Records, Vector, dtype_of
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys, has, slot_of
from reviewcore.state.weights import NamedWeights
from reviewcore.system.compiled import brief, inner, monomorphic
from trainers.kalman import update_covariance, update_weights
from trainers.pipeline.component import RatingModel, getter
from trainers.pipeline.rows import (
    ONLINE,
    RIVER_MF,
    RUNNING_MEAN,
    RUNNING_MEDIAN,
    STARS,
    ItemRow,
    UserRow,
    is_known,
)
from trainers.pipeline.shop import Memory, Shop, Update, Work, shop_in
from trainers.profiles.links import Links, links_table
from trainers.profiles.rating_stats import averages_of
from trainers.ratings.factorization import mf_prediction, mf_step_of
from trainers.ratings.gate import gate_of, towers_tilt
from trainers.ratings.inputs.groups import INITIAL_WEIGHTS, INPUTS, NAMES, Inputs, fill_inputs
from trainers.ratings.stars import FIVE_STARS, PerStar, mean_stars, median_stars, share_of, tilt, total_of
from trainers.ratings.tower_predictions import tower_predictions
from trainers.ratings.tower_slots import TowerState

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

PerInput = Annotated[Vector[Float64], INPUTS]

_PRIOR_VARIANCE = 0.01
_VISIT_VARIANCE = 0.1  # visits matter in some shops and not at all in others
_PROCESS_NOISE = 2e-7
_LEAST_CHANCE = 1e-6  # beside the likeliest class, so that no log loss is infinite


class Softmax(Record):
    weights: PerInput
    covariance: Annotated[Matrix[Float64], (INPUTS, INPUTS)]
    inputs: Inputs
    prior: PerStar
    expected_inputs: PerInput
    direction: PerInput
    scratch: PerInput


class Rating(Record):
    probabilities: PerStar
    expected: Float64
    stars: Int64
    known_user: Bool
    known_item: Bool


RATING = dtype_of(Rating)
_softmax = getter(Work, Softmax)


@inner
def _predict(shop: Shop, user: UserRow, item: ItemRow, mf: float, probabilities: Vector[float]) -> None:
    softmax, histogram, table = (
        _softmax(shop.work),
        averages_of(shop.model).histogram,
        links_table(shop.tables),
    )
    for k in range(STARS):
        softmax.prior[k] = histogram[k] / total_of(histogram)
    fill_inputs(
        softmax.inputs, shop.model, user, item, table.rows[slot_of(table, item.key)], mf, softmax.prior
    )
    most = -math.inf
    for k in range(STARS):
        logit = math.log(softmax.prior[k])
        for j in range(INPUTS):
            logit += softmax.weights[j] * softmax.inputs.matrix[j, k]
        probabilities[k], most = logit, max(most, logit)
    for k in range(STARS):
        probabilities[k] = math.exp(probabilities[k] - most) + _LEAST_CHANCE
    tilt(probabilities, 0.0, probabilities)


@inner
def _learn(softmax: Softmax, probabilities: Vector[float], stars: float) -> None:
    inputs, expected, direction = softmax.inputs.matrix, softmax.expected_inputs, softmax.direction
    for j in range(INPUTS):
        expected[j] = inputs[j, FIVE_STARS]
    # The softmax's curvature is exactly four rank-one terms: each class against those above it.
    above = probabilities[FIVE_STARS]
    for k in range(FIVE_STARS - 1, -1, -1):
        share = probabilities[k] / (probabilities[k] + above)
        for j in range(INPUTS):
            direction[j] = inputs[j, k] - expected[j]
            expected[j] += share * direction[j]
        update_covariance(softmax.covariance, direction, share * above, softmax.scratch)
        above += probabilities[k]
    for j in range(INPUTS):
        direction[j] = -expected[j]
        for k in range(STARS):
            direction[j] += share_of(stars, k) * inputs[j, k]
    update_weights(softmax.weights, softmax.covariance, direction, _PROCESS_NOISE, softmax.scratch)


@monomorphic
@brief
def _predict_all(memory: Memory, user_slots: Keys, item_slots: Keys, towers: Any) -> Records:
    shop, ratings = shop_in(memory), np.empty(len(user_slots), RATING)
    for n in range(len(ratings)):
        user, item, rating = shop.users.rows[user_slots[n]], shop.items.rows[item_slots[n]], ratings[n]
        probabilities = rating.probabilities
        _predict(shop, user, item, mf_prediction(shop.model, user, item), probabilities)
        tilt(
            probabilities,
            towers_tilt(gate_of(shop.model), towers[n], mean_stars(probabilities)),
            probabilities,
        )
        rating.expected, rating.stars = mean_stars(probabilities), median_stars(probabilities)
        rating.known_user, rating.known_item = user.interactions > 0, is_known(item)
    return ratings


class Blend(RatingModel):
    """A conditional logit (McFadden 1974) over the five numbers of stars, whose weights they share:

        P(k) ∝ shop's share(k) · exp(Σ_j weight_j · input_j(k))

    Sharing leaves a few dozen weights, which a Kalman filter settles within a few hundred reviews. The towers
    then tilt the result, as a second stage, so that no tower can disturb those weights.

    >>> from trainers.online.example import after_learning
    >>> with after_learning(("u1", "amp", 5), ("u2", "drum", 1), ("u3", "amp", 5), ("u4", "drum", 2)) as shop:
    ...     amp, drum = shop.predict([("u5", "amp"), ("u5", "drum")])
    >>> amp.expected > drum.expected, round(sum(amp.probabilities), 6)
    (True, 1.0)
    """

    name = "blend"
    parts = {Work: Softmax}

    def __init__(self, pipeline: "Pipeline") -> None:
        super().__init__(pipeline)
        variances = np.array([_VISIT_VARIANCE if n.startswith("visit.") else _PRIOR_VARIANCE for n in NAMES])
        self.weights = self.state.weights[self.name] = NamedWeights(
            self.name, INITIAL_WEIGHTS, variances, self.work["weights"], self.work["covariance"]
        )
        self._links = self.state.tables[Links.__name__]

    def leave_out(self, groups: Collection[str]) -> None:
        """For ablations, on a new model: a weight that is certainly zero stays zero."""
        chosen = [name.partition(".")[0] in groups for name in NAMES]
        self.weights.values[chosen] = self.weights.covariance[chosen] = 0

    def predict_pairs(self, users: Keys, items: Keys) -> Records:
        state = self.state
        state.fetch([Rows(state.items, items), Rows(self._links, items)])
        towers = tower_predictions(state, [TowerState.ACTIVE], users, items)
        return _predict_all(self.pipeline.memory, state.users.slots(users), state.items.slots(items), towers)

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        return not update.step.scored or has(links_table(shop.tables), update.item.key)

    @staticmethod
    @inner
    def predict(shop: Shop, update: Update) -> None:
        """Notes what it and the baselines would have answered, and learns from the error."""
        fact, step, user, item, _ = update
        if not step.scored:
            return
        histogram, mf = averages_of(shop.model).histogram, mf_step_of(step).prediction
        _predict(shop, user, item, mf, step.probabilities)
        step.means[ONLINE], step.medians[ONLINE] = (
            mean_stars(step.probabilities),
            median_stars(step.probabilities),
        )
        step.means[RIVER_MF] = step.medians[RIVER_MF] = min(max(mf, 1.0), STARS)
        step.means[RUNNING_MEAN] = step.medians[RUNNING_MEAN] = mean_stars(histogram)
        step.means[RUNNING_MEDIAN] = step.medians[RUNNING_MEDIAN] = median_stars(histogram)
        if step.teaches:
            _learn(_softmax(shop.work), step.probabilities, fact.rating)
