"""Carries out the trainer's and the admins' commands about towers."""

import numpy as np

from reviewcore.analysed import Command, Encodings, TowerOffer
from reviewcore.head import TowerStatus
from trainers.online.gate import FIRST_PRECISION
from trainers.scoring.cells import encoding_cell, tower_head_cell, version_mark
from trainers.scoring.model import (
    ACTIVE,
    DECLINED,
    EMPTY,
    REPLACED,
    ROLLED_BACK,
    SEATS,
    SHADOW,
    TOWER_STATES,
    kind_of,
)
from trainers.scoring.state import Rows, State


def obey(state: State, command: Command) -> None:
    seats = state.model["seats"][0]
    own = [seat for seat in range(SEATS) if kind_of(seat) == command.kind]
    active = next((seat for seat in own if seats["state"][seat] == ACTIVE), None)
    holding = next((seat for seat in own if seats["version"][seat] == command.version), None)
    in_use = holding is not None and seats["state"][holding] in (SHADOW, ACTIVE)
    if isinstance(command, TowerOffer):
        if not in_use:
            # A seat in shadow is given up first, so that a kind has at most one there.
            seat = min(
                (s for s in own if s != active), key=lambda s: (s != holding, seats["state"][s] != SHADOW)
            )
            for other in own:
                if seats["state"][other] == SHADOW:
                    seats["state"][other] = DECLINED
            weight = 0.0 if active is None else seats["weight"][active]
            seats[seat] = (command.version, SHADOW, weight, FIRST_PRECISION, 0, 0.0, 0.0, 0.0)
            offered = state.head.offered
            offered[command.kind] = max(offered.get(command.kind, 0), command.version)
            state.uncommitted[tower_head_cell(seat)] = version_mark(command.version) + command.head
    elif holding is None or not in_use:
        return
    elif isinstance(command, Encodings):
        _store_encodings(state, holding, command)
    elif command.action == "roll back":
        seats["state"][holding] = ROLLED_BACK
    elif holding != active:
        seats["state"][holding] = ACTIVE
        if active is not None:
            seats["state"][active] = REPLACED


def _store_encodings(state: State, seat: int, encodings: Encodings) -> None:
    erased = [False] * len(encodings.keys)
    if encodings.side == "user":
        (slots,) = state.load(Rows(state.users, np.array(encodings.keys, np.int64)))
        erased = (state.users.rows["side"]["taken"][slots] == 0).tolist()
    mark = version_mark(encodings.version)
    for key, vector, gone in zip(encodings.keys, encodings.vectors, erased, strict=True):
        if not gone:
            state.uncommitted[encoding_cell(encodings.side, key, seat)] = mark + vector


def statuses(state: State) -> list[TowerStatus]:
    return [
        TowerStatus(kind_of(seat), version, TOWER_STATES[standing], scored, gain / max(evidence, 1.0))
        for seat, (version, standing, _, _, scored, evidence, gain, _) in enumerate(
            state.model["seats"][0].tolist()
        )
        if standing != EMPTY
    ]
