"""What the two networks share: word vectors, bias terms and the methods that training calls."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reviewcore.settings.towers import TowerSettings
from trainers.towers.history import SIDES
from trainers.towers.passages import SUMMARY
from trainers.towers.ratings import STATISTICS

DROPOUT = 0.1
_SEEDING = threading.Lock()
# Latent vectors get this standard deviation and no larger value, so that their products stay small.
SPREAD, LARGEST = 0.3, 2
LEAST_VARIANCE = 1e-4
MOMENTUM = 0.2  # high, since a training has only a few hundred steps


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Torch's threads spin while they wait, so on busy cores two are many times slower than one."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Torch's layers draw their first weights from one generator, which all threads share."""
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**31)))
        yield


class Texts(NamedTuple):
    """Some rows of `Passages`, on the network's device."""

    tokens: Tensor  # [review, sentence, word]
    aspects: Tensor  # [review, sentence]
    intensities: Tensor  # [review, sentence]


class View(NamedTuple):
    """All that a network may know of some users, or of some items. Reviews are rows of a table of `read`."""

    statistics: Tensor  # [owner, statistic]
    document: Tensor  # [owner, review], 0 where there is none
    cluster: Tensor  # [owner, CLUSTERS]; this and the rest are empty but for RANM
    pool_documents: Tensor  # [owner, POOL, review]
    pool_facts: Tensor  # [owner, POOL, (filled, residual, tri-factor row)]


class Standardiser(nn.Module):
    """Batch normalisation over the rows that exist. It makes 0, which the other rows get, the average."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))
        self._batches = 0

    def forward(self, rows: Tensor, exists: Tensor) -> Tensor:
        """In training it uses the batch's own moments, and moves the running ones towards them."""
        if not self.training or len(real := rows[exists.squeeze(-1) > 0]) < 2:
            return self.by_running_moments(rows, exists)
        variance, mean = torch.var_mean(real, 0)
        self._batches += 1
        share = max(1 / self._batches, MOMENTUM)
        self.mean = self.mean.lerp(mean.detach(), share)
        self.variance = self.variance.lerp(variance.detach(), share)
        return _standardised(rows, mean, variance) * exists

    def by_running_moments(self, rows: Tensor, exists: Tensor) -> Tensor:
        return _standardised(rows, self.mean, self.variance) * exists


def _standardised(rows: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    return (SPREAD * (rows - mean) * (variance + LEAST_VARIANCE).rsqrt()).clamp(-LARGEST, LARGEST)


class Network(nn.Module, ABC):
    kind: ClassVar[str]
    pretraining_reads: ClassVar[bool]  # whether pretraining changes what `read` gives
    width: int  # of an encoding
    intercept: Tensor
    bias_weights: Tensor
    word_weights: Tensor

    def __init__(self, settings: TowerSettings, words: int, dimensions: int, aspects: int) -> None:
        super().__init__()
        self.vectors = nn.Embedding(words + 1, dimensions, padding_idx=0)
        self.offset = nn.Parameter(torch.zeros(1))
        self._generator = torch.Generator().manual_seed(torch.initial_seed())
        self.register_buffer("intercept", torch.zeros(1))
        self.register_buffer("bias_weights", torch.zeros(len(SIDES), STATISTICS + SUMMARY))
        self.register_buffer("word_weights", torch.zeros(len(SIDES), words + 1))
        self.pretrains = False

    def dropout(self, values: Tensor) -> Tensor:
        """By its own generator, so that two networks can train side by side and still repeat exactly."""
        if not self.training:
            return values
        kept = torch.rand(values.shape, generator=self._generator) >= DROPOUT
        return values * kept.to(values.device) / (1 - DROPOUT)

    def bias(self, side: int, view: View) -> Tensor:
        return view.statistics @ self.bias_weights[side, :, None]

    @abstractmethod
    def break_symmetry(self) -> None:
        """A new network is exactly its bias terms. This moves it off that saddle, so that it can learn."""

    @abstractmethod
    def shrink(self, share: float) -> None:
        """Multiplies all that the network adds to the bias terms' score."""

    @abstractmethod
    def read(self, texts: Texts) -> Tensor:
        """A row for each review, which does not depend on the document that holds it."""

    @abstractmethod
    def encode(self, side: int, table: Tensor, view: View) -> Tensor:
        """The encodings, given what `read` made of the reviews. They are 0 for an owner with no review."""

    @abstractmethod
    def head(self) -> dict[str, Tensor]:
        """The weights that `heads` needs."""

    @abstractmethod
    def pretraining_loss(self, table: Tensor, views: list[View], stars: Tensor) -> Tensor:
        """What the first steps minimise, where `pretrains`."""
