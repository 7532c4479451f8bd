import numpy as np
import polars as pl
import pytest

from reviewcore.contract.events import Review
from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from tests.support.tastes import tastes
from trainers.evaluation import hybrid_svd, models, stacking
from trainers.evaluation.comparison import compare
from trainers.evaluation.context import context
from trainers.evaluation.splits import Split

SETTINGS = Settings()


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


@pytest.mark.parametrize("name", ["bias", "context", "hybrid-svd", "online", *models.SURPRISE])
def test_models_beat_the_mean_where_there_are_biases(name):
    if name in models.SURPRISE:
        pytest.importorskip("surprise")
    results = compare(biased(), models.chosen([name]), SETTINGS, share=0.8, seeds=2, steps=1)
    assert results[name].mse < 0.85 * results["mean"].mse
    assert results["mean"].p_value < 0.001 and results["bias"].p_value is None


@pytest.mark.parametrize(("name", "within"), [("bias", None), ("hybrid-svd", None), ("context", 0.01)])
@pytest.mark.parametrize("item", ["one item", None])
def test_all_the_same_stars_and_no_text(name, within, item):
    reviews = [Review(f"u{n}", item or f"i{n}", 5.0, time=1.0) for n in range(40)]
    stars = models.MODELS[name].predict(Split.of(reviews, 0.8, SETTINGS, 0, 1)[0])
    assert stars == pytest.approx(5, abs=within)  # an ordinal model only nears its ends


def test_the_blend_gains_from_the_towers():
    pytest.importorskip("torch")
    split, stars = Split.of(tastes(users=200, items=80), 0.8, SETTINGS, 0, 50)
    assert np.mean((stacking.blend(split) - stars) ** 2) < 0.8 * stars.var()


def test_without_torch_the_blend_runs_and_a_tower_names_the_extra(monkeypatch):
    for module in (models, stacking):
        monkeypatch.setattr(module, "find_spec", lambda name: None)
    split, stars = Split.of(biased(), 0.8, SETTINGS, 0, 1)
    assert np.mean((models.chosen(["blend"])["blend"].predict(split) - stars) ** 2) < 0.6 * stars.var()
    for name, extra in [("ranm", "towers"), ("svd++", "baselines")]:
        with pytest.raises(BadInput, match=rf"pip install '\.\[{extra}\]'"):
            models.chosen([name])


def test_the_mixture_finds_the_weights():
    opinions = np.random.default_rng(0).normal(size=(5000, 3))
    stars, usual = opinions @ [0.7, 0.3, 0], np.array([0.1, 0.1, 0.8])
    assert stacking.mixture(opinions, stars, usual) == pytest.approx([0.7, 0.3, 0], abs=0.01)
    assert stacking.mixture(opinions[:0], stars[:0], usual) == pytest.approx(usual)


def test_context_reads_a_mood_from_the_day():
    rng, reviews = np.random.default_rng(0), []
    for user in range(300):
        for day, mood in zip((0, 400), rng.permutation([-1, 1]), strict=True):
            for item in range(4):
                stars = float(3 + mood + rng.integers(-1, 2))
                reviews.append(Review(f"u{user}", f"i{day}-{item}", stars, time=86400.0 * day))
    split, stars = Split.of(reviews, 0.8, SETTINGS, 0, 1)
    assert np.mean((context(split) - stars) ** 2) < 0.75 * stars.var()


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
