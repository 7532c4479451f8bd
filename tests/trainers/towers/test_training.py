import numpy as np
import polars as pl
import pytest
import torch

from features.text.model import TextModel
from reviewcore.errors import BadInput
from reviewcore.settings.text import TextSettings
from reviewcore.settings.towers import TowerSettings
from trainers.evaluation.neural import ABLATIONS
from trainers.towers import heads
from trainers.towers.examples import Batches
from trainers.towers.training import Budget, prepare, train
from trainers.towers.validation import trust_in

SETTINGS = TowerSettings()


def answers(tower, pairs, known, text):
    encodings = [tower.encode(side, pairs[side].to_list(), known, text) for side in ("user", "item")]
    return heads.predict(tower.kind, tower.head, *encodings)


def test_a_signal_that_is_only_in_the_text_is_found(tower, reviews, text):
    later = reviews.tail(-1000)
    stars = later["rating"].to_numpy()
    assert np.mean((answers(tower, later, reviews.head(1000), text) - stars) ** 2) < 0.7 * stars.var()
    assert tower.metrics["validation_mse"] < 0.7 * tower.metrics["bias_mse"]


@pytest.mark.parametrize(
    ("kind", "change"), [(kind, change) for kind in ABLATIONS for change in [{}, *ABLATIONS[kind].values()]]
)
def test_every_parameter_gets_a_gradient(kind, change, reviews, text):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    tower, examples = prepare(kind, reviews.head(300), text, TowerSettings(**{kind: change}), False, rng)
    network = tower.network
    network.break_symmetry()
    batch = Batches(examples, network, rng).of(np.arange(64), read_again=300)
    loss = (batch.predicted(network) - batch.stars).square().mean()
    if network.pretrains:
        loss += network.pretraining_loss(batch.table, batch.views, batch.stars)
    loss.backward()
    idle = {name for name, value in network.named_parameters() if value.grad is None or not value.grad.any()}
    left_out = {"alpha": "attention fusion surprise positions", "positions": "positions", "sides": "scales"}
    assert idle == {name for setting in change for name in left_out.get(setting, "").split()}


def test_a_budget_of_steps_repeats_exactly(kind, reviews, text):
    first, again, other = (
        train(kind, reviews.head(1000), text, SETTINGS, budget=Budget(75), causal=False, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first.details == again.details != other.details
    assert first.metrics["steps"] == 75
    assert first.metrics["best_step"] > 0  # or only untrained weights would be compared
    assert all(np.array_equal(tensor, again.tensors[name]) for name, tensor in first.tensors.items())


def test_a_warm_start_keeps_what_was_learned_though_the_vocabulary_grows(kind, tower, reviews, text):
    grown = reviews.with_columns(pl.col("words") + " Zebra.")
    warm = train(kind, grown, text, SETTINGS, previous=tower, budget=Budget(0), causal=True)
    assert "zebra" in warm.vocabulary
    assert warm.metrics["validation_mse"] < 0.7 * warm.metrics["bias_mse"]


def test_a_changed_design_starts_cold(trained, reviews, text):
    changed = TowerSettings(ranm={"neighbours": 3})
    tower = train("ranm", reviews, text, changed, previous=trained("ranm"), budget=Budget(1), causal=True)
    assert not tower.metrics["warm_start"]


def test_with_no_time_the_bias_terms_serve(kind, reviews, text):
    moody = reviews.with_columns(rating=pl.col("user").str.slice(1).cast(pl.Float64) % 5 + 1)
    tower = train(kind, moody, text, SETTINGS, budget=Budget(1000, 0.0), causal=True)
    assert tower.metrics["steps"] == 0
    assert np.mean((answers(tower, moody, moody, text) - moody["rating"].to_numpy()) ** 2) < 0.2


def test_the_bias_terms_hear_a_temper_in_words_that_have_no_sentiment(kind, text):
    """Each user has one earlier review, without stars."""
    rng, rows = np.random.default_rng(0), []
    for user in range(600):
        rows.append((f"u{user}", "first", None, f"I use it for {['studio', 'garage'][user % 2]} work."))
        rows.append((f"u{user}", "second", float(2 + 2 * (user % 2) + rng.integers(-1, 2)), ""))
    frame = pl.DataFrame(rows, ["user", "item", "rating", "words"], orient="row")
    tower = train(kind, frame.head(1000), text, SETTINGS, budget=Budget(0), causal=True)
    later = frame.tail(200).drop_nulls("rating")
    stars = answers(tower, later, frame.filter(item="first"), text)
    assert np.mean((stars - later["rating"].to_numpy()) ** 2) < 0.75 * later["rating"].var()


def test_a_lucky_check_earns_little_trust_and_a_real_signal_much():
    rng = np.random.default_rng(0)
    missed = rng.normal(size=(200, 180))
    best_of_ten = [max(trust_in(rng.normal(0, 0.3, 180), each) for _ in range(10)) for each in missed]
    assert np.mean(best_of_ten) < 0.06
    signal = rng.normal(size=180)
    assert trust_in(signal, signal + missed[0]) > 0.8


def test_only_the_latest_reviews_are_trained_on(reviews, text):
    tower = train("ranm", reviews, text, TowerSettings(most_reviews=200), budget=Budget(0), causal=True)
    assert (tower.metrics["training_pairs"], tower.metrics["validation_pairs"]) == (180, 20)


@pytest.mark.parametrize(
    "change",
    [
        pl.lit("").alias("words"),
        pl.lit(None, pl.String).alias("words"),
        pl.lit(5.0).alias("rating"),
        pl.when(pl.col("time") % 2 == 0).then("rating").alias("rating"),
        pl.col("time").cast(pl.String).alias("user"),
        pl.lit("the only one").alias("item"),
    ],
    ids=str,
)
def test_thin_data_gives_sound_answers(kind, reviews, change):
    thin, text = reviews.head(60).with_columns(change), TextModel.initial(TextSettings())
    stars = answers(train(kind, thin, text, SETTINGS, budget=Budget(5), causal=True), thin, thin, text)
    assert ((stars >= 1) & (stars <= 5)).all()


def test_too_few_stars_are_refused(reviews, text):
    with pytest.raises(BadInput, match="needs 10"):
        train("ranm", reviews.head(9), text, SETTINGS, budget=Budget(1), causal=True)
