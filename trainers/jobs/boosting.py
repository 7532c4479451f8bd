"""LightGBM in a process of its own, where it takes neither the GIL nor memory from its caller."""

import os
import sys
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

_NICENESS = 5


class Task(Struct):
    parameters: dict[str, Any]
    trees: int
    shape: tuple[int, int, int]  # examples, candidates and columns
    features: bytes  # <f4
    chosen: list[int]  # the candidate of each example
    offset_column: int  # what the trees add to


def boost(task: Task) -> Any:
    """Gives LightGBM's booster."""
    import lightgbm

    examples, candidates, columns = task.shape
    rows = np.frombuffer(task.features, np.float32).reshape(-1, columns)
    labels = (np.array(task.chosen)[:, None] == np.arange(candidates)).ravel()
    offsets = rows[:, task.offset_column].copy()
    data = lightgbm.Dataset(rows, labels, group=[candidates] * examples, init_score=offsets)
    return lightgbm.train(task.parameters, data, task.trees)


if __name__ == "__main__":
    os.nice(_NICENESS)
    # LightGBM would load these for interfaces that go unused here, which takes longer than a small fit.
    modules: dict[str, Any] = sys.modules
    modules.update(sklearn=None, pandas=None, pyarrow=None)
    booster = boost(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Task))
    sys.stdout.buffer.write(msgspec.json.encode(booster.dump_model()["tree_info"]))
