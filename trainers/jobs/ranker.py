"""Fits the tree ranker on the examples that the learner has logged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reviewcore.formats.analysed import Analysed
from reviewcore.registry import Registry
from trainers.jobs.versions import HEAD_PREFIX, offer
from trainers.ranking.examples import KEPT, SHORTLIST, Examples
from trainers.ranking.forest import DEPTH, SPLITS, Forest
from trainers.ranking.trees import LEAD
from trainers.ratings.tower_slots import RANKER

FIRST_FIT = 1000  # examples
_TREES = 150
# Small, heavily regularised trees, since an example has one bit of truth in 32 rows.
_PARAMETERS = {
    "objective": "lambdarank",
    "max_depth": DEPTH,
    "num_leaves": SPLITS + 1,
    "learning_rate": 0.1,
    "min_sum_hessian_in_leaf": 5,
    "lambda_l2": 10,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "use_missing": False,
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbose": -1,
}


def next_fit(logged: int) -> int:
    """When the examples have grown by half, or half of those that are kept are new."""
    return max(FIRST_FIT, logged + min(logged // 2, KEPT // 2))


def fit(examples: Examples) -> Forest:
    import lightgbm

    rows = examples.features.reshape(-1, examples.features.shape[-1])
    labels = (examples.chosen[:, None] == np.arange(SHORTLIST)).ravel()
    data = lightgbm.Dataset(
        rows, labels, group=[SHORTLIST] * len(examples.chosen), init_score=rows[:, LEAD].copy()
    )
    trees = lightgbm.train(_PARAMETERS, data, _TREES).dump_model()["tree_info"]
    forest = Forest.blank(len(trees))
    for number, tree in enumerate(trees):
        _flatten(tree["tree_structure"], forest, number, 0)
    return forest


def publish(registry: Registry, forest: Forest, names: Sequence[str], logged: int, through: int) -> Analysed:
    """Gives the message that puts the new version in shadow."""
    tensors = {HEAD_PREFIX + name: tensor for name, tensor in forest.tensors(names).items()}
    return offer(
        registry, RANKER, registry.publish(RANKER, tensors, {"data": {"through": through, "logged": logged}})
    )


def _flatten(branch: dict[str, Any], forest: Forest, tree: int, node: int) -> None:
    """A leaf above the last level is repeated in all the leaves below it."""
    if node >= SPLITS:
        forest.leaves[tree, node - SPLITS] = branch["leaf_value"]
        return
    forest.columns[tree, node] = branch.get("split_feature", 0)
    forest.thresholds[tree, node] = branch.get("threshold", 0.0)
    _flatten(branch.get("left_child", branch), forest, tree, 2 * node + 1)
    _flatten(branch.get("right_child", branch), forest, tree, 2 * node + 2)
