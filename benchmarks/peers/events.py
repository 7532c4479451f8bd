"""The rows that a replay wrote, and the measures that are taken on them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

WARM_UP = 0.2  # the share of the rows that is learned from but not scored
TOP = 10
LIKED = 4.0
DAY = 86_400


class Events:
    """predictions.csv or lists.csv. Users and items are numbered in the order of their first rows."""

    def __init__(self, path: Path) -> None:
        self.rows = rows = pl.read_csv(path, infer_schema=False)
        self.users, self.items = _numbered(rows["user"]), _numbered(rows["item"])
        self.item_count = int(self.items.max()) + 1
        self.days = self.numbers("time") / DAY
        self.warm_up = int(len(rows) * WARM_UP)
        self.has_lists = "top" in rows.columns
        self.has_repeats = "kind" in rows.columns  # views, carts and purchases may come again

    def __len__(self) -> int:
        return len(self.rows)

    def numbers(self, column: str) -> NDArray[np.float64]:
        return self.rows[column].cast(pl.Float64).to_numpy()

    def rmse(self, predicted: ArrayLike) -> float:
        return float(np.sqrt(np.mean((predicted - self.numbers("rating"))[self.warm_up :] ** 2)))

    def mae(self, predicted: ArrayLike) -> float:
        return float(np.mean(np.abs(predicted - self.numbers("rating"))[self.warm_up :]))

    def targets(self, start: int) -> NDArray[np.int64]:
        """The rows that a list should foresee: liked reviews, or interactions that move to another item."""
        if self.has_repeats:
            wanted = self.rows.select(pl.col("item").ne_missing(pl.col("item").shift().over("user")))["item"]
        else:
            wanted = self.numbers("rating") >= LIKED
        return start + np.flatnonzero(wanted[start:])

    def our_gains(self, targets: NDArray[np.int64]) -> NDArray[np.float64]:
        lists = map(json.loads, self.rows["top"].gather(targets))
        items = self.rows["item"].gather(targets)
        return gains(
            [top.index(item) + 1 if item in top else np.inf for item, top in zip(items, lists, strict=True)]
        )


def gains(ranks: ArrayLike) -> NDArray[np.float64]:
    """1 / log2(rank + 1) within the top, where ranks count from 1. Their mean is NDCG."""
    ranks = np.asarray(ranks, float)
    return np.where(ranks <= TOP, 1 / np.log2(ranks + 1), 0)


def _numbered(ids: pl.Series) -> NDArray[np.int64]:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in ids])
