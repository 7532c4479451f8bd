"""The pairs that a tower trains on, in batches."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainers.towers import heads
from trainers.towers.bias import Inputs
from trainers.towers.history import NONE, SIDES, Floats, Rows, Visibility
from trainers.towers.inputs import DistinctReviews, Lookup, OwnerInputs, read
from trainers.towers.network import Network, View
from trainers.towers.passages import Passages

BATCH = 256  # pairs
# This share of each side is masked in training, so that a missing encoding gets a sound answer.
MASKED_SHARE = 0.03


@dataclass(frozen=True)
class Examples:
    """Rows below `known` are for training, and the rest for validation."""

    lookup: Lookup
    passages: Passages
    known: int
    causal: bool

    @property
    def training_rows(self) -> Rows:
        return np.flatnonzero(self.lookup.ratings.rated[: self.known])

    @property
    def validation_rows(self) -> Rows:
        return self.known + np.flatnonzero(self.lookup.ratings.rated[self.known :])

    def stars(self, rows: Rows) -> Floats:
        return self.lookup.ratings.stars[rows]

    def inputs_of(self, rows: Rows) -> list[OwnerInputs]:
        visible, histories = Visibility.of_pairs(rows, self.known, self.causal), self.lookup.ratings.histories
        return [self.lookup.inputs_of(side, histories[side].owners[rows], visible) for side in SIDES]

    def statistics(self, inputs: OwnerInputs) -> Floats:
        return inputs.with_summaries(self.passages, inputs.document + 1)

    def bias_inputs(self, rows: Rows, shown: NDArray[np.bool_] | bool = True) -> list[Inputs]:
        """`shown` is [side, row]."""
        plain, visible = (
            replace(self.lookup, clusters=None),
            Visibility.of_pairs(rows, self.known, self.causal),
        )
        owners = np.where(shown, [plain.ratings.histories[side].owners[rows] for side in SIDES], NONE)
        inputs = [plain.inputs_of(side, each, visible) for side, each in zip(SIDES, owners, strict=True)]
        return [Inputs(self.statistics(part), part.words(self.passages)) for part in inputs]


@dataclass(frozen=True)
class Batch:
    table: Tensor
    views: list[View]
    stars: Tensor

    def encodings(self, network: Network) -> Tensor:
        return torch.stack([network.encode(side, self.table, view) for side, view in enumerate(self.views)])

    def predicted(self, network: Network, shown: Tensor | float = 1.0) -> Tensor:
        stars: Tensor = heads.HEADS[network.kind](torch, network.head(), self.encodings(network) * shown)
        return stars


class Batches:
    """Caches what the network made of each review, as a batch's documents hold thousands of them.

    Each step reads only a sample of them again, and the gradient flows through those.
    """

    def __init__(self, examples: Examples, network: Network, rng: np.random.Generator) -> None:
        self._examples, self._network, self._rng = examples, network, rng
        self._is_read = np.zeros(len(examples.passages.tokens), bool)
        blank = read(network, examples.passages, np.zeros(1, np.int64))
        self._cache = blank.new_zeros(len(self._is_read), *blank.shape[1:])

    def clear_cache(self) -> None:
        self._is_read[:] = False

    def of(self, pairs: Rows, read_again: int = 0) -> Batch:
        examples, network = self._examples, self._network
        inputs = examples.inputs_of(pairs)
        distinct = DistinctReviews(inputs, len(self._is_read) - 1)
        rows = distinct.reviews + 1
        in_documents = np.unique(np.concatenate([part.document.ravel() for part in inputs]))
        again = self._rng.permutation(in_documents)[:read_again]
        self._is_read[again + 1] = True
        with torch.no_grad():
            if len(missing := rows[~self._is_read[rows]]):
                self._cache[missing] = read(network, examples.passages, missing)
        self._is_read[rows] = True
        table = self._cache[rows]
        if len(again):
            fresh = read(network, examples.passages, again + 1)
            table[distinct.places(again)], self._cache[again + 1] = fresh, fresh.detach()
        views = [distinct.view(part, examples.statistics(part), network) for part in inputs]
        return Batch(table, views, table.new_tensor(examples.stars(pairs)))
