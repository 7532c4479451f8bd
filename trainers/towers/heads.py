"""The part of each tower that runs per request: from two cached encodings to stars.

The maths is written once over an array namespace `xp`: Torch when training, NumPy when serving.

An ADLRP encoding is (bias, latent factors). A RANM encoding is (bias, p, tri-factor row) and then POOL
slots, oldest first, each (filled, surprise, p, tri-factor row) of one entity on the other side.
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
MASKED = -1e4  # a score that softmax turns into 0
BLOCK = 512  # rows at a time, so that the work stays in the processor's cache

Array = Any  # of NumPy or Torch
Weights = Mapping[str, Array]


def predict(
    kind: str, weights: Tensors, users: NDArray[np.float16], items: NDArray[np.float16]
) -> NDArray[np.float32]:
    """Stars for each row's pair. A row of zeros stands for someone who has no encoding yet."""
    exact = {name: weight.astype(np.float64) for name, weight in weights.items()}
    stars = np.empty(len(users), np.float32)
    for start in range(0, len(users), BLOCK):
        rows = slice(start, start + BLOCK)
        stars[rows] = HEADS[kind](np, exact, np.array([users[rows], items[rows]], np.float64))
    return stars


def to_stars(xp: ModuleType, score: Array) -> Array:
    """Flattens near 1 and 5, so that a user who always gives 5 is little moved by the item."""
    return 3 + 2 * xp.tanh(score)


def adlrp(xp: ModuleType, weights: Weights, pair: Array) -> Array:
    """Matrix factorisation (the paper's equation 15). `pair` is [user or item, row, encoding]."""
    product = (pair[0, :, 1:] * pair[1, :, 1:]) @ weights["scales"]
    return to_stars(xp, weights["offset"] + pair[0, :, 0] + pair[1, :, 0] + product)


def ranm(xp: ModuleType, weights: Weights, pair: Array) -> Array:
    """Steps 4 to 7, for both sides at once: each weight's first axis is the side."""
    if not weights["alpha"][0]:
        return factorisation_machine(xp, weights, pair, 0)
    query = long_term(pair)[[1, 0]]
    memory, filled = neighbours(xp, weights, pair)
    mask = xp.where(filled, 0.0, MASKED)
    union = query
    for _ in range(int(weights["hops"][0])):
        attention = softmax(xp, xp.einsum("snmf,snf->snm", memory, union @ weights["attention"]) + mask)
        union = xp.einsum("snm,snmf->snf", attention, memory)
    strongest = attention == xp.amax(attention, -1)[..., None]
    pointed = (memory * (strongest & (strongest.cumsum(-1) == 1))[..., None]).sum(-2)
    # A softmax over two scores is the logistic function of their difference.
    lead = ((query @ weights["fusion"]) * (union - pointed)).sum(-1)[..., None]
    short_term = pointed + (1 + xp.tanh(lead / 2)) / 2 * (union - pointed)
    return factorisation_machine(xp, weights, pair, short_term)


def long_term(pair: Array) -> Array:
    return pair[..., 1 : 1 + FEATURES]


def neighbours(xp: ModuleType, weights: Weights, pair: Array) -> tuple[Array, Array]:
    """From the other side's pool, the M most alike in the order of their reviews, and which exist."""
    rows, count = pair.shape[1], weights["positions"].shape[1]
    pools = pair[..., OWN:].reshape(2, rows, POOL, SLOT)
    # Rows are stored centred and of length 1, so their product is Pearson's correlation.
    likeness = xp.einsum("snpc,snc->snp", pools[..., -CLUSTERS:], pair[..., OWN - CLUSTERS : OWN][[1, 0]])
    best = xp.argsort(xp.where(pools[..., 0] > 0, likeness, MASKED), stable=True)[..., -count:]
    side = xp.arange(2, device=pair.device)[:, None, None]
    row = xp.arange(rows, device=pair.device)[:, None]
    chosen = pools[1 - side, row, best[side, row, xp.argsort(best)][[1, 0]], : 2 + FEATURES]
    memory = chosen[..., 2:] + chosen[..., 1:2] * weights["surprise"][:, None] + weights["positions"][:, None]
    return memory * chosen[..., :1], chosen[..., 0] > 0


def factorisation_machine(xp: ModuleType, weights: Weights, pair: Array, short_term: Array) -> Array:
    user, item = long_term(pair) + weights["alpha"] * short_term
    joined, factors = xp.concatenate([user, item], -1), weights["factors"]
    second_order = ((joined @ factors) ** 2 - joined**2 @ factors**2).sum(-1) / 2
    score = weights["offset"] + pair[0, :, 0] + pair[1, :, 0] + joined @ weights["linear"] + second_order
    return to_stars(xp, score)


def softmax(xp: ModuleType, scores: Array) -> Array:
    powers = xp.exp(scores - xp.amax(scores, -1)[..., None])
    return powers / powers.sum(-1)[..., None]


HEADS = {"adlrp": adlrp, "ranm": ranm}
KINDS = tuple(HEADS)
