"""RANM's first step: orthogonal non-negative tri-factorisation, X ≈ F S Gᵀ (Ding et al. 2006).

Each factor has a multiplicative update, such as G ← G ∘ √(XᵀFS / GGᵀXᵀFS).
Rows and columns of X are hash buckets of the ids, so the model holds no table of users or items.
"""

import zlib

import numpy as np
from scipy import sparse

from trainers.towers.heads import CLUSTERS, ITEM, USER
from trainers.towers.history import OTHER, SIDES, Floats, Rows, Side, Visibility
from trainers.towers.ratings import Ratings

BUCKETS = 2**14
ROUNDS = 30
TINY = 1e-12  # keeps a division finite
# A multiplicative update cannot move a 0, so no entry starts as one.
LEAST_FIRST_FACTOR, FIRST_OFF_DIAGONAL = 0.1, 0.01
LEAST_LENGTH = 1e-4  # a shorter row is noise, and is not stretched to length 1


def factorise(matrix: sparse.csr_array, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    f, g = (rng.uniform(LEAST_FIRST_FACTOR, 1, (size, CLUSTERS)) / np.sqrt(size) for size in matrix.shape)
    s = np.eye(CLUSTERS) + FIRST_OFF_DIAGONAL
    for _ in range(ROUNDS):
        numerator = matrix.T @ f @ s
        g *= np.sqrt(numerator / (g @ (g.T @ numerator) + TINY))
        projected = matrix @ g
        numerator = projected @ s.T
        f *= np.sqrt(numerator / (f @ (f.T @ numerator) + TINY))
        s *= np.sqrt(f.T @ projected / (f.T @ f @ s @ (g.T @ g) + TINY))
    return f, s, g


def learn_bases(ratings: Ratings, known: int, rng: np.random.Generator) -> Floats:
    """G Sᵀ and F S: what a star for each bucket of the other side adds to a user's row, or an item's."""
    users, items = (_buckets(ratings, side)[:known] for side in SIDES)
    (rows, users), (columns, items) = (np.unique(side, return_inverse=True) for side in (users, items))
    f, s, g = factorise(sparse.csr_array((ratings.stars[:known], (users, items))), rng)
    bases = np.zeros((len(SIDES), BUCKETS, CLUSTERS), np.float32)
    bases[USER, columns], bases[ITEM, rows] = g @ s.T, f @ s
    return bases


class Clusters:
    """Folds any user or item into the factorisation, as X G Sᵀ or Xᵀ F S over the visible reviews."""

    def __init__(self, ratings: Ratings, bases: Floats) -> None:
        self._histories = ratings.histories
        self._running = {
            side: ratings.histories[side].running(
                basis[_buckets(ratings, OTHER[side])] * ratings.stars[:, None]
            )
            for side, basis in zip(SIDES, bases, strict=True)
        }

    def rows(self, side: Side, owners: Rows, visible: Visibility) -> Floats:
        """Centred and of length 1 (or 0), so that the product of two is their Pearson correlation."""
        rows = self._histories[side].total(self._running[side], owners, visible)
        rows -= rows.mean(-1, keepdims=True)
        return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + LEAST_LENGTH))


def _buckets(ratings: Ratings, side: Side) -> Rows:
    history = ratings.histories[side]
    return np.array([zlib.crc32(name.encode()) % BUCKETS for name in history.ids], np.int64)[history.owners]
