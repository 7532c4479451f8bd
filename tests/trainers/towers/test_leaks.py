"""No pair's inputs hold its own review or, in the live service, a later one."""

import numpy as np
import polars as pl
import pytest
import torch

from reviewcore.settings.towers import TowerSettings
from trainers.towers.examples import Batches, Examples
from trainers.towers.ratings import Ratings
from trainers.towers.training import prepare

ROW = pl.int_range(pl.len())


def encodings(tower, reviews, text, row, causal):
    passages = tower.passages(reviews["words"], text)
    lookup = tower.lookup(Ratings(reviews, tower.norms, len(reviews), causal))
    batches = Batches(
        Examples(lookup, passages, len(reviews), causal), tower.network, np.random.default_rng(0)
    )
    with torch.no_grad():
        return batches.of(np.array([row])).encodings(tower.network).numpy()


def spoiled(reviews, where):
    return reviews.with_columns(
        rating=pl.when(where).then(pl.col("rating") % 5 + 1).otherwise("rating"),
        words=pl.when(where).then(pl.lit("Awful box. The manual is a harsh disaster.")).otherwise("words"),
    )


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("row", [300, 700, 1100])
def test_what_a_pair_must_not_see_changes_nothing(tower, reviews, text, row, causal):
    plain = encodings(tower, reviews, text, row, causal)
    hidden = row <= ROW if causal else row == ROW
    np.testing.assert_allclose(
        encodings(tower, spoiled(reviews, hidden), text, row, causal), plain, atol=1e-5
    )
    assert np.abs(encodings(tower, spoiled(reviews, ~hidden), text, row, causal) - plain).max() > 0.01


def test_who_reviews_later_changes_nothing(tower, reviews, text):
    cut_off = encodings(tower, reviews.head(701), text, 700, causal=True)
    np.testing.assert_allclose(encodings(tower, reviews, text, 700, causal=True), cut_off, atol=1e-5)


def test_copies_of_a_review_count_as_its_own(reviews, text):
    copies = reviews.with_columns(item=pl.col("item") + " in red")
    both = pl.concat([reviews, copies])
    _, examples = prepare("ranm", both, text, TowerSettings(), False, np.random.default_rng(0))
    assert len(examples.lookup.ratings.stars) == len(reviews)


def test_training_pairs_never_see_the_validation_reviews(reviews, text):
    _, examples = prepare("ranm", reviews, text, TowerSettings(), False, np.random.default_rng(0))
    for seen in examples.inputs_of(np.arange(len(reviews))):
        assert max(seen.document.max(), seen.pool_documents.max()) == examples.known - 1
