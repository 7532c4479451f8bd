"""The models that read no text."""

import numpy as np

from reviewcore.errors import BadInput
from trainers.evaluation.splits import Split, Stars

ROUNDS = 60
FACTORS = 20  # the best for MF, SVD++ and NMF in ADLRP's comparison
MOST_COMPARED = 10_000  # Surprise's KNN holds several dense square matrices


def mean(split: Split) -> Stars:
    return np.full(len(split.test), split.rated["rating"].to_numpy().mean())


def bias(split: Split) -> Stars:
    """Mean + user's bias + item's bias. Each side's shrinkage is estimated from the data, by EM."""
    stars = split.rated["rating"].to_numpy()
    sides = [split.numbered("user"), split.numbered("item")]
    biases, shrinkage = [np.zeros(size) for _, _, size in sides], [10.0, 10.0]
    counts = [np.bincount(owners, minlength=size) for owners, _, size in sides]
    residual = stars - stars.mean()
    for _ in range(ROUNDS):
        for side, (owners, _, size) in enumerate(sides):
            residual += biases[side][owners]
            biases[side] = np.bincount(owners, residual, size) / (counts[side] + shrinkage[side])
            residual -= biases[side][owners]
        doubts = [1 / (count + strength) for count, strength in zip(counts, shrinkage, strict=True)]
        fitted = sum(count @ doubt for count, doubt in zip(counts, doubts, strict=True))
        noise = residual @ residual / max(len(stars) - fitted, 1) + 1e-9
        for side in range(2):
            # Someone with one review cannot tell their own bias from noise.
            if (telling := counts[side] > 1).any():
                shrinkage[side] = noise / np.mean((biases[side] ** 2 + noise * doubts[side])[telling])
    return np.asarray(stars.mean() + biases[0][sides[0][1]] + biases[1][sides[1][1]])


def from_surprise(split: Split, algorithm: str) -> Stars:
    import surprise

    if algorithm.startswith("KNN"):
        users, items = split.rated["user"].n_unique(), split.rated["item"].n_unique()
        if min(users, items) > MOST_COMPARED:
            raise BadInput(f"KNN needs at most {MOST_COMPARED:,} users or items: leave it out of --model")
        options = {"sim_options": {"user_based": users <= MOST_COMPARED}, "verbose": False}
    else:
        options = {"n_factors": FACTORS, "random_state": split.seed}
    table = split.rated.select("user", "item", "rating").to_pandas()
    known = surprise.Dataset.load_from_df(table, surprise.Reader(rating_scale=(1, 5))).build_full_trainset()
    model = getattr(surprise, algorithm)(**options).fit(known)
    return np.array([model.predict(review.user, review.item).est for review in split.test], np.float64)
