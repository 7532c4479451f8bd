"""The stored record of live errors, which the learner writes and the metrics and the dashboard read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.store import Store

# A review is live if its time is near the moment at which it was sent. Only live errors raise alarms.
Traffic = Literal["live", "backfill"]
TRAFFIC: tuple[Traffic, ...] = ("backfill", "live")
LIVE_SECONDS = 2 * 86_400

# "served" is the answer that users get: MAE of its median, RMSE of its mean. "online" is the same without
# towers. The last two are the dull baselines.
MODELS = ("served", "online", "river_mf", "adlrp", "ranm", "running_mean", "running_median")
BLOCK_REVIEWS = 250
KEPT_BLOCKS = 240
WINDOW_BLOCKS = {"short": 2, "long": 20}
# Errors are summed as integers, so that the sums do not depend on where batches end.
ERROR_SCALE = 1_000_000
DRIFT_SCALE = 60

BLOCK = np.dtype(
    [
        ("number", "<i8"),
        ("time", "<f8"),  # of its latest review
        ("alarms", "<i8"),  # rises in error that were detected within it
        ("count", "<i8", len(MODELS)),
        ("absolute", "<i8", len(MODELS)),
        ("squared", "<i8", len(MODELS)),
        ("errors", "u1", BLOCK_REVIEWS),  # times DRIFT_SCALE: the served median's and mean's, averaged
    ]
)


@dataclass(frozen=True)
class Errors:
    reviews: int
    mae: float
    rmse: float


def blocks_key(traffic: Traffic) -> bytes:
    return b"errors:" + traffic.encode()


def read_blocks(store: Store, traffic: Traffic) -> Records:
    """Oldest first. The last one may still be filling."""
    blocks = np.frombuffer(b"".join(store.read_key(blocks_key(traffic)).values()), BLOCK)
    return blocks[np.argsort(blocks["number"])]


def errors_of(blocks: Records) -> dict[str, Errors]:
    """By model, leaving out those that scored none of these reviews."""
    counts, absolutes, squares = (
        blocks[name].sum(axis=0).tolist() for name in ("count", "absolute", "squared")
    )
    return {
        model: Errors(count, absolute / ERROR_SCALE / count, (squared / ERROR_SCALE / count) ** 0.5)
        for model, count, absolute, squared in zip(MODELS, counts, absolutes, squares, strict=True)
        if count
    }


def window(blocks: Records, name: str) -> Records:
    """The window's full blocks, and the one that is filling."""
    filling = len(blocks) > 0 and blocks["count"][-1, 0] < BLOCK_REVIEWS
    return blocks[-(WINDOW_BLOCKS[name] + int(filling)) :]
