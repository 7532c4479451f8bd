"""Where the towers' versions are kept, and how admins and the trainer move them.

Each kind of tower has two slots: one for its champion, which is active, and one for a challenger in shadow.
"""

from collections.abc import Collection
from enum import IntEnum
from itertools import compress
from typing import Annotated, get_args

import numpy as np

from reviewcore.formats.analysed import Command, Encodings, TowerOffer, TowerOrder
from reviewcore.formats.records import Float64, Int64, Record, Records, Vector
from reviewcore.state import head
from reviewcore.state.keys import encoding_cell, tower_head_cell
from reviewcore.state.state import Rows, State
from reviewcore.system.compiled import inner
from trainers.pipeline.component import part_in
from trainers.towers.heads import KINDS

SLOTS_PER_KIND = 2
RANKER = "ranker"  # the tree ranker is kept and judged as a tower is
_KINDS = (*KINDS, RANKER)
SLOTS = SLOTS_PER_KIND * len(KINDS)  # those of the towers, which come first
RANKER_SLOTS = range(SLOTS, SLOTS + SLOTS_PER_KIND)
PRIOR_PRECISION = 10.0


class TowerState(IntEnum):
    """In the order of the head's names for them."""

    EMPTY = 0
    SHADOW = 1
    ACTIVE = 2
    DECLINED = 3
    ROLLED_BACK = 4
    REPLACED = 5


class TowerSlot(Record):
    version: Int64
    state: Int64
    weight: Float64  # how far the blend leans its way
    precision: Float64  # of that weight
    scored: Int64  # reviews
    evidence: Float64  # these three decay: reviews, the sum of its gains, and of their squares
    gain: Float64
    gain_squared: Float64
    recent_gain: Float64  # the last two again, decaying quickly
    recent_squared: Float64


class TowerGate(Record):
    slots: Annotated[Vector[TowerSlot], RANKER_SLOTS.stop]


def slots_in(state: State) -> Records:
    (slots,) = part_in(state.model, TowerGate)["slots"]
    found: Records = slots
    return found


def kind_of(slot: int) -> str:
    return _KINDS[slot // SLOTS_PER_KIND]


@inner
def rival_of(slot: int) -> int:
    """The other slot of the same kind."""
    return slot - 1 if slot % SLOTS_PER_KIND else slot + 1


def version_mark(version: int) -> bytes:
    """Begins a head and each encoding, so that no answer can mix two versions."""
    return version.to_bytes(4, "little")


def slots_that_are(state: State, wanted: Collection[int]) -> list[int]:
    return [slot for slot, found in enumerate(slots_in(state)["state"][:SLOTS].tolist()) if found in wanted]


def statuses(state: State) -> list[head.TowerStatus]:
    rows = slots_in(state)[["version", "state", "scored", "gain", "evidence"]].tolist()
    names = get_args(head.TowerState)
    return [
        head.TowerStatus(kind_of(slot), version, names[standing], scored, gain / max(evidence, 1.0))
        for slot, (version, standing, scored, gain, evidence) in enumerate(rows)
        if standing != TowerState.EMPTY
    ]


def obey(state: State, command: Command) -> None:
    slots = slots_in(state)
    own = [slot for slot in range(RANKER_SLOTS.stop) if kind_of(slot) == command.kind]
    champion, challenger = (
        next((slot for slot in own if slots["state"][slot] == wanted), None)
        for wanted in (TowerState.ACTIVE, TowerState.SHADOW)
    )
    in_use = {int(slots["version"][slot]): slot for slot in (challenger, champion) if slot is not None}
    slot = in_use.get(command.version)
    if slot is None:
        if isinstance(command, TowerOffer):
            free = [each for each in own if each != champion]
            _challenge(state, command, free[0] if challenger is None else challenger, champion)
    elif isinstance(command, Encodings):
        _store_encodings(state, slot, command)
    elif isinstance(command, TowerOrder):
        if command.action == "promote" and champion is not None:
            slots["state"][champion] = TowerState.REPLACED
        slots["state"][slot] = TowerState.ACTIVE if command.action == "promote" else TowerState.ROLLED_BACK


def _challenge(state: State, offer: TowerOffer, slot: int, champion: int | None) -> None:
    slots = slots_in(state)
    weight = 0.0 if champion is None else slots["weight"][champion]
    slots[slot] = 0
    fresh = offer.version, TowerState.SHADOW, weight, PRIOR_PRECISION
    slots[["version", "state", "weight", "precision"]][slot] = fresh
    state.head.offered[offer.kind] = max(state.head.offered.get(offer.kind, 0), offer.version)
    state.uncommitted[tower_head_cell(slot)] = version_mark(offer.version) + offer.head


def _store_encodings(state: State, slot: int, encodings: Encodings) -> None:
    """A user who was erased since they were encoded gets none."""
    present = [True] * len(encodings.keys)
    if encodings.side == "user":
        (users,) = state.load(Rows(state.users, np.array(encodings.keys, np.int64)))
        present = (~state.users.rows["erased"][users]).tolist()
    mark = version_mark(encodings.version)
    for key, vector in compress(zip(encodings.keys, encodings.vectors, strict=True), present):
        state.uncommitted[encoding_cell(encodings.side, key, slot)] = mark + vector
