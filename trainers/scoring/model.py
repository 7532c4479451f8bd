"""The learned numbers that belong to no one user or item."""

from typing import get_args

import numpy as np

from reviewcore.facts import Records
from reviewcore.head import TowerState
from trainers.towers.heads import KINDS

# Each kind has two seats, so that a new version is scored in shadow beside the active one.
SEATS = 2 * len(KINDS)
TOWER_STATES: tuple[TowerState, ...] = get_args(TowerState)
EMPTY, SHADOW, ACTIVE, DECLINED, ROLLED_BACK, REPLACED = range(len(TOWER_STATES))

BLEND_INPUTS = 44
RANK_FEATURES = 32
RANK_HIDDEN = 24

# Where learning starts, by input, so that a new shop's first answers are sensible. Stars follow the
# user's and the item's own; lists favour what is trending, well rated, linked and alike in words.
_FIRST_BLEND = {5: 0.3, 6: 0.3, 7: 0.1, 13: 0.1, 15: 0.2, 25: 0.3, 26: 0.3, 27: 0.2}
_FIRST_RANKER = {1: 0.4, 2: 0.4, 3: 0.4, 5: 0.4, 10: 0.5, 13: 0.7, 15: 1.0, 17: 0.7, 21: 0.7, 22: 0.4}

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
    ]
)

# A row for each hidden unit: its input weights, its bias and its output weight. The last row is the
# linear part, which has only input weights.
RANK_SHAPE = (RANK_HIDDEN + 1, RANK_FEATURES + 2)

MODEL = np.dtype(
    [
        ("clock", "<f8"),  # the latest time of a review or a purchase
        ("takings", "<i8"),  # how many pairs have been taken: the clock of TREND_EVENTS
        ("reviews", "<i8"),
        ("users", "<i8"),
        ("items", "<i8"),
        ("mf_mean", "<f8"),
        ("mf_count", "<f8"),
        ("stars", "<f8", 5),  # the weight on each star, slowly fading
        ("mood", "<f8"),  # the mean residual of the last few hundred reviews
        ("sentiment", "<f8"),  # the mean of the reviews', slowly fading
        ("written", "<f8"),
        ("blend", "<f8", BLEND_INPUTS),
        ("seats", SEAT, SEATS),
        ("ranker", "<f4", RANK_SHAPE),
    ],
    align=True,
)


def new_model() -> Records:
    model = np.zeros(1, MODEL)
    # A few imagined reviews, leaning upwards as every shop's do.
    model["stars"] = [0.5, 0.5, 0.8, 1.4, 2.4]
    for column, weight in _FIRST_BLEND.items():
        model["blend"][0, column] = weight
    ranker = model["ranker"][0]
    # RandomState, because only its stream is the same in every NumPy release.
    random = np.random.RandomState(0)
    ranker[:RANK_HIDDEN, :RANK_FEATURES] = random.normal(0, 0.25, (RANK_HIDDEN, RANK_FEATURES))
    ranker[:RANK_HIDDEN, RANK_FEATURES + 1] = random.choice([-0.03, 0.03], RANK_HIDDEN)
    for feature, weight in _FIRST_RANKER.items():
        ranker[RANK_HIDDEN, feature] = weight
    return model


def seated(model: Records, *states: int) -> list[int]:
    return [seat for seat, state in enumerate(model["seats"]["state"][0].tolist()) if state in states]


def kind_of(seat: int) -> str:
    return KINDS[seat // 2]
