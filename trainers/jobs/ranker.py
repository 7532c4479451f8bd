"""Fits the tree ranker on the examples that the learner has logged."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

import msgspec

from reviewcore.errors import ReviewstreamError
from reviewcore.formats.analysed import Analysed
from reviewcore.registry import Registry
from reviewcore.system.processes import Child
from trainers.jobs import boosting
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


def task_of(examples: Examples) -> boosting.Task:
    count, _, columns = examples.features.shape
    shape, features = (count, SHORTLIST, columns), examples.features.tobytes()
    return boosting.Task(_PARAMETERS, _TREES, shape, features, examples.chosen.tolist(), LEAD)


class Fitter:
    _child: Child | None = None

    def fit(self, examples: Examples) -> Forest:
        with suppress(BrokenPipeError), Child(boosting.__name__) as self._child:
            with cast(IO[bytes], self._child.stdin) as task:
                task.write(msgspec.msgpack.encode(task_of(examples)))
            answer = cast(IO[bytes], self._child.stdout).read()
        if status := self._child.wait():
            raise ReviewstreamError(f"the fit of the tree ranker ended with status {status}")
        trees = msgspec.json.decode(answer)
        forest = Forest.blank(len(trees))
        for number, tree in enumerate(trees):
            _flatten(tree["tree_structure"], forest, number, 0)
        return forest

    def cancel(self) -> None:
        """Makes a fit in another thread fail at once."""
        if self._child:
            self._child.kill()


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
