"""RANM's encoder. A review's word vectors E are projected once for each aspect k, and then read:

    H = relu(Σ_k conv(E · T_k)),   p = max over words of (H + self_attention(H))

`heads.ranm` adds the neighbours, and turns two encodings into stars.
Source: Liu, Zhang and Zhang 2021, "An End-to-End Review-Based Aspect-Level Neural Model for Sequential
Recommendation". docs/towers.md lists the departures from it.
"""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from reviewcore.settings.towers import TowerSettings
from trainers.towers import heads
from trainers.towers.heads import CLUSTERS, FEATURES, MASKED
from trainers.towers.history import SIDES
from trainers.towers.network import Network, Standardiser, Texts, View
from trainers.towers.trifactor import BUCKETS

HEIGHTS = (1, 3, 5, 7, 9)  # of the filters, in words
REVIEW_WORDS = 48  # self-attention costs the square of this
FACTORS = 8  # of the factorisation machine
HIDDEN = 16  # units in the networks that replace attention during pretraining
FIRST_SPREAD = 0.1  # of the head's weights, so that training starts near the bias terms


class Ranm(Network):
    kind = "ranm"
    pretraining_reads = True
    width = heads.OWN + heads.POOL * heads.SLOT
    bases: Tensor
    positions: Tensor

    def __init__(self, settings: TowerSettings, words: int, dimensions: int, aspects: int) -> None:
        super().__init__(settings, words, dimensions, aspects)
        self.settings = own = settings.ranm
        self.register_buffer("bases", torch.zeros(len(SIDES), BUCKETS, CLUSTERS))
        channels = 1 if own.projection == "none" else own.aspects
        if own.projection != "none":
            shape = (channels if own.projection == "aspect" else 1, dimensions, dimensions)
            self.projections = nn.Parameter(torch.randn(shape) / dimensions**0.5)
        filters = FEATURES // len(HEIGHTS)
        self.kernels = nn.ParameterList(
            torch.randn(filters, channels, dimensions, height) / (channels * height) ** 0.5
            for height in HEIGHTS
        )
        self.kernel_biases = nn.Parameter(torch.zeros(FEATURES))
        if own.self_attention:
            self.attend = nn.Linear(FEATURES, 3 * FEATURES, bias=False)
        self.standardisers = nn.ModuleList(Standardiser(FEATURES) for _ in SIDES)
        self.linear = nn.Parameter(torch.zeros(2 * FEATURES))
        self.factors = nn.Parameter(torch.zeros(2 * FEATURES, FACTORS))

        self.attention = nn.Parameter(FIRST_SPREAD * torch.randn(len(SIDES), FEATURES, FEATURES))
        self.fusion = nn.Parameter(FIRST_SPREAD * torch.randn(len(SIDES), FEATURES, FEATURES))
        self.surprise = nn.Parameter(FIRST_SPREAD * torch.randn(len(SIDES), 1, FEATURES))
        self.positions = nn.Parameter(
            torch.zeros(len(SIDES), own.neighbours, FEATURES), requires_grad=own.positions
        )
        self.pretrains = own.pretraining and own.alpha > 0
        if self.pretrains:
            self.stand_ins = nn.ModuleList(
                nn.Sequential(nn.Linear(width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, FEATURES))
                for width in (FEATURES, 2 * FEATURES)
            )

    def break_symmetry(self) -> None:
        nn.init.normal_(self.factors, std=FIRST_SPREAD)

    def shrink(self, share: float) -> None:
        self.offset.mul_(share)
        self.linear.mul_(share)
        self.factors.mul_(share**0.5)

    def read(self, texts: Texts) -> Tensor:
        """[review, (whether it has words, its features after max pooling)]"""
        tokens = texts.tokens.flatten(1)
        tokens = tokens.gather(1, (tokens == 0).argsort(dim=1, stable=True))[:, :REVIEW_WORDS]
        padding = (tokens == 0)[..., None]
        words = self.vectors(tokens).transpose(1, 2)
        features = functional.conv1d(words, self._kernel(), self.kernel_biases, padding=max(HEIGHTS) // 2)
        features = features.relu().transpose(1, 2)
        if self.settings.self_attention:
            queries, keys, values = self.attend(features)[:, None].chunk(3, -1)
            mask = MASKED * padding.transpose(1, 2)[:, None].float()
            features = features + functional.scaled_dot_product_attention(
                queries, keys, values, mask
            ).squeeze(1)
        return torch.cat([~padding.all(1), features.masked_fill(padding, MASKED).max(1).values], 1)

    def encode(self, side: int, table: Tensor, view: View) -> Tensor:
        own = self.dropout(self.standardisers[side](*_max_pooled(table, view.document)))
        others = cast(Standardiser, self.standardisers[heads.SWAPPED[side]])
        pool = others.by_running_moments(*_max_pooled(table, view.pool_documents))
        before, after = view.pool_facts.tensor_split([heads.SLOT_LONG_TERM.start], -1)
        slots = torch.cat([before, pool, after], -1)
        return torch.cat([self.bias(side, view), own, view.cluster, slots.flatten(1)], 1)

    def head(self) -> dict[str, Tensor]:
        names = ("linear", "factors", "attention", "fusion", "surprise", "positions")
        fixed = {name: self.offset.new_tensor([getattr(self.settings, name)]) for name in ("alpha", "hops")}
        return (
            {name: getattr(self, name) for name in names} | fixed | {"offset": self.intercept + self.offset}
        )

    def pretraining_loss(self, table: Tensor, views: list[View], stars: Tensor) -> Tensor:
        """In the attention's place, one network for the owner and one for its neighbours with the target."""
        pair = torch.stack([self.encode(side, table, view) for side, view in enumerate(views)])
        weights, own = self.head(), heads.long_term(pair)
        memory, filled = heads.neighbours(torch, weights, pair)
        mean = memory.sum(2) / filled.sum(2, keepdim=True).clamp(min=1)
        for_owner, for_neighbours = self.stand_ins
        short_term = for_owner(own) + for_neighbours(torch.cat([mean, own[heads.SWAPPED]], -1))
        return functional.mse_loss(heads.factorisation_machine(torch, weights, pair, short_term), stars)

    def _kernel(self) -> Tensor:
        """Projection and convolution are both linear, so they run as one convolution over plain words."""
        kernel = torch.cat(
            [functional.pad(kernel, [(max(HEIGHTS) - kernel.shape[-1]) // 2] * 2) for kernel in self.kernels]
        )
        if self.settings.projection == "none":
            return kernel.squeeze(1)
        return (self.projections @ kernel).sum(1)


def _max_pooled(table: Tensor, documents: Tensor) -> tuple[Tensor, Tensor]:
    """Each document's features, the largest of its reviews' largest, and whether it has words."""
    pooled = functional.embedding_bag(documents.flatten(0, -2), table, mode="max", padding_idx=0)
    written, features = torch.split(pooled.view(*documents.shape[:-1], -1), [1, FEATURES], -1)
    return features, written.detach()
