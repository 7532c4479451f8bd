"""The model `blend`: a weighted mean of the service's online blend, the towers and `context`."""

from importlib.util import find_spec

import numpy as np
from scipy.optimize import nnls

from trainers.evaluation import neural
from trainers.evaluation.context import context
from trainers.evaluation.splits import Split, Stars
from trainers.towers.heads import KINDS

DEVELOPMENT_SHARE = 0.15
# The members mostly agree, so a small development part says little: weights are drawn towards these.
# `context` has most, as it knows all that the towers' bias terms do.
CONTEXT_WEIGHT, ONLINE_WEIGHT, TOWER_WEIGHT = 0.75, 0.15, 0.05
FIRMNESS = 20.0


def blend(split: Split) -> Stars:
    """Towers are trained once, without the development part, and then encode from all training reviews."""
    inner, stars = Split.of(split.train, 1 - DEVELOPMENT_SHARE, split.settings, split.seed, split.steps)
    towers = [neural.trained(inner, kind) for kind in KINDS if find_spec("torch")]

    def opinions(part: Split) -> Stars:
        # A text model learned afresh would number its aspects differently.
        members = [neural.answers(tower, part, inner.text) for tower in towers]
        members += [context(part), online(part)]
        return np.column_stack(members).clip(1, 5)

    usual = np.array([*[TOWER_WEIGHT] * len(towers), CONTEXT_WEIGHT, ONLINE_WEIGHT])
    return opinions(split) @ mixture(opinions(inner), stars, usual / usual.sum())


def online(split: Split) -> Stars:
    """The service answers for the end of the stream, so its level is moved to the whole training side's."""
    from trainers.online.holdout import predict_held_out

    rated = [review for review in split.train if review.rating is not None]
    expected = predict_held_out(split.train, [*rated, *split.test], split.text, split.settings)
    level = split.rated["rating"].to_numpy().mean() - expected[: len(rated)].mean()
    return np.asarray(expected[len(rated) :] + level, np.float64)


def mixture(opinions: Stars, stars: Stars, usual: Stars) -> Stars:
    """Weights that are not negative and add up to 1, with the least squared error that stay near `usual`."""
    count = opinions.shape[1]
    errors = np.vstack([opinions - stars[:, None], FIRMNESS**0.5 * (np.eye(count) - usual[:, None])])
    # Asking for a sum of 1 in one more row gives a multiple of the constrained solution.
    weights, _ = nnls(np.vstack([errors, np.ones(count)]), np.append(np.zeros(len(errors)), 1))
    return np.asarray(weights / weights.sum())
