"""Drives River's matrix factorization over numbers that live in the stored rows."""

from typing import Any

import numpy as np
from river import optim, reco

from reviewcore.formats.records import Records, is_among
from reviewcore.state.state import State
from trainers.pipeline.component import Batch, part_in
from trainers.pipeline.rows import PERCENT, Action
from trainers.profiles.rating_stats import INFERRED_WEIGHT
from trainers.ratings.factorization import FACTORS, TARGET_SCALE, Factors, GlobalMean, MfStep, Terms

# Near the best of a grid on review data, where most users have a handful of ratings.
_BIAS_RATE, _FACTOR_RATE = 0.025, 0.04
_BIAS_L2, _FACTOR_L2 = 0.1, 0.08
_LOSS_SLOPE = 2.0  # the gradient of the squared loss, for each star of error
_MOST_TARGET = 30.0  # fits 16 bits
_SIDES = ("user", "item")
_INITIAL_SPREAD = 0.1 / 128  # for each unit of a signed byte


class _Sgd(optim.SGD):
    """The same step, without asking each time what its weights and its rate are."""

    def __init__(self, lr: float) -> None:
        super().__init__(lr)
        self._rate = lr

    def step(self, w: Any, g: Any) -> Any:
        for key in g:
            w[key] -= self._rate * g[key]
        return w


class _RecordedSgd(_Sgd):
    """Keeps the gradients, so that a step can be taken back."""

    def __init__(self, lr: float) -> None:
        super().__init__(lr)
        self.gradients: list[Any] = []

    def step(self, w: Any, g: Any) -> Any:
        for key, gradient in g.items():
            w[key] -= self._rate * gradient
            self.gradients.append(gradient)
        return w


class _SharedMean:
    """River's global mean, which only the reviews that teach may move."""

    def __init__(self, mean: float, count: float) -> None:
        self.mean, self.count, self.is_open = mean, count, True

    def update(self, stars: float) -> None:
        if self.is_open:
            self.count += 1
            self.mean += (stars - self.mean) / self.count

    def get(self) -> float:
        return self.mean


class _BiasedMf(reco.BiasedMF):
    """`learn_one` asks again for the prediction that was just made, of which only the mean has moved."""

    _beyond_mean = 0.0

    def predict_anew(self, user: int, item: int) -> float:
        river: Any = super()
        predicted: float = river.predict_one(user, item)
        self._beyond_mean = predicted - self.global_mean.get()
        return predicted

    def predict_one(self, user: Any, item: Any, x: Any = None) -> Any:
        return self.global_mean.get() + self._beyond_mean


