"""Carries out the trainer's and the admins' commands about towers."""

from itertools import compress

import numpy as np

from reviewcore.formats.analysed import Command, Encodings, TowerOffer, TowerOrder
from reviewcore.state.head import TowerStatus
from trainers.online.gate import FIRST_PRECISION
from trainers.scoring.cells import encoding_cell, tower_head_cell, version_mark
from trainers.scoring.model import ACTIVE, EMPTY, REPLACED, ROLLED_BACK, SEATS, SHADOW, TOWER_STATES, kind_of
from trainers.scoring.state import Rows, State
from trainers.towers.heads import KINDS


def obey(state: State, command: Command) -> None:
    seats = state.model["seats"][0]
    own = {int(seats["state"][seat]): seat for seat in range(SEATS) if kind_of(seat) == command.kind}
    active = own.get(ACTIVE)
    seated = {
        int(seats["version"][own[standing]]): own[standing]
        for standing in (SHADOW, ACTIVE)
        if standing in own
    }
    seat = seated.get(command.version)
    if seat is None:
        if isinstance(command, TowerOffer):
            _seat(state, command, active, own.get(SHADOW))
    elif isinstance(command, Encodings):
        _store_encodings(state, seat, command)
    elif isinstance(command, TowerOrder):
        if command.action == "promote" and active is not None:
            seats["state"][active] = REPLACED
        seats["state"][seat] = ACTIVE if command.action == "promote" else ROLLED_BACK


def _seat(state: State, offer: TowerOffer, active: int | None, shadow: int | None) -> None:
    """Beside the active version, and in place of any that is in shadow."""
    seats = state.model["seats"][0]
    seat = active ^ 1 if active is not None else 2 * KINDS.index(offer.kind) if shadow is None else shadow
    weight = 0.0 if active is None else seats["weight"][active]
    seats[seat] = 0
    seats[["version", "state", "weight", "precision"]][seat] = offer.version, SHADOW, weight, FIRST_PRECISION
    state.head.offered[offer.kind] = max(state.head.offered.get(offer.kind, 0), offer.version)
    state.uncommitted[tower_head_cell(seat)] = version_mark(offer.version) + offer.head


def _store_encodings(state: State, seat: int, encodings: Encodings) -> None:
    """A user who was erased since they were encoded gets none."""
    present = [True] * len(encodings.keys)
    if encodings.side == "user":
        (slots,) = state.load(Rows(state.users, np.array(encodings.keys, np.int64)))
        present = (state.users.rows["erased"][slots] == 0).tolist()
    mark = version_mark(encodings.version)
    for key, vector in compress(zip(encodings.keys, encodings.vectors, strict=True), present):
        state.uncommitted[encoding_cell(encodings.side, key, seat)] = mark + vector


def statuses(state: State) -> list[TowerStatus]:
    seats = state.model["seats"][0][["version", "state", "scored", "gain", "evidence"]].tolist()
    return [
        TowerStatus(kind_of(seat), version, TOWER_STATES[standing], scored, gain / max(evidence, 1.0))
        for seat, (version, standing, scored, gain, evidence) in enumerate(seats)
        if standing != EMPTY
    ]
