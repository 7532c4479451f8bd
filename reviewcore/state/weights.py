"""A linear model's weights and their covariance, stored by name so that a new input migrates nothing."""

from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from reviewcore.errors import NewerFormat
from reviewcore.state.keys import Cell, covariance_cell, weights_cell

Floats = NDArray[np.float64]


class _Stored(Struct, forbid_unknown_fields=True):
    names: list[str]
    values: bytes  # <f8, with an axis or two in the order of the names


_decode = msgspec.msgpack.Decoder(_Stored).decode


class NamedWeights:
    """Keeps the caller's two arrays, which compiled code reads and changes, in step with their cells."""

    def __init__(
        self, model: str, initial: Mapping[str, float], variances: Floats, values: Floats, covariance: Floats
    ) -> None:
        self.model, self.names, self.values, self.covariance = model, list(initial), values, covariance
        self.weights_cell, self.covariance_cell = weights_cell(model), covariance_cell(model)
        self._arrays = {self.weights_cell: values, self.covariance_cell: covariance}
        self._initial = {
            self.weights_cell: np.array(list(initial.values())),
            self.covariance_cell: np.diag(variances),
        }
        for cell in self._arrays:
            self.load(cell, None)

    def load(self, cell: Cell, packed: bytes | None) -> None:
        """A name that is not stored keeps its initial value."""
        array, stored = self._arrays[cell], _decode(packed) if packed else _Stored([], b"")
        values = np.frombuffer(stored.values).reshape([len(stored.names)] * array.ndim)
        if stored.names == self.names:
            array[:] = values
            return
        if unknown := set(stored.names) - set(self.names):
            raise NewerFormat.unknown(f"the stored {self.model} has a weight ({min(unknown)})")
        positions = np.array([self.names.index(name) for name in stored.names], np.int64)
        array[:] = self._initial[cell]
        array[np.ix_(*[positions] * array.ndim)] = values

    def dump(self) -> dict[Cell, bytes]:
        return {
            cell: msgspec.msgpack.encode(_Stored(self.names, array.tobytes()))
            for cell, array in self._arrays.items()
        }
