import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from reviewcore.contract.events import Review
from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from streams.replay.holdout import SERVED_MODELS
from tests.support.shop import START, Shop
from tests.support.tastes import tastes
from trainers.evaluation import hybrid_svd, models
from trainers.evaluation.comparison import compare
from trainers.evaluation.splits import Split

SETTINGS = Settings()
MODELS = SERVED_MODELS | models.MODELS


def biased():
    rng = np.random.default_rng(0)
    users, items = rng.normal(0, 0.6, 100), rng.normal(0, 0.6, 30)
    pairs = [(user, item) for user in range(100) for item in rng.choice(30, 10, replace=False)]
    stars = [
        float(np.clip(round(3 + users[user] + items[item] + rng.normal(0, 0.5)), 1, 5))
        for user, item in pairs
    ]
    return [
        Review(
            f"u{user}", f"i{item}", given, text=f"{'good' if given >= 3 else 'bad'} thing {item}", time=1.0
        )
        for (user, item), given in zip(pairs, stars, strict=True)
    ]


@pytest.mark.parametrize("name", ["bias", "hybrid-svd", "online", *models.SURPRISE])
def test_models_beat_the_mean_where_there_are_biases(name):
    if name in models.SURPRISE:
        pytest.importorskip("surprise")
    results = compare(biased(), models.chosen([name], MODELS), SETTINGS, share=0.8, seeds=2, steps=1)
    assert results[name].mse < 0.85 * results["mean"].mse
    assert results["mean"].p_value < 0.001 and results["bias"].p_value is None


@pytest.mark.parametrize("name", ["bias", "hybrid-svd"])
@pytest.mark.parametrize("item", ["one item", None])
def test_all_the_same_stars_and_no_text(name, item):
    reviews = [Review(f"u{n}", item or f"i{n}", 5.0, time=1.0) for n in range(40)]
    stars = models.MODELS[name].predict(Split.of(reviews, 0.8, SETTINGS, 0, 1)[0])
    assert stars == pytest.approx(5)


def test_the_blend_answers_as_a_service_that_learned_the_training_side(tmp_path):
    reviews = [replace(review, text="", time=START + n) for n, review in enumerate(biased())]
    split, _ = Split.of(reviews, 0.8, SETTINGS, 0, 1)
    shop = Shop(tmp_path)
    shop.send(split.train)
    served = [answer.expected for answer in shop.ask.predict([(r.user, r.item) for r in split.test])]
    assert MODELS["blend"].predict(split) == pytest.approx(served, abs=1e-3)


def test_the_blend_gains_from_the_towers():
    pytest.importorskip("torch")
    settings = Settings(learning={"first_training": 1000, "replay_steps": 60})
    split, stars = Split.of(tastes(users=200, items=80, each=12), 0.8, settings, 0, 1)
    blend, online = (np.mean((MODELS[name].predict(split) - stars) ** 2) for name in ("blend", "online"))
    assert blend < 0.9 * online


def test_a_model_that_is_not_installed_names_its_extra(monkeypatch):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    assert "blend" in models.chosen(["blend"], MODELS)
    for name, extra in [("ranm", "towers"), ("svd++", "baselines")]:
        with pytest.raises(BadInput, match=rf"pip install '\.\[{extra}\]'"):
            models.chosen([name], MODELS)


def test_the_sparse_svd_is_the_papers_dense_one():
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((40, 18)) < 0.5, rng.normal(size=(40, 18)), np.nan)
    known, asked = np.array(np.nonzero(~np.isnan(matrix))), np.array(np.nonzero(np.isnan(matrix)))
    rows = np.nanmean(matrix, 1, keepdims=True)
    left, strengths, right = np.linalg.svd(np.where(np.isnan(matrix), np.nanmean(matrix, 0), matrix) - rows)
    rank = hybrid_svd.RANK
    dense = rows + left[:, :rank] * strengths[:rank] @ right[:rank]
    assert hybrid_svd.complete(known, matrix[*known], asked, matrix.shape, rng) == pytest.approx(
        dense[*asked]
    )


def test_the_text_decides_the_sign_in_equation_3():
    reviews = pl.DataFrame({"rating": [5.0, 1.0] * 5 + [3.0, 3.0], "words": ["رائع", "سيء"] * 6})
    totals = hybrid_svd.combined_ratings(reviews["rating"].to_numpy(), hybrid_svd.polarities(reviews))
    assert totals[-4:].tolist() == [8, 2, 6, 0]
