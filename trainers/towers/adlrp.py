"""ADLRP's encoder. A user's or an item's document becomes one vector for each aspect a, and then factors:

    v_a = (vectors of the aspect's feature words) + intensity_a · s_a + (attention-weighted sentence states)
    latent = CNN([v_1, …, v_A])

s_a is learned by a network that classifies stars. `heads.adlrp` turns two encodings into stars.
Source: "Applying Deep Learning Models to Analyze Users' Aspects, Sentiment, and Semantic Features for Product
Recommendation". docs/towers.md lists the departures from it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reviewcore.settings.towers import AdlrpSettings, TowerSettings
from trainers.towers.heads import MASKED
from trainers.towers.history import SIDES
from trainers.towers.network import Network, Standardiser, Texts, View

HIDDEN = 32  # units in the layers that score attention and classify stars
STAR_CLASSES = 5
FACTS = 4  # the columns that describe a sentence, before its vectors
EXISTS, ASPECT, INTENSITY, ATTENTION = range(FACTS)
FIRST_SCALE, FIRST_BIAS_SPREAD = 0.1, 0.01  # small, so that training starts near the bias terms


class Attention(nn.Module):
    """One level of the hierarchical attention network: a Bi-GRU, and a score for each of its states."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.gru = nn.GRU(size, (size + 1) // 2, batch_first=True, bidirectional=True)
        self.score = nn.Sequential(nn.Linear(size, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1, bias=False))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        states, _ = self.gru(inputs)
        states = states[..., : self.size]
        return states, self.score(states).squeeze(-1)


class SentimentNetwork(nn.Module):
    """Classifies a pair's stars from its aspects' intensities. Its first weights make them vectors."""

    def __init__(self, aspects: int, size: int, sides: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(sides, aspects, size) / size**0.5)
        self.biases = nn.Parameter(torch.zeros(sides, 1, size))
        self.classify = nn.Sequential(
            nn.Linear(sides * size, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, STAR_CLASSES)
        )

    def forward(self, intensities: Tensor) -> Tensor:
        hidden = torch.tanh(intensities @ self.weights + self.biases)
        logits: Tensor = self.classify(hidden.transpose(0, 1).flatten(1))
        return logits


def convolutions(settings: AdlrpSettings, aspects: int, size: int) -> nn.Sequential:
    """Two 2×2 convolutions, pooling and a dense layer. The stride skips no aspect."""
    filters = settings.filters
    front = nn.Sequential(
        nn.Conv2d(1, filters, 2, stride=(1, settings.stride), padding=1),
        nn.Tanh(),
        nn.Conv2d(filters, filters, 2),
        nn.Tanh(),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Flatten(),
    )
    width = front(torch.zeros(1, 1, aspects, size)).shape[1]
    dense = nn.Linear(width, settings.factors)
    nn.init.ones_(dense.bias)  # or half of the factors would start dead
    return nn.Sequential(*front, dense, nn.ReLU())


