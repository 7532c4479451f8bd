"""The towers' answers, from cached encodings and their light heads."""

import functools
from collections.abc import Collection

import numpy as np
import safetensors.numpy

from reviewcore.contract.answers import Side
from reviewcore.registry import Tensors
from reviewcore.state.keys import encoding_cell, tower_head_cell
from reviewcore.state.state import State
from reviewcore.state.table import Keys
from reviewcore.state.weights import Floats
from trainers.ratings.tower_slots import SLOTS, kind_of, slots_in, slots_that_are, version_mark
from trainers.towers import heads


def tower_predictions(state: State, wanted: Collection[int], users: Keys, items: Keys) -> Floats:
    """A column for each slot. NaN where its tower is in none of the `wanted` states, or has no answer."""
    predictions, slots = np.full((len(users), SLOTS), np.nan), slots_that_are(state, wanted)
    if not slots:
        return predictions
    sides: tuple[tuple[Side, list[int]], ...] = (("user", users.tolist()), ("item", items.tolist()))
    distinct = [(side, key) for side, keys in sides for key in dict.fromkeys(keys)]
    cells = [[tower_head_cell(slot), *(encoding_cell(*each, slot) for each in distinct)] for slot in slots]
    values = iter(state.read([cell for of_slot in cells for cell in of_slot]))
    for slot in slots:
        mark = version_mark(int(slots_in(state)["version"][slot]))
        head, *stored = (
            value[len(mark) :] if value and value.startswith(mark) else b""
            for value in (next(values) for _ in range(1 + len(distinct)))
        )
        vectors = dict(zip(distinct, stored, strict=True))
        if head:
            of_users, of_items = ([vectors[side, key] for key in keys] for side, keys in sides)
            predictions[:, slot] = _predict(kind_of(slot), _weights(head), of_users, of_items)
    return predictions


@functools.lru_cache(2 * SLOTS)
def _weights(head: bytes) -> Tensors:
    return safetensors.numpy.load(head)


def _predict(kind: str, weights: Tensors, users: list[bytes], items: list[bytes]) -> Floats:
    blank = bytes(max(map(len, users + items), default=0))
    if not blank:
        return np.full(len(users), np.nan)
    whole = b"".join(vector or blank for vector in users + items)
    of_users, of_items = np.frombuffer(whole, np.float16).reshape(2, len(users), -1)
    encoded = [bool(user or item) for user, item in zip(users, items, strict=True)]
    with np.errstate(all="ignore"):
        return np.where(encoded, heads.predict(kind, weights, of_users, of_items), np.nan)