class RiverMf:
    def __init__(self) -> None:
        self._model: Any = _BiasedMf(
            n_factors=FACTORS,
            bias_optimizer=_Sgd(_BIAS_RATE),
            latent_optimizer=_RecordedSgd(_FACTOR_RATE),
            l2_bias=_BIAS_L2,
            l2_latent=_FACTOR_L2,
        )

    def learn(self, state: State, batch: Batch) -> None:
        """Goes through the batch in order: runs of new reviews, with whatever is taken back between them."""
        steps = batch.steps
        counted = np.flatnonzero(is_among(steps["action"], (Action.ADD, Action.REWEIGH)))
        ends = steps["replaces"] & (steps["action"] == Action.ADD)
        ends |= is_among(steps["action"], (Action.DELETE, Action.ERASE, Action.REWEIGH))
        done = 0
        for n in np.flatnonzero(ends).tolist():
            before = int(np.searchsorted(counted, n))
            self._predict_then_learn(state, batch, counted[done:before])
            _take_back(state, steps[n])
            done = before
        self._predict_then_learn(state, batch, counted[done:])

    def _predict_then_learn(self, state: State, batch: Batch, chosen: Records) -> None:
        if not len(chosen):
            return
        (_, facts, steps), model, shop = batch, self._model, part_in(state.model, GlobalMean)
        of_users, of_items = part_in(state.users.rows, Factors), part_in(state.items.rows, Factors)
        users, items = steps["user"][chosen], steps["item"][chosen]
        user_slots, item_slots = users.tolist(), items.tolist()
        mean = model.global_mean = _SharedMean(*shop.item())
        # River updates these views in place.
        user_factors, item_factors = of_users["factors"], of_items["factors"]
        model.u_latents = {slot: user_factors[slot] for slot in user_slots}
        model.i_latents = {slot: item_factors[slot] for slot in set(item_slots)}
        user_biases = model.u_biases = dict(zip(user_slots, of_users["bias"][users].tolist(), strict=True))
        item_biases = model.i_biases = dict(zip(item_slots, of_items["bias"][items].tolist(), strict=True))
        all_zero = set(items[~item_factors[items].any(axis=1)].tolist())
        ratings, inferred = facts["rating"][chosen], facts["analysis"]["stars"][chosen]
        learned = (steps["influence"][chosen] > 0) & ((ratings > 0) | (inferred > 0))
        columns = (ratings, inferred, learned, steps["teaches"][chosen])
        predictions, targets = [], []
        for user, item, rating, guess, learns, mean.is_open in zip(
            user_slots, item_slots, *(column.tolist() for column in columns), strict=True
        ):
            predicted = model.predict_anew(user, item)
            predictions.append(predicted)
            if not learns:
                continue
            if item in all_zero:
                # Factors that are all zero never move. The bytes of the item's own key give them a start.
                all_zero.remove(item)
                key = state.items.rows["key"][item : item + 1].copy()
                item_factors[item] = key.view(np.int8) * _INITIAL_SPREAD
                model.predict_anew(user, item)
            # With squared loss, a nearer target is the same as a lower weight.
            stars = rating or predicted + (guess - predicted) * INFERRED_WEIGHT / PERCENT
            error = stars - predicted if mean.count else 0.0
            targets.append((user_biases[user] + error, item_biases[item] + error))
            model.learn_one(user, item, stars)
        of_users["bias"][list(user_biases)] = list(user_biases.values())
        of_items["bias"][list(item_biases)] = list(item_biases.values())
        shop[:] = mean.mean, mean.count
        part_in(steps, MfStep)["prediction"][chosen] = predictions
        if targets:
            self._note_terms(state, steps, chosen[learned], np.array(targets))

    def _note_terms(self, state: State, steps: Records, learned: Records, targets: Records) -> None:
        terms, pairs, model = part_in(state.pairs.rows, Terms), steps["pair"][learned], self._model
        terms["is_learned"][pairs] = True
        for side, table, optimizer, asked in zip(
            _SIDES,
            (state.users, state.items),
            (model.u_latent_optimizer, model.i_latent_optimizer),
            np.rint(targets.clip(-_MOST_TARGET, _MOST_TARGET) * TARGET_SCALE).astype(np.int64).T,
            strict=True,
        ):
            moved = (-_FACTOR_RATE * np.array(optimizer.gradients)).astype(np.float16)
            terms[side]["moved"][pairs], terms[side]["target"][pairs] = moved.view(np.uint16), asked
            sums, slots = part_in(table.rows, Factors), steps[side][learned]
            np.add.at(sums["targets"], slots, asked)
            np.add.at(sums["reviews"], slots, 1)
            optimizer.gradients.clear()


def _take_back(state: State, step: Records) -> None:
    """The factors move back. A bias becomes what SGD reaches, on average, on the reviews that remain."""
    all_terms = part_in(state.pairs.rows, Terms)
    terms = all_terms[step["pair"]]
    if not terms["is_learned"]:
        return
    for side, table in zip(_SIDES, (state.users, state.items), strict=True):
        own = part_in(table.rows, Factors)[step[side]]
        own["targets"] -= terms[side]["target"]
        own["reviews"] = reviews = int(own["reviews"]) - 1
        own["factors"] = own["factors"] - terms[side]["moved"].view(np.float16) if reviews else 0
        reached = 1 - (1 - _BIAS_RATE * (_LOSS_SLOPE + _BIAS_L2)) ** reviews
        mean = own["targets"] / TARGET_SCALE / max(reviews, 1)
        own["bias"] = reached * mean * _LOSS_SLOPE / (_LOSS_SLOPE + _BIAS_L2)
    all_terms[step["pair"]] = 0
