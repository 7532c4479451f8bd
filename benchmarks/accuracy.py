"""Replays files and scores them beside the peers: python -m benchmarks.accuracy [FILE...]."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.inputs import HOTELS, INSTRUMENTS, MAGAZINE, present
from benchmarks.peers.__main__ import beside_peers
from reviewcore.settings import Settings
from streams.files import read
from streams.replay.backtest import backtest
from streams.replay.report import WARM_UP
from trainers.ratings.blend import Blend


def replay(file: Path, out: str, *options: str) -> dict:
    command = [sys.executable, "-m", "reviewstream", "replay", str(file), "--out", out, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return json.loads(Path(out, "report.json").read_text())


def compare(file: Path, towers: bool) -> None:
    with tempfile.TemporaryDirectory() as out:
        report = replay(file, out, "--top=10", "--no-towers")
        scores = beside_peers(Path(out, "predictions.csv"))
        for measure, ratio, best in (
            ("rmse", "rmse", min),
            ("mae", "mae", min),
            ("ndcg_at_10_of_liked", "ndcg", max),
        ):
            if peers := scores.get(measure):
                ours, name = peers.pop("ours"), best(peers, key=peers.get)
                beside = f"{name} {peers[name]:.4f}   ratio {scores[f'{ratio}_ratio']:.4f}"
                print(f"  {ratio:<5} {ours:.4f}   {beside}")
        for group in ("all", "without_copies"):
            models = report["errors"][group]["models"]
            shown = ("served", "river_default", "running_mean", "constant_median")
            print(f"  {group}:", *(f"{m} {models[m]['rmse']:.3f}/{models[m]['mae']:.3f}" for m in shown))
        print("  log loss", report["log_loss"], "calibration gap", report["calibration"]["mean_gap"])
        print("  lists", report["ranking"]["lists"])
        if towers:
            with_towers = replay(file, out)
            models = with_towers["errors"]["all"]["models"]
            ratio = models["served"]["rmse"] / report["errors"]["all"]["models"]["served"]["rmse"]
            print(f"  RMSE with towers over without {ratio:.4f}", with_towers["towers"])


def errors_without(file: Path, groups: list[str]) -> np.ndarray:
    """RMSE and log loss."""
    rows = []
    with backtest(Settings()) as test:
        test.learner.pipeline.only(Blend).leave_out(groups)
        for _, facts, steps, _ in test.run(read(file)):
            scored = np.flatnonzero(steps["scored"])
            ratings = facts["rating"][scored]
            chances = steps["probabilities"][scored, ratings.round().astype(int) - 1]
            rows.append(np.c_[(steps["means"][scored, 0] - ratings) ** 2, -np.log(chances)])
    losses = np.concatenate(rows)
    squared, log_loss = losses[int(len(losses) * WARM_UP) :].mean(axis=0)
    return np.array([squared**0.5, log_loss])


def ablate(file: Path) -> None:
    whole = errors_without(file, [])
    for group in ("user", "visit", "item", "river_mf", "text", "mood"):
        rmse, log_loss = 100 * (errors_without(file, [group]) / whole - 1)
        print(f"  without {group:<9} RMSE {rmse:+.2f}%   log loss {log_loss:+.2f}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=[INSTRUMENTS, MAGAZINE, HOTELS])
    parser.add_argument("--towers", action="store_true", help="also replay with the towers")
    parser.add_argument(
        "--ablate", action="store_true", help="also leave out each group of the blend's inputs"
    )
    options = parser.parse_args()
    for file in options.files:
        print(file.name, flush=True)
        if present(file):
            compare(file, options.towers)
        if options.ablate and present(file):
            ablate(file)


if __name__ == "__main__":
    main()
