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
from reviewcore.state.head import ALARMS_KEPT, Alarm
from reviewcore.state.state import State
from trainers.pipeline.rows import SERVED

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
        is_old = facts["logged"] - facts["time"] > LIVE_SECONDS
        self._state.head.backfilled += int(np.count_nonzero(steps["scored"] & is_old))
        # No one item or account may raise an alarm, or move the baseline from which one is raised.
        scored = np.flatnonzero(steps["scored"] & steps["teaches"])
        times, ratings = facts["time"][scored], facts["rating"][scored, None]
        live = ~is_old[scored]
        absolute, distance = (
            np.abs(steps["medians"][scored] - ratings),
            np.abs(steps["means"][scored] - ratings),
        )
        answered = np.isfinite(distance)
        sums = (np.where(answered, [absolute, distance**2], 0) * ERROR_SCALE).astype(np.int64)
        errors = ((absolute[:, SERVED] + distance[:, SERVED]) / 2 * DRIFT_SCALE).round().astype(np.uint8)
        for traffic, chosen in zip(TRAFFIC, (~live, live), strict=True):
            for block, part in self._filling(traffic, np.flatnonzero(chosen)):
                filled = _length(block)
                for n in self._watch(errors[part]) if traffic == "live" else ():
                    block["alarms"] += 1
                    self._raise(
                        Alarm(times[part[n]].item(), BLOCK_REVIEWS * block["number"].item() + filled + n + 1)
                    )
                block["errors"][0, filled : filled + len(part)] = errors[part]
                block["count"] += answered[part].sum(axis=0)
                block["absolute"] += sums[0, part].sum(axis=0)
                block["squared"] += sums[1, part].sum(axis=0)
                block["time"] = times[part[-1]]
                cell = blocks_key(traffic), b"%d" % (block["number"].item() % KEPT_BLOCKS)
                self._state.uncommitted[cell] = block.tobytes()

    def _filling(self, traffic: Traffic, reviews: Records) -> Iterator[tuple[Records, Records]]:
        """Each block that the reviews fall in, with its share of them."""
        blocks = self._blocks[traffic]
        while len(reviews):
            if _length(blocks[-1]) == BLOCK_REVIEWS:
                blocks.append(np.zeros(1, BLOCK))
                blocks[-1]["number"] = number = blocks[-2]["number"].item() + 1
                del blocks[: -2 * _RENEWAL_BLOCKS]
                if traffic == "live" and number % _RENEWAL_BLOCKS == 0:
                    self._detector = None
            room = BLOCK_REVIEWS - _length(blocks[-1])
            yield blocks[-1], reviews[:room]
            reviews = reviews[room:]

    def _raise(self, alarm: Alarm) -> None:
        head = self._state.head
        if not head.upgrade:  # or it would be raised a second time
            head.drift_alarms += 1
            head.alarms = [*head.alarms, alarm][-ALARMS_KEPT:]

    def _watch(self, errors: Records) -> list[int]:
        if self._detector is None:
            self._detector, blocks = new_detector(), self._blocks["live"]
            for block in blocks[-(_RENEWAL_BLOCKS + 1 + blocks[-1]["number"].item() % _RENEWAL_BLOCKS) :]:
                _rises(self._detector, block["errors"][0, : _length(block)])
        return _rises(self._detector, errors)


def new_detector() -> "ADWIN":
    from river.drift import ADWIN  # takes a second, which a backtest can do without

    return ADWIN(delta=_DELTA)


def _length(block: Records) -> int:
    return int(block["count"][:, SERVED].item())


def _rises(detector: "ADWIN", errors: Records) -> list[int]:
    """The errors at which ADWIN (Bifet and Gavaldà 2007) finds a rise. A fall is no cause for alarm."""
    rises = []
    for n, error in enumerate((errors / DRIFT_SCALE).tolist()):
        before = detector.estimation
        detector.update(error)
        if detector.drift_detected and detector.estimation > before:
            rises.append(n)
    return rises
