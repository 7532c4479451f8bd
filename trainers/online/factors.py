"""River's incremental matrix factorization, whose numbers live in the stored rows."""

from typing import Any

import numpy as np
from river import optim, reco, stats

from reviewcore.formats.facts import Records
from reviewcore.state.rows import FACTORS, FULL_WEIGHT
from trainers.online.sums import INFERRED_WEIGHT
from trainers.scoring.state import State

_SEED_SPREAD = 0.1 / 128


class _Sgd(optim.SGD):
    """The same step, without asking each time what kind of weights it has and what its rate is."""

    def __init__(self, lr: float) -> None:
        super().__init__(lr)
        self._rate = lr

    def step(self, w: Any, g: Any) -> Any:
        for key, gradient in g.items():
            w[key] -= self._rate * gradient
        return w


class Factorization:
    def __init__(self) -> None:
        self._model: Any = reco.BiasedMF(
            n_factors=FACTORS,
            bias_optimizer=_Sgd(0.025),
            latent_optimizer=_Sgd(0.04),
            l2_bias=0.1,
            l2_latent=0.08,
        )

    def predict_then_learn(self, state: State, facts: Records, steps: Records, chosen: Records) -> None:
        """Goes through the chosen reviews in order, and notes each one's prediction in its step."""
        model, of_users, of_items = self._model, state.users.rows["side"], state.items.rows["side"]
        users, items = steps["user"][chosen], steps["item"][chosen]
        user_slots, item_slots = users.tolist(), items.tolist()
        model.global_mean = stats.Mean()
        if count := float(state.model["mf_count"][0]):
            model.global_mean.update(float(state.model["mf_mean"][0]), count)
        # River updates these views in place.
        user_factors, item_factors = of_users["factors"], of_items["factors"]
        model.u_latents = {slot: user_factors[slot] for slot in user_slots}
        model.i_latents = {slot: item_factors[slot] for slot in set(item_slots)}
        model.u_biases = dict(zip(user_slots, of_users["bias"][users].tolist(), strict=True))
        model.i_biases = dict(zip(item_slots, of_items["bias"][items].tolist(), strict=True))
        unseeded = set(items[~item_factors[items].any(axis=1)].tolist())
        predictions = []
        ratings, inferred = facts["rating"][chosen].tolist(), facts["analysis"]["stars"][chosen].tolist()
        for user, item, rating, guess in zip(user_slots, item_slots, ratings, inferred, strict=True):
            predicted = model.predict_one(user, item)
            predictions.append(predicted)
            if item in unseeded:
                # Factors that are all zero never move. The item's own key gives them a start.
                unseeded.remove(item)
                item_factors[item] = (
                    state.items.rows["key"][item : item + 1].copy().view(np.int8) * _SEED_SPREAD
                )
            if rating or guess:
                # With squared loss, a nearer target is the same as a lower weight.
                target = rating or predicted + (guess - predicted) * INFERRED_WEIGHT / FULL_WEIGHT
                model.learn_one(user, item, target)
        of_users["bias"][list(model.u_biases)] = list(model.u_biases.values())
        of_items["bias"][list(model.i_biases)] = list(model.i_biases.values())
        state.model["mf_mean"], state.model["mf_count"] = model.global_mean.get(), model.global_mean.n
        steps["mf"][chosen] = predictions
