"""Peers for stars: River's biased matrix factorisation, at its defaults and tuned, and a constant."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from river import optim, reco

from benchmarks.peers.events import Events

BIAS_RATES = (0.01, 0.025, 0.05, 0.1)
BIAS_PENALTIES = (0, 0.3)


def scores(events: Events) -> dict:
    default = _predict_then_learn(reco.BiasedMF(seed=1), events)
    tuned = [_predict_then_learn(_tuned(*setting), events) for setting in product(BIAS_RATES, BIAS_PENALTIES)]
    rmse = {"river_default": events.rmse(default), "river_tuned": min(map(events.rmse, tuned))}
    mae = {
        "river_default": events.mae(default),
        "river_tuned": min(map(events.mae, tuned)),
        "river_tuned_rounded": min(events.mae(predicted.round()) for predicted in tuned),
        "constant_median": events.mae(np.median(events.numbers("rating")[events.warm_up :])),
    }
    our_rmse, our_mae = events.rmse(events.numbers("expected")), events.mae(events.numbers("stars"))
    return {
        "rmse": {"ours": our_rmse, **rmse},
        "mae": {"ours": our_mae, **mae},
        "rmse_ratio": our_rmse / min(rmse.values()),
        "mae_ratio": our_mae / min(mae.values()),
    }


def _tuned(bias_rate: float, bias_penalty: float) -> reco.BiasedMF:
    return reco.BiasedMF(
        bias_optimizer=optim.SGD(bias_rate),
        l2_bias=bias_penalty,
        latent_optimizer=optim.SGD(0.05),
        latent_initializer=optim.initializers.Normal(sigma=0.02, seed=1),
        l2_latent=0.05,
    )


def _predict_then_learn(model: reco.BiasedMF, events: Events) -> NDArray[np.float64]:
    predicted = []
    columns = events.users.tolist(), events.items.tolist(), events.numbers("rating").tolist()
    for user, item, rating in zip(*columns, strict=True):
        predicted.append(model.predict_one(user, item))
        model.learn_one(user, item, rating)
    return np.clip(predicted, 1, 5)