class Adlrp(Network):
    kind = "adlrp"
    pretraining_reads = False
    feature_words: Tensor

    def __init__(self, settings: TowerSettings, words: int, dimensions: int, aspects: int) -> None:
        super().__init__(settings, words, dimensions, aspects)
        own = settings.adlrp
        self.size, self.width = dimensions, 1 + own.factors
        self.aspects = 1 if own.one_aspect else aspects
        self.sides = [side for side, name in enumerate(SIDES) if own.sides in ("both", name)]
        self.register_buffer("feature_words", torch.zeros(aspects, words + 1, dtype=torch.bool))
        semantic = own.features in ("all", "sem")
        self.levels = nn.ModuleList([Attention(dimensions), Attention(dimensions)] if semantic else [])
        self.pretrains = own.features in ("all", "senti")
        if self.pretrains:
            self.sentiment = SentimentNetwork(self.aspects, dimensions, len(self.sides))
        self.cnns = nn.ModuleList(convolutions(own, self.aspects, dimensions) for _ in self.sides)
        self.standardisers = nn.ModuleList(Standardiser(own.factors) for _ in self.sides)
        self.text_bias = nn.Parameter(torch.zeros(len(self.sides), own.factors, 1))
        self.scales = nn.Parameter(torch.zeros(own.factors))  # idle where only one side is read

    def break_symmetry(self) -> None:
        nn.init.constant_(self.scales, FIRST_SCALE)
        nn.init.normal_(self.text_bias, std=FIRST_BIAS_SPREAD)

    def shrink(self, share: float) -> None:
        for weight in (self.offset, self.scales, self.text_bias):
            weight.mul_(share)

    def read(self, texts: Texts) -> Tensor:
        """[review, sentence, (FACTS, summed feature words, state of the sentence-level GRU)]"""
        exists = texts.tokens.any(-1)
        aspects = texts.aspects.clamp(0, len(self.feature_words) - 1)
        tokens = texts.tokens[exists]
        words = self.vectors(tokens)
        blank = words.new_zeros(*exists.shape, self.size)
        featured = self.feature_words[aspects[exists][:, None], tokens]
        features = blank.masked_scatter(exists[..., None], (words * featured[..., None]).sum(1))
        states, scores = blank, blank.new_zeros(exists.shape)
        if self.levels and len(tokens):
            word_level, sentence_level = self.levels
            states, scores = word_level(words)
            weights = scores.masked_fill(tokens == 0, MASKED).softmax(1)
            sentences = blank.masked_scatter(exists[..., None], (states * weights[..., None]).sum(1))
            states, scores = sentence_level(sentences)
        facts = torch.stack([exists, aspects.clamp(max=self.aspects - 1), texts.intensities, scores], -1)
        return torch.cat([facts, features, states], -1)

    def encode(self, side: int, table: Tensor, view: View) -> Tensor:
        bias = self.bias(side, view)
        if side not in self.sides:
            return functional.pad(bias, (0, len(self.scales)))
        place = self.sides.index(side)
        sentences = functional.embedding(view.document, table.flatten(1)).view(len(bias), -1, table.shape[2])
        facts, features, states = torch.split(sentences, [FACTS, self.size, self.size], -1)
        membership, intensities = self._by_aspect(facts)
        by_aspect = membership @ features / self._length(facts)
        if self.levels:
            attention = facts[..., ATTENTION].masked_fill(facts[..., EXISTS] == 0, MASKED).softmax(1)
            by_aspect = by_aspect + (membership * attention[:, None]) @ states * self.aspects**0.5
        if self.pretrains:
            by_aspect = by_aspect + intensities * self.sentiment.weights[place]
        written = facts[..., EXISTS].detach().amax(1, keepdim=True)
        latent = self.dropout(self.standardisers[place](self.cnns[place](by_aspect[:, None]), written))
        return torch.cat([bias + latent @ self.text_bias[place], latent], -1)

    def head(self) -> dict[str, Tensor]:
        return {"offset": self.intercept + self.offset, "scales": self.scales}

    def pretraining_loss(self, table: Tensor, views: list[View], stars: Tensor) -> Tensor:
        facts = [table[..., :FACTS].detach()[views[side].document].flatten(1, 2) for side in self.sides]
        intensities = torch.stack([summed.squeeze(-1) for _, summed in map(self._by_aspect, facts)])
        return functional.cross_entropy(self.sentiment(intensities), stars.ceil().long() - 1)

    def _by_aspect(self, facts: Tensor) -> tuple[Tensor, Tensor]:
        """Which sentences each aspect has, and their summed intensity."""
        facts = facts.detach()
        aspects = torch.arange(self.aspects, device=facts.device)[:, None]
        membership = (facts[:, None, :, ASPECT] == aspects) * facts[:, None, :, EXISTS]
        return membership, membership @ facts[..., INTENSITY, None] / self._length(facts)

    def _length(self, facts: Tensor) -> Tensor:
        """Sums are divided by this, so that a long document does not saturate the CNN."""
        return (1 + facts[..., EXISTS, None].detach().sum(1, keepdim=True) / self.aspects).sqrt()
