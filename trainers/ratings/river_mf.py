"""Drives River's matrix factorization over numbers that live in the stored rows."""

from typing import Any

import numpy as np
from river import optim, reco, stats

from reviewcore.state.state import State
from trainers.pipeline.component import Batch, part_in
from trainers.pipeline.rows import PERCENT, Action
from trainers.profiles.rating_stats import INFERRED_WEIGHT
from trainers.ratings.factorization import FACTORS, Factors, GlobalMean, MfStep

# Near the best of a grid on review data, where most users have a handful of ratings.
_BIAS_RATE, _FACTOR_RATE = 0.025, 0.04
_BIAS_L2, _FACTOR_L2 = 0.1, 0.08
_INITIAL_SPREAD = 0.1 / 128  # for each unit of a signed byte


class _Sgd(optim.SGD):
    """The same step, without asking each time what kind of weights it has and what its rate is."""

    def __init__(self, lr: float) -> None:
        super().__init__(lr)
        self._rate = lr

    def step(self, w: Any, g: Any) -> Any:
        for key, gradient in g.items():
            w[key] -= self._rate * gradient
        return w


class RiverMf:
    def __init__(self) -> None:
        self._model: Any = reco.BiasedMF(
            n_factors=FACTORS,
            bias_optimizer=_Sgd(_BIAS_RATE),
            latent_optimizer=_Sgd(_FACTOR_RATE),
            l2_bias=_BIAS_L2,
            l2_latent=_FACTOR_L2,
        )

    def predict_then_learn(self, state: State, batch: Batch) -> None:
        """Goes through the batch's reviews in order, and notes each one's prediction in its step."""
        _, facts, steps = batch
        chosen = np.flatnonzero(steps["action"] == Action.ADD)
        if not len(chosen):
            return
        model, shop = self._model, part_in(state.model, GlobalMean)
        of_users, of_items = part_in(state.users.rows, Factors), part_in(state.items.rows, Factors)
        users, items = steps["user"][chosen], steps["item"][chosen]
        user_slots, item_slots = users.tolist(), items.tolist()
        model.global_mean = stats.Mean()
        if count := shop["count"].item():
            model.global_mean.update(shop["mean"].item(), count)
        # River updates these views in place.
        user_factors, item_factors = of_users["factors"], of_items["factors"]
        model.u_latents = {slot: user_factors[slot] for slot in user_slots}
        model.i_latents = {slot: item_factors[slot] for slot in set(item_slots)}
        model.u_biases = dict(zip(user_slots, of_users["bias"][users].tolist(), strict=True))
        model.i_biases = dict(zip(item_slots, of_items["bias"][items].tolist(), strict=True))
        all_zero = set(items[~item_factors[items].any(axis=1)].tolist())
        predictions = []
        ratings, inferred = facts["rating"][chosen].tolist(), facts["analysis"]["stars"][chosen].tolist()
        for user, item, rating, guess in zip(user_slots, item_slots, ratings, inferred, strict=True):
            predicted = model.predict_one(user, item)
            predictions.append(predicted)
            if item in all_zero:
                # Factors that are all zero never move. The bytes of the item's own key give them a start.
                all_zero.remove(item)
                key = state.items.rows["key"][item : item + 1].copy()
                item_factors[item] = key.view(np.int8) * _INITIAL_SPREAD
            if rating or guess:
                # With squared loss, a nearer target is the same as a lower weight.
                model.learn_one(
                    user, item, rating or predicted + (guess - predicted) * INFERRED_WEIGHT / PERCENT
                )
        of_users["bias"][list(model.u_biases)] = list(model.u_biases.values())
        of_items["bias"][list(model.i_biases)] = list(model.i_biases.values())
        shop["mean"], shop["count"] = model.global_mean.get(), model.global_mean.n
        part_in(steps, MfStep)["prediction"][chosen] = predictions
