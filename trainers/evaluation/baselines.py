"""The models that read no text."""

import numpy as np
from numpy.typing import NDArray

from reviewcore.errors import BadInput
from trainers.evaluation.splits import Split, Stars

ROUNDS = 60  # of EM
FIRST_SHRINKAGE = 10.0
LEAST_NOISE = 1e-9  # where all stars are the same
FACTORS = 20  # the best for MF, SVD++ and NMF in ADLRP's comparison
MOST_COMPARED = 10_000  # Surprise's KNN holds several dense square matrices


def mean(split: Split) -> Stars:
    return np.full(len(split.test), split.rated["rating"].to_numpy().mean())


def bias(split: Split) -> Stars:
    """stars = mean + b_user + b_item, the baseline predictor of Koren 2008.

    A bias is the sum of its owner's residuals over (count + shrinkage). Each side's shrinkage is the variance
    of the noise over that of its biases, and is estimated by EM.

    >>> from reviewcore.contract.events import Review
    >>> from reviewcore.settings import Settings
    >>> train = [Review(f"u{n}", item, stars) for n in range(9) for item, stars in (("a", 5), ("b", 2))]
    >>> bias(Split(train, [Review("new", "a"), Review("new", "new")], Settings(), seed=0, steps=0)).round(1)
    array([5. , 3.5])
    """
    stars = split.rated["rating"].to_numpy()
    sides = [_Biases(*split.numbered(side)) for side in ("user", "item")]
    residuals = stars - stars.mean()
    for _ in range(ROUNDS):
        for side in sides:
            side.refit(residuals)
        degrees_of_freedom = sum(side.counts @ side.variances for side in sides)
        noise = residuals @ residuals / max(len(stars) - degrees_of_freedom, 1) + LEAST_NOISE
        for side in sides:
            side.refit_shrinkage(noise)
    return np.asarray(stars.mean() + sum(side.biases[side.asked] for side in sides))


class _Biases:
    """Of the users, or of the items."""

    def __init__(self, owners: NDArray[np.int64], asked: NDArray[np.int64], size: int) -> None:
        self.owners, self.asked, self.counts = owners, asked, np.bincount(owners, minlength=size)
        self.biases: Stars = np.zeros(size)
        self.shrinkage = FIRST_SHRINKAGE

    @property
    def variances(self) -> Stars:
        """Of each bias, in units of the noise's."""
        return 1 / (self.counts + self.shrinkage)

    def refit(self, residuals: Stars) -> None:
        """Also brings `residuals` up to date."""
        residuals += self.biases[self.owners]
        self.biases = np.bincount(self.owners, residuals, len(self.counts)) * self.variances
        residuals -= self.biases[self.owners]

    def refit_shrinkage(self, noise: float) -> None:
        # One review cannot tell its owner's bias from noise.
        if (several := self.counts > 1).any():
            self.shrinkage = float(noise / np.mean((self.biases**2 + noise * self.variances)[several]))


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
