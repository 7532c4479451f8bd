"""Runs models on the same random splits, and compares each with the bias model."""

from collections import defaultdict

import numpy as np
from msgspec import Struct
from scipy import stats
from tqdm import tqdm

from reviewcore.contract.events import Review
from reviewcore.settings import Settings
from trainers.evaluation.models import Model
from trainers.evaluation.splits import Split, Stars

ROUNDING_ERROR = 1e-12


class Figures(Struct):
    """Means over the splits."""

    mse: float
    rmse: float
    mae: float
    spread: dict[str, float]  # the standard deviation of each over the splits
    mse_by_seed: list[float]
    mse_over_bias: float | None
    p_value: float | None  # of a paired t-test against the bias model; None where there is nothing to test


def compare(
    reviews: list[Review],
    models: dict[str, Model],
    settings: Settings,
    *,
    share: float,
    seeds: int,
    steps: int,
) -> dict[str, Figures]:
    """`models` must include "bias"."""
    errors: dict[str, list[Stars]] = defaultdict(list)
    users: list[str] = []
    with tqdm(total=seeds * len(models), unit="fit", delay=1, disable=None, leave=False) as progress:
        for seed in range(seeds):
            split, stars = Split.of(reviews, share, settings, seed, steps)
            users += [review.user for review in split.test]
            for name, model in models.items():
                progress.set_description(f"{name}, split {seed + 1}", refresh=False)
                errors[name].append(model.predict(split).clip(1, 5) - stars)
                progress.update()
    return {name: _figures(errors[name], errors["bias"], users) for name in models}


def table(results: dict[str, Figures]) -> str:
    width = max(map(len, results)) + 1
    lines = [f"{'model':<{width}} {'MSE':>7} {'spread':>7} {'RMSE':>7} {'MAE':>7} {'÷ bias':>7} {'p':>8}"]
    for name, found in results.items():
        numbers = (found.mse, found.spread["mse"], found.rmse, found.mae, found.mse_over_bias)
        cells = " ".join(f"{'-' if number is None else f'{number:.4f}':>7}" for number in numbers)
        lines.append(f"{name:<{width}} {cells} {'-' if found.p_value is None else f'{found.p_value:.2g}':>8}")
    return "\n".join(lines)


def _figures(errors: list[Stars], bias_errors: list[Stars], users: list[str]) -> Figures:
    mse, bias_mse = (np.array([np.mean(split**2) for split in runs]) for runs in (errors, bias_errors))
    measures = {"mse": mse, "rmse": np.sqrt(mse), "mae": np.array([np.abs(split).mean() for split in errors])}
    # Splits overlap and a user's errors go together, so the test's independent units are users.
    gaps = np.concatenate(errors) ** 2 - np.concatenate(bias_errors) ** 2
    by_user = np.bincount(np.unique_inverse(np.array(users, object)).inverse_indices, gaps)
    return Figures(
        **{name: float(values.mean()) for name, values in measures.items()},
        spread={name: float(values.std(ddof=min(len(values) - 1, 1))) for name, values in measures.items()},
        mse_by_seed=mse.tolist(),
        mse_over_bias=float(mse.mean() / bias_mse.mean()) if bias_mse.any() else None,
        p_value=float(stats.ttest_1samp(by_user, 0).pvalue) if by_user.std() > ROUNDING_ERROR else None,
    )
