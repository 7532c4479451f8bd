import numpy as np
import polars as pl

from trainers.towers.history import NONE, Visibility
from trainers.towers.ratings import GlobalStars, Ratings
from trainers.towers.trifactor import Clusters, learn_bases


def test_new_users_are_folded_in_beside_those_with_the_same_items():
    rng = np.random.default_rng(0)
    rows = [
        (f"u{n}", f"{n % 4}-{item}", 5.0) for n in range(200) for item in rng.choice(10, 5, replace=False)
    ]
    ratings = Ratings(
        pl.DataFrame(rows, ["user", "item", "rating"], orient="row"),
        GlobalStars(5.0, 1.0, 0.0),
        len(rows),
        False,
    )
    clusters = Clusters(ratings, learn_bases(ratings, 500, rng))
    found = clusters.rows("user", np.arange(200), Visibility(np.full(200, len(rows)), np.full(200, NONE)))
    correlations, group = found[100:] @ found[:100].T, np.arange(100) % 4
    assert np.allclose(correlations, np.corrcoef(found)[100:, :100], atol=1e-3)
    assert correlations[group[:, None] == group].mean() > correlations[group[:, None] != group].mean() + 0.5
