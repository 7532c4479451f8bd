"""The online ranker."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.records import Bool, Float64, Int64, Record, Vector, dtype_of
from reviewcore.state.weights import Floats, NamedWeights
from reviewcore.system.compiled import brief, inner, monomorphic
from trainers.kalman import update_covariance, update_weights
from trainers.pipeline.component import Batch, Ranker, getter, part_in
from trainers.pipeline.pool import MOST_CANDIDATES
from trainers.pipeline.request import NO_KEYS, Request
from trainers.pipeline.rows import ModelRow, Step, is_known, is_signal, pair_key
from trainers.pipeline.shop import Shop, Update, Work
from trainers.profiles.seeds import seeds_of

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

Columns = NDArray[np.float32]  # a row for each feature
Widths = tuple[int, int, int]  # the columns in use: for anyone, with seeds, and with signals

_LEAST_LIKING = 75  # in PERCENT, for an interaction to be a training example
# The first so many are all used. Of later ones a falling share is, chosen by the pair's key.
_FULLY_USED, _LEAST_SHARE = 4000.0, 0.02
_SAMPLE_SHIFT, _SAMPLE_MASK = 20, 0xFFFF
_PRIOR_VARIANCE, _PROCESS_NOISE = 0.05, 2e-5
_LEAST_LOGIT = -80.0  # below the best; a 32-bit float ends there


class RankerCounts(Record):
    examples: Int64  # used or not
    logged: Int64  # for the tree ranker
    extra_time: Float64  # of the latest that was only logged


class Example(Record):
    is_used: Bool
    is_extra: Bool  # it is only logged


class Normaliser(Record):
    log_total: Float64  # of the first candidates for a list


ranker_counts_of = getter(ModelRow, RankerCounts)
example_of = getter(Step, Example)
_normaliser = getter(Work, Normaliser)


@inner
def is_example(model: ModelRow, update: Update) -> bool:
    """An old event, or a run of one item as in a file sorted by item, says nothing of what is chosen next."""
    step, is_run = update.step, update.item.key == model.last_item
    is_choice = is_signal(step) or (step.is_first and step.liking >= _LEAST_LIKING)
    return is_choice and step.teaches and step.lateness < 1 and not is_run


@inner
def is_sampled(model: ModelRow, update: Update, share: float) -> bool:
    draw = (pair_key(update.user.key, update.item.key) >> _SAMPLE_SHIFT) & _SAMPLE_MASK
    return draw < share * (_SAMPLE_MASK + 1) and is_example(model, update) and is_known(update.item)


@inner
def columns_in_use(work: Work, widths: Widths) -> int:
    impersonal, personal, behavioural = widths
    return behavioural if seeds_of(work).has_signals else personal if seeds_of(work).count else impersonal


@monomorphic
@brief
def _score(works: Vector[Work], columns: Columns, widths: Widths, weights: Floats, is_first: bool) -> None:
    work = works[0]
    pool, normaliser = work.pool, _normaliser(work)
    for feature in range(columns_in_use(work, widths)):
        weight = np.float32(weights[feature])
        for n in range(pool.count):
            pool.logits[n] += weight * columns[feature, n]
    most, total = -math.inf, 0.0
    for n in range(pool.count):
        most = max(most, pool.logits[n])
    for n in range(pool.count):
        pool.candidates[n].score = math.exp(np.float32(max(pool.logits[n] - most, _LEAST_LOGIT)))
        total += pool.candidates[n].score
    if is_first or normaliser.log_total == -math.inf:
        normaliser.log_total = most + math.log(max(total, 1.0))
    factor = math.exp(min(most - normaliser.log_total, 0.0))
    for n in range(pool.count):
        pool.candidates[n].score *= factor


@monomorphic
@brief
def _train(
    works: Vector[Work],
    columns: Columns,
    widths: Widths,
    weights: Floats,
    covariance: Any,
    chosen_item: int,
    last_item: int,
) -> None:
    """One step on the softmax over the candidates just scored, if the chosen item is among them."""
    work = works[0]
    pool, shares = work.pool, np.empty(MOST_CANDIDATES, np.float32)
    chosen, total = -1, np.float32(0)
    for n in range(pool.count):
        candidate = pool.candidates[n]
        if candidate.item == chosen_item:
            chosen = n
        # A repeat of the latest item is never an example, so that item must not count as passed over.
        is_out = (candidate.maybe_seen and n != chosen) or candidate.item == last_item
        shares[n] = 0.0 if is_out else max(candidate.score, 1e-20)
        total += shares[n]
    if chosen < 0:
        return
    gradient: Any = np.zeros(len(weights))
    scratch: Any = np.empty(len(weights))
    for feature in range(columns_in_use(work, widths)):
        expected = np.float32(0)
        for n in range(pool.count):
            expected += shares[n] * columns[feature, n]
        gradient[feature] = columns[feature, chosen] - expected / total
    # The gradient's own square stands in for the curvature, which would cost a pass for each feature.
    update_covariance(covariance, gradient, 1.0, scratch)
    update_weights(weights, covariance, gradient, _PROCESS_NOISE, scratch)


class LinearRanker(Ranker):
    """A conditional logit (McFadden 1974) of which candidate is chosen next and liked:

        P(j) = exp(log liked_share(j) + w · features(j)) / Σ over the candidates

    A Kalman filter learns w from each training example's candidates, as they were just before it.
    The initial weights are the rounded means of what shops of several kinds have learned.

    >>> from trainers.online.example import after_learning
    >>> with after_learning(("u1", "amp", 5), ("u2", "drum", 2)) as shop:
    ...     [listed.item for listed in shop.rank("u3", ["drum", "amp"]).items]
    ['amp', 'drum']
    """

    name = "ranker"
    parts = {ModelRow: RankerCounts, Step: Example, Work: Normaliser}
    learns = True  # a backtest that asks for no list has no use for it

    def __init__(self, pipeline: "Pipeline") -> None:
        super().__init__(pipeline)
        initial: dict[str, float] = {}
        impersonal = personal = 0
        for feature in pipeline.features:
            names = dtype_of(feature.columns).names or ()
            assert set(feature.initial_weights) <= set(names), f"{feature.name} lacks a weight's column"
            initial |= {f"{feature.name}.{name}": feature.initial_weights.get(name, 0.0) for name in names}
            impersonal += 0 if feature.personal or feature.behavioural else len(names)
            personal += 0 if feature.behavioural else len(names)
        size = len(initial)
        self.widths = impersonal, personal, size
        self.weights = self.state.weights[self.name] = NamedWeights(
            self.name, initial, np.full(size, _PRIOR_VARIANCE), np.zeros(size), np.zeros((size, size))
        )
        # The features' records follow each other in the work record, so together they are one matrix.
        fields: Any = pipeline.work.dtype.fields
        _, start = fields[pipeline.features[0].columns.__name__]
        self.columns: Columns = np.ndarray(
            (size, MOST_CANDIDATES), np.float32, pipeline.work.view("u1"), start
        )

    def score(self, is_first: bool) -> None:
        _score(self.pipeline.works, self.columns, self.widths, self.weights.values, is_first)

    @staticmethod
    @inner
    def pauses(shop: Shop, update: Update) -> bool:
        share = max(_FULLY_USED / (ranker_counts_of(shop.model).examples + 1), _LEAST_SHARE)
        example_of(update.step).is_used = is_sampled(shop.model, update, share)
        return example_of(update.step).is_used

    def at_pause(self, batch: Batch, n: int) -> None:
        is_used, is_extra = part_in(batch.steps, Example).item(n)
        if (is_used or is_extra) and self.learns:
            self.pipeline.configure(Request(batch.facts["user"].item(n), 0))
            self.pipeline.find_candidates(batch.steps["user"].item(n), NO_KEYS)
            LinearRanker.score(self, is_first=True)
            self.learn_choice(batch.facts["item"].item(n), is_used)

    def learn_choice(self, chosen: int, is_used: bool) -> None:
        """From the candidates just scored."""
        if is_used:
            self._train(chosen)

    @staticmethod
    @inner
    def predict(shop: Shop, update: Update) -> None:
        ranker_counts_of(shop.model).examples += is_example(shop.model, update)

    def _train(self, chosen: int) -> None:
        weights, last = self.weights, self.state.model["last_item"].item()
        _train(
            self.pipeline.works,
            self.columns,
            self.widths,
            weights.values,
            weights.covariance,
            chosen,
            last,
        )
