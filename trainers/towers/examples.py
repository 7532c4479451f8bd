"""The pairs that a tower trains on, in batches."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trainers.towers import heads
from trainers.towers.bias import Inputs
from trainers.towers.history import NONE, SIDES, Floats, Rows, Sight
from trainers.towers.inputs import Lookup, Seen, Wanted, read
from trainers.towers.network import Network, View
from trainers.towers.passages import Passages

BATCH = 256
# This share of each side is hidden in training, so that a missing encoding gets a sound answer.
HIDDEN_SHARE = 0.03


@dataclass(frozen=True)
class Examples:
    """Rows below `known` are for training, and the rest for validation."""

    lookup: Lookup
    passages: Passages
    known: int
    causal: bool

    def rated(self, validation: bool) -> Rows:
        rows = np.flatnonzero(self.lookup.ratings.rated)
        return rows[rows >= self.known] if validation else rows[rows < self.known]

    def stars(self, rows: Rows) -> Floats:
        return self.lookup.ratings.stars[rows]

    def see(self, rows: Rows) -> list[Seen]:
        sight, histories = Sight.of_pairs(rows, self.known, self.causal), self.lookup.ratings.histories
        return [self.lookup.see(side, histories[side].owners[rows], sight) for side in SIDES]

    def statistics(self, seen: Seen) -> Floats:
        return seen.with_summaries(self.passages, seen.document + 1)

    def bias_inputs(self, rows: Rows, shown: NDArray[np.bool_] | bool = True) -> list[Inputs]:
        """`shown` is [side, row]."""
        plain, sight = replace(self.lookup, clusters=None), Sight.of_pairs(rows, self.known, self.causal)
        owners = np.where(shown, [plain.ratings.histories[side].owners[rows] for side in SIDES], NONE)
        seen = [plain.see(side, each, sight) for side, each in zip(SIDES, owners, strict=True)]
        return [Inputs(self.statistics(part), part.words(self.passages)) for part in seen]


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
    """Remembers what the network made of each review, as a batch's documents hold thousands of them.

    Each step reads only a sample of them again, and the gradient flows through those.
    """

    def __init__(self, examples: Examples, network: Network, rng: np.random.Generator) -> None:
        self._examples, self._network, self._rng = examples, network, rng
        self._is_read = np.zeros(len(examples.passages.tokens), bool)
        blank = read(network, examples.passages, np.zeros(1, np.int64))
        self._memory = blank.new_zeros(len(self._is_read), *blank.shape[1:])

    def forget(self) -> None:
        self._is_read[:] = False

    def of(self, pairs: Rows, read_again: int = 0) -> Batch:
        examples, network = self._examples, self._network
        seen = examples.see(pairs)
        wanted = Wanted(seen, len(self._is_read) - 1)
        rows = wanted.reviews + 1
        in_documents = np.unique(np.concatenate([part.document.ravel() for part in seen]))
        again = self._rng.permutation(in_documents)[:read_again]
        self._is_read[again + 1] = True
        with torch.no_grad():
            if len(missing := rows[~self._is_read[rows]]):
                self._memory[missing] = read(network, examples.passages, missing)
        self._is_read[rows] = True
        table = self._memory[rows]
        if len(again):
            fresh = read(network, examples.passages, again + 1)
            table[wanted.places(again)], self._memory[again + 1] = fresh, fresh.detach()
        views = [wanted.view(part, examples.statistics(part), network) for part in seen]
        return Batch(table, views, table.new_tensor(examples.stars(pairs)))
