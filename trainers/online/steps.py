"""The learner's working record of each event: what is to be done with it, and what came of it."""

from typing import NamedTuple

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.monitoring.accuracy import MODELS
from reviewcore.state.rows import ITEM_CATEGORIES
from trainers.scoring.candidates import Shop
from trainers.scoring.inputs import INPUTS
from trainers.scoring.model import RANK_FEATURES, SEATS
from trainers.scoring.table import Cached

# Verdicts. From ADD on, the event is accepted.
IGNORE, REFUSE, ADD, REDATE, REANALYSE, SEE, DELETE, FORGET, LIST_ITEM = range(9)

STEP = np.dtype(
    [
        ("verdict", "<i8"),
        ("user", "<i8"),  # these four are slots
        ("item", "<i8"),
        ("links", "<i8"),
        ("pair", "<i8"),
        ("mf", "<f8"),  # River's prediction
        ("opinions", "<f8", SEATS),
        ("categories", "<u4", ITEM_CATEGORIES),  # these three are for a catalogue entry
        ("unavailable", "<i4"),
        ("reworded", "<i4"),
        ("scored", "<i4"),  # the pair's first rated review, for which the rest is filled
        ("quotes_won", "<i4"),  # a bit for each of the review's quotes
        ("quotes_lost", "<u8"),  # a bit for each of the item's places
        ("chances", "<f8", 5),
        ("means", "<f8", len(MODELS)),  # each model's answer for squared error; NaN if it has none
        ("medians", "<f8", len(MODELS)),  # and for absolute error
    ],
    align=True,
)

# Learned beside the model, and needed only to go on learning.
BLEND_MEMORY = np.dtype([("covariance", "<f8", (INPUTS, INPUTS))])
RANKER_MEMORY = np.dtype([("chances", "<i8"), ("covariance", "<f8", (RANK_FEATURES, RANK_FEATURES))])


class Desk(NamedTuple):
    """Everything that compiled code may change."""

    shop: Shop
    users: Cached
    pairs: Cached
    blend_memory: Records
    ranker_memory: Records


class Batch(NamedTuple):
    facts: Records
    steps: Records
    users_before: Records  # a PROFILE for each event
    items_before: Records
