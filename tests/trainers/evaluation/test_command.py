import json

import msgspec
import pytest
from click.testing import CliRunner

from reviewcore.errors import BadInput
from reviewstream.cli import reviewstream
from tests.support.tastes import tastes


@pytest.fixture
def evaluate(tmp_path):
    path = tmp_path / "reviews.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(tastes(users=60, items=20)))

    def run(*arguments, file=path):
        result = CliRunner().invoke(reviewstream, ["evaluate", str(file), *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_json_has_the_first_models_figures_on_top_and_repeats(evaluate):
    printed = evaluate("--model", "hybrid-svd,mean", "--seeds", "3", "--json")
    report = json.loads(printed)
    assert list(report["models"]) == ["hybrid-svd", "mean", "bias"]
    assert (
        report["mse"]
        == report["models"]["hybrid-svd"]["mse"]
        == pytest.approx(sum(report["mse_by_seed"]) / 3)
    )
    assert report["mae"] < report["rmse"] and report["spread"]["mse"] > 0 and 0 < report["p_value"] < 1
    assert evaluate("--model", "hybrid-svd,mean", "--seeds", "3", "--json") == printed


def test_the_sweep_and_the_filter(evaluate):
    report = json.loads(evaluate("--model", "bias", "--seeds", "1", "--sweep", "--json"))
    assert len({step["models"]["bias"]["mse"] for step in report["sweep"]}) == 9
    with pytest.raises(BadInput, match="too few reviews"):
        evaluate("--model", "bias", "--least-user-reviews", "6")


@pytest.mark.parametrize("kind", ["adlrp", "ranm"])
def test_every_ablation_runs(evaluate, kind):
    pytest.importorskip("torch")
    assert evaluate("--model", kind, "--ablations", "--seeds", "1", "--steps", "5").count(f"\n{kind}:") == 6


def test_an_unknown_model_lists_the_known(evaluate):
    with pytest.raises(BadInput, match=r"no model 'svd'.*hybrid-svd"):
        evaluate("--model", "svd")


def test_the_hybrid_runs_on_the_arabic_reviews(evaluate, real_data):
    file = real_data("labelled/arabic_restaurants.csv.gz")
    report = json.loads(evaluate("--model", "hybrid-svd", "--seeds", "1", "--json", file=file))
    assert report["mse"] < report["models"]["mean"]["mse"]
