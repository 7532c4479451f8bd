"""The learned numbers that belong to no one user or item."""

from typing import get_args

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.state.head import TowerState
from trainers.scoring.inputs import INPUTS, ITEM, MF, TEXT, USER, VISIT
from trainers.towers.heads import KINDS

# Each kind has two seats, so that a new version is scored in shadow beside the active one.
SEATS = 2 * len(KINDS)
TOWER_STATES: tuple[TowerState, ...] = get_args(TowerState)
EMPTY, SHADOW, ACTIVE, DECLINED, ROLLED_BACK, REPLACED = range(len(TOWER_STATES))

RANK_FEATURES = 40

# Where learning starts, by input, so that a new shop's first answers are sensible: the rounded means of
# what shops of several kinds have learned.
# fmt: off
_FIRST_BLEND = {
    USER + 1: 0.3, USER + 2: 0.1, USER + 3: 0.1, USER + 5: -0.2, USER + 7: 0.25, USER + 9: 0.5,
    USER + 10: 0.1, USER + 11: 0.3, VISIT + 1: 0.4, VISIT + 2: 0.3, VISIT + 4: 0.1, VISIT + 5: 0.1,
    VISIT + 6: 0.25, ITEM + 1: 0.3, ITEM + 2: 0.4, ITEM + 3: -0.25, ITEM + 4: 0.1, ITEM + 5: 0.1,
    ITEM + 7: -0.1, ITEM + 8: -0.1, ITEM + 17: 0.1, MF + 1: 0.1, TEXT + 1: 0.1, TEXT + 5: 0.1,
}
_FIRST_RANKER = {
    0: 0.3, 1: 0.3, 2: 0.8, 3: 0.9, 4: 0.3, 5: 0.7, 6: 0.2, 9: -0.5, 10: 0.1, 11: -0.8, 14: 0.5, 15: 1.2,
    17: 0.7, 18: 0.8, 19: -0.3, 21: 0.5, 22: 0.3, 23: 0.3, 25: 0.7, 26: 0.5, 28: -0.4, 30: -0.4, 31: 0.4,
    32: 0.3, 33: -0.1, 34: -0.1, 35: -0.6, 36: -0.3, 39: 0.4,
}
# fmt: on

SEAT = np.dtype(
    [
        ("version", "<i8"),
        ("state", "<i8"),
        ("weight", "<f8"),  # how far the blend leans its way
        ("precision", "<f8"),
        ("scored", "<i8"),
        ("evidence", "<f8"),  # these three fade: reviews, the sum of its gains, and of their squares
        ("gain", "<f8"),
        ("gain_squared", "<f8"),
        ("recent_gain", "<f8"),  # the last two again, fading quickly
        ("recent_squared", "<f8"),
    ]
)

MODEL = np.dtype(
    [
        ("clock", "<f8"),  # the latest time of a review or a purchase
        ("takings", "<i8"),  # how many pairs have been taken: the clock of TREND_EVENTS
        ("last_taken", "<i8"),  # the latest one's item
        ("reviews", "<i8"),
        ("users", "<i8"),
        ("items", "<i8"),
        ("mf_mean", "<f8"),
        ("mf_count", "<f8"),
        ("stars", "<f8", 5),  # the weight on each star, slowly fading
        ("mood", "<f8"),  # the mean residual of the last few hundred reviews
        ("sentiment", "<f8"),  # the mean of the reviews', slowly fading
        ("written", "<f8"),
        ("blend", "<f8", INPUTS),
        ("seats", SEAT, SEATS),
        ("ranker", "<f8", RANK_FEATURES),
    ],
    align=True,
)


def new_model() -> Records:
    model = np.zeros(1, MODEL)
    # A few imagined reviews, leaning upwards as every shop's do.
    model["stars"] = [0.5, 0.5, 0.8, 1.4, 2.4]
    for name, first in (("blend", _FIRST_BLEND), ("ranker", _FIRST_RANKER)):
        model[name][0, list(first)] = list(first.values())
    return model


def seated(model: Records, *states: int) -> list[int]:
    return [seat for seat, state in enumerate(model["seats"]["state"][0].tolist()) if state in states]


def kind_of(seat: int) -> str:
    return KINDS[seat // 2]
