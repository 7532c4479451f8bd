"""Regression trees of one depth, as flat arrays that compiled code walks without branching."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reviewcore.registry import Tensors
from reviewcore.system.compiled import brief

DEPTH = 4
SPLITS = (1 << DEPTH) - 1  # in a tree. Node n has the children 2n + 1 and 2n + 2
Table = NDArray[np.float32]


class Forest(NamedTuple):
    """Each array has a row for each tree."""

    columns: NDArray[np.int32]
    thresholds: Table  # a row goes right if its value is above
    leaves: Table

    @classmethod
    def blank(cls, trees: int) -> Self:
        splits, leaves = (trees, SPLITS), (trees, SPLITS + 1)
        return cls(np.zeros(splits, np.int32), np.zeros(splits, np.float32), np.zeros(leaves, np.float32))

    def tensors(self, names: Sequence[str]) -> Tensors:
        """With its columns' names, so that it still finds them when a feature has been added."""
        return {**self._asdict(), "names": np.frombuffer("\n".join(names).encode(), np.uint8)}

    @classmethod
    def of(cls, tensors: Tensors, names: Sequence[str]) -> Self | None:
        """None if it reads a column that is not among these."""
        stored = tensors["names"].tobytes().decode().split("\n")
        if not set(stored) <= set(names):
            return None
        columns = np.array([names.index(name) for name in stored], np.int32)[tensors["columns"]]
        return cls(columns, np.array(tensors["thresholds"]), np.array(tensors["leaves"]))


@brief
def predict(forest: Forest, rows: Table) -> Table:
    sums = np.zeros(len(rows), np.float32)
    for tree in range(len(forest.leaves)):
        for row in range(len(rows)):
            node = 0
            for _ in range(DEPTH):
                node = 2 * node + 1 + (rows[row, forest.columns[tree, node]] > forest.thresholds[tree, node])
            sums[row] += forest.leaves[tree, node - SPLITS]
    return sums
