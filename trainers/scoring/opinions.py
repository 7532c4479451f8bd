"""The towers' answers, from cached encodings and their light heads."""

import functools
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from reviewcore.contract.answers import Side
from reviewcore.registry import Tensors
from trainers.scoring.cells import encoding_cell, tower_head_cell, version_mark
from trainers.scoring.inputs import Floats
from trainers.scoring.model import SEATS, kind_of
from trainers.scoring.state import State
from trainers.scoring.table import Keys
from trainers.towers import heads


def opinions_of(state: State, seats: Sequence[int], users: Keys, items: Keys) -> Floats:
    """A column for each seat. NaN where it has no opinion."""
    opinions = np.full((len(users), SEATS), np.nan)
    if not seats:
        return opinions
    sides: tuple[tuple[Side, list[int]], ...] = (("user", users.tolist()), ("item", items.tolist()))
    distinct = [(side, key) for side, keys in sides for key in dict.fromkeys(keys)]
    cells = [
        [tower_head_cell(seat), *(encoding_cell(*entity, seat) for entity in distinct)] for seat in seats
    ]
    values = iter(state.read([cell for of_seat in cells for cell in of_seat]))
    for seat in seats:
        # Head and encodings bear their version, so an answer cannot mix two.
        mark = version_mark(int(state.model["seats"]["version"][0, seat]))
        head, *stored = (
            value[len(mark) :] if value and value.startswith(mark) else b""
            for value in (next(values) for _ in range(1 + len(distinct)))
        )
        vectors = dict(zip(distinct, stored, strict=True))
        if head:
            of_users, of_items = ([vectors[side, key] for key in keys] for side, keys in sides)
            opinions[:, seat] = _opinions(kind_of(seat), _weights(head), of_users, of_items)
    return opinions


@functools.lru_cache(2 * SEATS)
def _weights(head: bytes) -> Tensors:
    return safetensors.numpy.load(head)


def _opinions(kind: str, weights: Tensors, users: list[bytes], items: list[bytes]) -> Floats:
    blank = bytes(max(map(len, users + items), default=0))
    if not blank:
        return np.full(len(users), np.nan)
    whole = b"".join(vector or blank for vector in users + items)
    of_users, of_items = np.frombuffer(whole, np.float16).reshape(2, len(users), -1)
    encoded = [bool(user or item) for user, item in zip(users, items, strict=True)]
    with np.errstate(all="ignore"):
        return np.where(encoded, heads.predict(kind, weights, of_users, of_items), np.nan)
