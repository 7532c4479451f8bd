"""The latest training examples of the tree ranker. They hold features alone, and no user's or item's id."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from reviewcore.formats.facts import id_key
from reviewcore.state.keys import example_cell
from reviewcore.state.state import State
from trainers.ranking.forest import Table

SHORTLIST = 32  # of the linear ranker's best candidates
KEPT = 8000
_READ_AT_ONCE = 200  # so that no read holds the store up


class _Stored(Struct, array_like=True):
    columns: int  # a hash of their names
    chosen: int
    features: bytes  # <f2, a row for each candidate, without the last columns if they are not in use


class Examples(NamedTuple):
    features: Table  # by example, candidate and column
    chosen: NDArray[np.int64]


_decode = msgspec.msgpack.Decoder(_Stored).decode


def columns_hash(names: Sequence[str]) -> int:
    return id_key("\n".join(names))


def log_example(state: State, number: int, columns: int, features: Table, chosen: int) -> None:
    stored = _Stored(columns, chosen, features.astype(np.float16).tobytes())
    state.uncommitted[example_cell(number % KEPT)] = msgspec.msgpack.encode(stored)


def read_examples(state: State, names: Sequence[str]) -> Examples:
    """Those that were logged with these columns."""
    cells, columns = [example_cell(number) for number in range(KEPT)], columns_hash(names)
    packed = (
        each for at in range(0, KEPT, _READ_AT_ONCE) for each in state.read(cells[at : at + _READ_AT_ONCE])
    )
    found = [example for each in packed if each and (example := _decode(each)).columns == columns]
    features = np.zeros((len(found), SHORTLIST, len(names)), np.float32)
    for rows, example in zip(features, found, strict=True):
        stored = np.frombuffer(example.features, np.float16).reshape(SHORTLIST, -1)
        rows[:, : stored.shape[1]] = stored
    return Examples(features, np.array([example.chosen for example in found], np.int64))
