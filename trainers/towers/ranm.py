"""RANM's encoder: aspect projections, a CNN of several heights and self-attention. `heads` has the rest."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reviewcore.settings.towers import TowerSettings
from trainers.towers import heads
from trainers.towers.heads import CLUSTERS, FEATURES, MASKED
from trainers.towers.network import Network, Standardiser, Texts, View
from trainers.towers.trifactor import BUCKETS

HEIGHTS = (1, 3, 5, 7, 9)
REVIEW_WORDS = 48
FACTORS = 8
HIDDEN = 16


class Ranm(Network):
    kind = "ranm"
    pretraining_reads = True
    width = heads.OWN + heads.POOL * heads.SLOT
    bases: Tensor
    positions: Tensor

    def __init__(self, settings: TowerSettings, words: int, dimensions: int, aspects: int) -> None:
        super().__init__(settings, words, dimensions, aspects)
        self.settings = own = settings.ranm
        self.register_buffer("bases", torch.zeros(2, BUCKETS, CLUSTERS))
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
        self.standardisers = nn.ModuleList(Standardiser(FEATURES) for _ in range(2))
        self.linear = nn.Parameter(torch.zeros(2 * FEATURES))
        self.factors = nn.Parameter(torch.zeros(2 * FEATURES, FACTORS))

        self.attention = nn.Parameter(0.1 * torch.randn(2, FEATURES, FEATURES))
        self.fusion = nn.Parameter(0.1 * torch.randn(2, FEATURES, FEATURES))
        self.surprise = nn.Parameter(0.1 * torch.randn(2, 1, FEATURES))
        self.positions = nn.Parameter(torch.zeros(2, own.neighbours, FEATURES), requires_grad=own.positions)
        self.pretrains = own.pretraining and own.alpha > 0
        if self.pretrains:
            self.stand_ins = nn.ModuleList(
                nn.Sequential(nn.Linear(width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, FEATURES))
                for width in (FEATURES, 2 * FEATURES)
            )

    def wake(self) -> None:
        nn.init.normal_(self.factors, std=0.1)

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
            features = features + functional.scaled_dot_product_attention(queries, keys, values, mask)[:, 0]
        return torch.cat([~padding[:, 0], features.masked_fill(padding, MASKED).max(1).values], 1)

    def encode(self, side: int, table: Tensor, view: View) -> Tensor:
        own = self.dropout(self._pooled(side, table, view.document))
        pool = self._pooled(1 - side, table, view.pool_documents)
        slots = torch.cat([view.pool_facts[..., :2], pool, view.pool_facts[..., 2:]], -1)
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
        crowd = memory.sum(2) / filled.sum(2, keepdim=True).clamp(min=1)
        short_term = self.stand_ins[0](own) + self.stand_ins[1](torch.cat([crowd, own.flip(0)], -1))
        return functional.mse_loss(heads.factorisation_machine(torch, weights, pair, short_term), stars)

    def _kernel(self) -> Tensor:
        """Projection and convolution are both linear, so they run as one convolution over plain words."""
        kernel = torch.cat(
            [functional.pad(kernel, [(max(HEIGHTS) - kernel.shape[-1]) // 2] * 2) for kernel in self.kernels]
        )
        if self.settings.projection == "none":
            return kernel[:, 0]
        return (self.projections @ kernel).sum(1)

    def _pooled(self, side: int, table: Tensor, documents: Tensor) -> Tensor:
        """The largest value over a document is the largest of its reviews' largest."""
        pooled = functional.embedding_bag(documents.flatten(0, -2), table, mode="max", padding_idx=0)
        standard: Tensor = self.standardisers[side](
            pooled[:, 1:], pooled[:, :1].detach(), documents.ndim == 2
        )
        return standard.view(*documents.shape[:-1], FEATURES)
