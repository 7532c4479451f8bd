"""Records each model's errors, and watches those on live traffic for a rise."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.monitoring.accuracy import (
    BLOCK,
    BLOCK_REVIEWS,
    DRIFT_SCALE,
    ERROR_SCALE,
    KEPT_BLOCKS,
    LIVE_SECONDS,
    TRAFFIC,
    Traffic,
    blocks_key,
    read_blocks,
)
from trainers.scoring.state import State

if TYPE_CHECKING:
    from river.drift import ADWIN

# River's default of 0.002 raises false alarms.
_DELTA = 5e-4
# ADWIN can be stored only by pickling. Instead it is made anew from the stored errors, this often and at
# each restart, and so is always the same function of them.
_RENEWAL_BLOCKS = 20


class Monitor:
    def __init__(self, state: State) -> None:
        self._state = state
        self._blocks: dict[Traffic, list[Records]] = {}
        for traffic in TRAFFIC:
            stored = read_blocks(state.store, traffic)[-2 * _RENEWAL_BLOCKS :]
            self._blocks[traffic] = [stored[n : n + 1].copy() for n in range(len(stored))] or [
                np.zeros(1, BLOCK)
            ]
        self._detector: ADWIN | None = None

    def record(self, facts: Records, steps: Records) -> None:
        scored = np.flatnonzero(steps["scored"])
        times, ratings = facts["time"][scored], facts["rating"][scored, None]
        live = facts["logged"][scored] - times <= LIVE_SECONDS
        absolute, distance = (
            np.abs(steps["medians"][scored] - ratings),
            np.abs(steps["means"][scored] - ratings),
        )
        self._state.head.backfilled += len(live) - int(live.sum())
        answered = np.isfinite(distance)
        sums = (np.where(answered, [absolute, distance**2], 0) * ERROR_SCALE).astype(np.int64)
        errors = ((absolute[:, 0] + distance[:, 0]) / 2 * DRIFT_SCALE).round().astype(np.uint8)
        for traffic, chosen in zip(TRAFFIC, (~live, live), strict=True):
            for block, part in self._filling(traffic, np.flatnonzero(chosen)):
                if traffic == "live":
                    alarms = self._watch(errors[part])
                    block["alarms"] += alarms
                    self._state.head.drift_alarms += alarms
                filled = block["count"][0, 0]
                block["errors"][0, filled : filled + len(part)] = errors[part]
                block["count"] += answered[part].sum(axis=0)
                block["absolute"] += sums[0, part].sum(axis=0)
                block["squared"] += sums[1, part].sum(axis=0)
                block["time"] = times[part[-1]]
                cell = blocks_key(traffic), b"%d" % (block["number"][0] % KEPT_BLOCKS)
                self._state.uncommitted[cell] = block.tobytes()

    def _filling(self, traffic: Traffic, reviews: Records) -> Iterator[tuple[Records, Records]]:
        """Each block that the reviews fall in, with its share of them."""
        blocks = self._blocks[traffic]
        while len(reviews):
            if blocks[-1]["count"][0, 0] == BLOCK_REVIEWS:
                blocks.append(np.zeros(1, BLOCK))
                blocks[-1]["number"] = number = blocks[-2]["number"][0] + 1
                del blocks[: -2 * _RENEWAL_BLOCKS]
                if traffic == "live" and number % _RENEWAL_BLOCKS == 0:
                    self._detector = None
            room = BLOCK_REVIEWS - blocks[-1]["count"][0, 0]
            yield blocks[-1], reviews[:room]
            reviews = reviews[room:]

    def _watch(self, errors: Records) -> int:
        if self._detector is None:
            self._detector, blocks = new_detector(), self._blocks["live"]
            for block in blocks[-(_RENEWAL_BLOCKS + 1 + blocks[-1]["number"][0] % _RENEWAL_BLOCKS) :]:
                _rises(self._detector, block["errors"][0, : block["count"][0, 0]])
        return _rises(self._detector, errors)


def new_detector() -> "ADWIN":
    from river.drift import ADWIN  # takes a second, which a backtest can do without

    return ADWIN(delta=_DELTA)


def _rises(detector: "ADWIN", errors: Records) -> int:
    """ADWIN also reports a fall in error, which is no cause for alarm."""
    rises = 0
    for error in (errors / DRIFT_SCALE).tolist():
        before = detector.estimation
        detector.update(error)
        rises += detector.drift_detected and detector.estimation > before
    return rises
