"""The Arabic hybrid's predictor: stars and polarity combined, then the SVD of the mean-imputed matrix.

    total = mean stars + polarity · stars,   predicted total(u, i) = mean total(u) + (U S Vᵀ)[u, i]

Source: Harrag, Al-Salman and Alquahtani, "Arabic Opinion Mining Using a Hybrid Recommender System Approach".
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.linear_model import LinearRegression

from features.text.polarity import PolarityModel
from features.text.tokens import words
from trainers.evaluation.splits import Split, Stars

RANK = 10
FOLDS = 5  # that give the held-out totals
POWER_ROUNDS = 4  # of the randomised SVD
NEUTRAL_STARS = 3
OPENING_CHARS = 200  # enough to tell whether a review has words

Pairs = NDArray[np.int64]  # [user or item, review]


def hybrid_svd(split: Split) -> Stars:
    """Maps totals to stars by a rising line, fitted to totals that were predicted without their review."""
    (users, asked_users, height), (items, asked_items, width) = split.numbered("user"), split.numbered("item")
    pairs, stars = np.array([users, items]), split.rated["rating"].to_numpy()
    totals = combined_ratings(stars, polarities(split.rated))
    rng = np.random.default_rng(split.seed)
    folds, unseen = rng.permutation(len(stars)) % FOLDS, np.empty(len(stars))
    for fold in range(FOLDS):
        kept = folds != fold
        unseen[~kept] = complete(pairs[:, kept], totals[kept], pairs[:, ~kept], (height, width), rng)
    line = LinearRegression(positive=True).fit(unseen[:, None], stars)
    predicted = complete(pairs, totals, np.array([asked_users, asked_items]), (height, width), rng)
    return np.asarray(line.predict(predicted[:, None]))


def combined_ratings(stars: Stars, signs: NDArray[np.int8]) -> Stars:
    """Equation 3: the mean of all stars, plus the review's polarity times its stars.

    >>> combined_ratings(np.array([5.0, 1.0]), np.array([1, -1], np.int8))
    array([8., 2.])
    """
    return np.asarray(stars.mean() + signs * stars)


def polarities(reviews: pl.DataFrame) -> NDArray[np.int8]:
    """The SVM's verdict on each text, having learned from stars above and below 3. Else the stars' own."""
    stars, documents = reviews["rating"].to_numpy(), reviews["words"]
    signs = np.where(stars >= NEUTRAL_STARS, 1, -1).astype(np.int8)
    written = np.array([bool(words(opening)) for opening in documents.str.head(OPENING_CHARS)])
    clear = written & (stars != NEUTRAL_STARS)
    if len(set(signs[clear])) == 2:
        model = PolarityModel().fit(documents.filter(clear).to_list(), signs[clear])
        signs[written] = model.predict(documents.filter(written).to_list())
    return signs


def complete(
    known: Pairs, values: Stars, asked: Pairs, shape: tuple[int, int], rng: np.random.Generator
) -> Stars:
    """Fills gaps with the item's mean, takes away the user's, and looks `asked` up in the rank-RANK SVD.

    That matrix is a sparse one plus one of rank two, and is never built.
    """
    (users, items), (asked_users, asked_items), (height, width) = known, asked, shape
    user_means, item_means = _means(users, values, height), _means(items, values, width)
    departures = aslinearoperator(sparse.csr_array((values - item_means[items], (users, items)), shape))
    left = aslinearoperator(np.column_stack([np.ones(height), -user_means]))
    right = aslinearoperator(np.vstack([item_means, np.ones(width)]))
    user_factors, item_factors = _truncated(departures + left @ right, rng)
    return np.asarray(
        user_means[asked_users] + (user_factors[asked_users] * item_factors[asked_items]).sum(1)
    )


def _means(owners: NDArray[np.int64], values: Stars, size: int) -> Stars:
    counts = np.bincount(owners, minlength=size)
    return np.asarray(np.where(counts, np.bincount(owners, values, size) / counts.clip(1), values.mean()))


def _truncated(matrix: LinearOperator, rng: np.random.Generator) -> tuple[Stars, Stars]:
    """A randomised SVD. Unlike ARPACK's, it takes any shape and any rank."""
    basis = rng.normal(size=(matrix.shape[1], 2 * RANK))
    for _ in range(POWER_ROUNDS):
        basis = np.linalg.qr(matrix.T @ np.linalg.qr(matrix @ basis).Q).Q
    left, strengths, right = np.linalg.svd(matrix @ basis, full_matrices=False)
    return (left * strengths)[:, :RANK], (basis @ right.T)[:, :RANK]
