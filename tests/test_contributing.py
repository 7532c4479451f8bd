"""Follows the contributors' page in a copy of the source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.test_examples import PACKAGES

ROOT = Path(__file__).parents[1]
USE = """
from trainers.online.example import after_learning
from trainers.ranking.linear import LinearRanker

with after_learning(("u1", "amp", 5), ("u2", "drum", 4), ("u2", "bell", 4), ("u3", "amp", 5)) as shop:
    print(*sorted(f"{listed.item}:{listed.source}" for listed in shop.recommend("u4", 5).items))
    weights = shop._pipeline.only(LinearRanker).weights
    print(weights.values[list(weights.names).index("praise.is_praised")] > 0)
"""


def test_a_retriever_and_a_feature_are_one_file_and_one_line(tmp_path):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.DOTALL)
    (tmp_path / "trainers/retrievers/praised.py").write_text(example)
    listing = tmp_path / "trainers/pipeline/components.py"
    listing.write_text(
        "from trainers.retrievers.praised import LatelyPraised, PraiseFeature\n"
        + listing.read_text().replace("    Trending,\n", "    LatelyPraised, PraiseFeature, Trending,\n")
    )
    quick = {"NUMBA_OPT": "0", "PYTHONWARNINGS": "ignore", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run(
        [sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | quick, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["amp:praised bell:trending drum:trending", "True"], done.stderr
