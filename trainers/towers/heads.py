"""The part of each tower that runs per request: from two cached encodings to stars.

The maths is written once over an array namespace `xp`: Torch when training, NumPy when serving.

An ADLRP encoding is (bias, latent factors). A RANM encoding is (bias, p, tri-factor row) and then POOL
slots, oldest first, each (filled, residual, p, tri-factor row) of one entity on the other side.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reviewcore.registry import Tensors

FEATURES = 10  # length of RANM's p and q
CLUSTERS = 8  # length of a tri-factor row
POOL = 12
OWN = 1 + FEATURES + CLUSTERS
SLOT = 2 + FEATURES + CLUSTERS
USER, ITEM = 0, 1  # along the first axis of a pair
SWAPPED = [ITEM, USER]
# The parts of an encoding, and of a slot.
BIAS, LATENT = 0, slice(1, None)
LONG_TERM, TRI_FACTOR = slice(1, 1 + FEATURES), slice(1 + FEATURES, OWN)
FILLED, RESIDUAL, SLOT_LONG_TERM, SLOT_TRI_FACTOR = 0, 1, slice(2, 2 + FEATURES), slice(2 + FEATURES, SLOT)
MIDDLE_STARS, HALF_RANGE = 3, 2
MASKED = -1e4  # a score that softmax turns into 0
BLOCK = 512  # rows at a time, so that the work stays in the processor's cache

Array = Any  # of NumPy or Torch
Weights = Mapping[str, Array]


def predict(
    kind: str, weights: Tensors, users: NDArray[np.float16], items: NDArray[np.float16]
) -> NDArray[np.float32]:
    """Stars for each row's pair. A row of zeros stands for someone who has no encoding yet.

    >>> weights = {"offset": np.zeros(1, np.float32), "scales": np.ones(2, np.float32)}
    >>> users = np.array([[0.25, 1, 0], [0, 0, 0]], np.float16)
    >>> items = np.array([[0, 0.25, 1], [0, 0, 0]], np.float16)
    >>> predict("adlrp", weights, users, items).round(2)
    array([3.92, 3.  ], dtype=float32)
    """
    exact = {name: weight.astype(np.float64) for name, weight in weights.items()}
    stars = np.empty(len(users), np.float32)
    for start in range(0, len(users), BLOCK):
        rows = slice(start, start + BLOCK)
        stars[rows] = HEADS[kind](np, exact, np.array([users[rows], items[rows]], np.float64))
    return stars


def to_stars(xp: ModuleType, score: Array) -> Array:
    """Flattens near 1 and 5, so that a user who always gives 5 is little moved by the item."""
    return MIDDLE_STARS + HALF_RANGE * xp.tanh(score)


def adlrp(xp: ModuleType, weights: Weights, pair: Array) -> Array:
    """Matrix factorisation, as in ADLRP's equation 15. `pair` is [side, row, encoding].

    stars = 3 + 2 tanh(offset + b_user + b_item + Σ_f scale_f · p_f · q_f)
    """
    product = (pair[USER, :, LATENT] * pair[ITEM, :, LATENT]) @ weights["scales"]
    return to_stars(xp, _biases(weights, pair) + product)


def ranm(xp: ModuleType, weights: Weights, pair: Array) -> Array:
    """RANM's short-term preference, for both sides at once: each weight's first axis is the side.

    The target's long-term vector is the first query, and each hop's result the next:

        union = Σ_m softmax(memory_m · A · query)_m · memory_m
        short_term = g · union + (1 - g) · pointed, where g = sigmoid(target · F · (union - pointed))

    `pointed` is the neighbour with the most attention.
    """
    if not weights["alpha"].item():
        return factorisation_machine(xp, weights, pair, 0)
    query = long_term(pair)[SWAPPED]
    memory, filled = neighbours(xp, weights, pair)
    mask = xp.where(filled, 0.0, MASKED)
    union = query
    for _ in range(int(weights["hops"].item())):
        attention = softmax(xp, xp.einsum("snmf,snf->snm", memory, union @ weights["attention"]) + mask)
        union = xp.einsum("snm,snmf->snf", attention, memory)
    strongest = attention == xp.amax(attention, -1)[..., None]
    pointed = (memory * (strongest & (strongest.cumsum(-1) == 1))[..., None]).sum(-2)
    # A softmax over two scores is the logistic function of their difference.
    lead = ((query @ weights["fusion"]) * (union - pointed)).sum(-1)[..., None]
    short_term = pointed + (1 + xp.tanh(lead / 2)) / 2 * (union - pointed)
    return factorisation_machine(xp, weights, pair, short_term)


def long_term(pair: Array) -> Array:
    return pair[..., LONG_TERM]


def neighbours(xp: ModuleType, weights: Weights, pair: Array) -> tuple[Array, Array]:
    """From the other side's pool, the M most alike in the order of their reviews, and which exist."""
    rows, count = pair.shape[1], weights["positions"].shape[1]
    pools = pair[..., OWN:].reshape(2, rows, POOL, SLOT)
    # Rows are stored centred and of length 1, so their product is Pearson's correlation.
    likeness = xp.einsum("snpc,snc->snp", pools[..., SLOT_TRI_FACTOR], pair[..., TRI_FACTOR][SWAPPED])
    best = xp.argsort(xp.where(pools[..., FILLED] > 0, likeness, MASKED), stable=True)[..., -count:]
    side = xp.arange(len(SWAPPED), device=pair.device)[:, None, None]
    row = xp.arange(rows, device=pair.device)[:, None]
    chosen = pools[1 - side, row, best[side, row, xp.argsort(best)][SWAPPED], : SLOT_LONG_TERM.stop]
    residuals = chosen[..., RESIDUAL, None] * weights["surprise"][:, None]
    memory = chosen[..., SLOT_LONG_TERM] + residuals + weights["positions"][:, None]
    return memory * chosen[..., FILLED, None], chosen[..., FILLED] > 0


def factorisation_machine(xp: ModuleType, weights: Weights, pair: Array, short_term: Array) -> Array:
    """Rendle 2010: score = biases + w · x + Σ_{i<j} (v_i · v_j) x_i x_j, where x is both sides' vectors."""
    user, item = long_term(pair) + weights["alpha"] * short_term
    joined, factors = xp.concatenate([user, item], -1), weights["factors"]
    second_order = ((joined @ factors) ** 2 - joined**2 @ factors**2).sum(-1) / 2
    return to_stars(xp, _biases(weights, pair) + joined @ weights["linear"] + second_order)


def _biases(weights: Weights, pair: Array) -> Array:
    return weights["offset"] + pair[USER, :, BIAS] + pair[ITEM, :, BIAS]


def softmax(xp: ModuleType, scores: Array) -> Array:
    powers = xp.exp(scores - xp.amax(scores, -1)[..., None])
    return powers / powers.sum(-1)[..., None]


HEADS = {"adlrp": adlrp, "ranm": ranm}
KINDS = tuple(HEADS)
