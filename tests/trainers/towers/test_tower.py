import numpy as np
import polars as pl
import pytest

from reviewcore.errors import NewerFormat
from reviewcore.registry import DamagedModel, Registry
from trainers.towers.history import Visibility
from trainers.towers.ratings import GlobalStars, Ratings
from trainers.towers.tower import Tower


def test_a_stored_tower_encodes_the_same(tower, reviews, text, tmp_path):
    registry = Registry(tmp_path)
    manifest, tensors = registry.load(tower.kind, registry.publish(tower.kind, tower.tensors, tower.details))
    restored = Tower.restore(tower.kind, tensors, manifest.details)
    assert np.array_equal(*(each.encode("item", ["i1", "i2"], reviews, text) for each in (tower, restored)))
    assert all(np.array_equal(weight, restored.head[name]) for name, weight in tower.head.items())


def test_a_newer_or_broken_tower_is_refused(tower):
    with pytest.raises(NewerFormat):
        Tower.restore(tower.kind, tower.tensors, tower.details | {"format": 2})
    with pytest.raises(DamagedModel):
        Tower.restore(tower.kind, tower.tensors, tower.details | {"vocabulary": ["one"]})


def test_a_user_that_training_never_saw_is_encoded_like_any_other(tower, reviews, text):
    renamed = reviews.with_columns(pl.col("user").replace("u7", "newcomer"))
    newcomer, gone = tower.encode("user", ["newcomer", "u7"], renamed, text)
    own = slice(0, min(len(newcomer), 19))  # what follows is about the user's items
    np.testing.assert_allclose(newcomer[own], tower.encode("user", ["u7"], reviews, text)[0, own], atol=2e-3)
    assert newcomer.any() and not gone.any()


def test_nothing_to_encode(tower, reviews, text):
    assert tower.encode("user", [], reviews, text).shape == (0, tower.network.width)
    assert not tower.encode("user", ["u1"], reviews.clear(), text).any()
    assert not tower.encode("user", ["nobody"], reviews, text).any()


def test_the_archives_statistics_reach_past_the_window(reviews):
    archived = reviews.with_columns(
        column
        for side in ("user", "item")
        for before in [pl.int_range(pl.len()).over(side)]
        for column in (
            before.alias(f"{side}_reviews"),
            ((pl.col("rating").cum_sum().over(side) - pl.col("rating")) / before).alias(
                f"{side}_mean_rating"
            ),
        )
    )

    def biases(frame):
        ratings, rows = (
            Ratings(frame, GlobalStars(3.0, 0.1, 0.4), len(frame), True),
            np.arange(len(frame))[-100:],
        )
        owners = ratings.histories["item"].owners[rows]
        visibilities = Visibility(rows, rows), Visibility(np.full(100, len(frame)), np.full(100, -1))
        return [ratings.plain_bias("item", owners, visible) for visible in visibilities]

    np.testing.assert_allclose(biases(archived.tail(100)), biases(reviews), atol=1e-9)
