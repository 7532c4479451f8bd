"""A trained model: it stores itself, and encodes any user or item without retraining."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray

from features.text.model import TextModel
from reviewcore.errors import check_format
from reviewcore.registry import DamagedModel, Tensors
from reviewcore.settings.towers import TowerSettings
from trainers.towers.adlrp import Adlrp
from trainers.towers.history import NONE, SIDES, Side, Visibility
from trainers.towers.inputs import DistinctReviews, Lookup, OwnerInputs, read
from trainers.towers.network import Network, seeded, torch_threads
from trainers.towers.passages import Passages, openings, words_of
from trainers.towers.ranm import Ranm
from trainers.towers.ratings import GlobalStars, Ratings
from trainers.towers.trifactor import Clusters

FORMAT = 1
NETWORKS: dict[str, type[Adlrp] | type[Ranm]] = {"adlrp": Adlrp, "ranm": Ranm}
ENCODED_AT_ONCE = 2_048  # bounds memory


@dataclass(frozen=True)
class Tower:
    network: Network
    settings: TowerSettings
    vocabulary: list[str]
    aspects: int
    norms: GlobalStars
    causal: bool
    metrics: dict[str, Any]

    @property
    def kind(self) -> str:
        return self.network.kind

    @property
    def trusted(self) -> bool:
        """Whether the network adds anything to the bias terms."""
        return bool(self.metrics["trust"])

    @property
    def head(self) -> Tensors:
        """The weights for `heads.predict`."""
        return _arrays(self.network.head())

    @property
    def tensors(self) -> Tensors:
        return _arrays(self.network.state_dict())

    @property
    def details(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            # The vectors are among the tensors, and another machine may not have the file.
            "settings": self.settings.model_dump(mode="json", exclude={"glove"}),
            "vocabulary": self.vocabulary,
            "aspects": self.aspects,
            "norms": self.norms._asdict(),
            "causal": self.causal,
            "metrics": self.metrics,
        }

    @classmethod
    def restore(cls, kind: str, tensors: Tensors, details: dict[str, Any]) -> Self:
        try:
            check_format(f"the {kind} model", details["format"], FORMAT)
            settings, vocabulary = TowerSettings(**details["settings"]), details["vocabulary"]
            dimensions = tensors["vectors.weight"].shape[1]
            with seeded(np.random.default_rng(0)):  # or it would draw from a training in another thread
                network = NETWORKS[kind](settings, len(vocabulary), dimensions, details["aspects"])
            network.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
            rest = details["aspects"], GlobalStars(**details["norms"]), details["causal"], details["metrics"]
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise DamagedModel(f"the {kind} model's parts do not fit: {str(error).splitlines()[0]}") from None
        return cls(network.eval(), settings, vocabulary, *rest)

    def lookup(self, ratings: Ratings, neighbours: bool = True) -> Lookup:
        clusters = None
        if neighbours and isinstance(self.network, Ranm):
            clusters = Clusters(ratings, self.network.bases.cpu().numpy())
        return Lookup(ratings, clusters, self.settings.document_reviews)

    def passages(self, reviews: pl.Series, text: TextModel) -> Passages:
        documents = openings(reviews)
        passages = Passages.of(documents, words_of(documents), self.vocabulary, text)
        passages.weigh_words(self.network.word_weights.cpu().numpy())
        return passages

    @torch.no_grad()
    @torch_threads(1)
    def encode(
        self, side: Side, ids: Sequence[str], reviews: pl.DataFrame, text: TextModel
    ) -> NDArray[np.float16]:
        """A row for each id, from `reviews` in log order. One with no review there gets zeros."""
        reviews = one_a_pair(reviews)
        if reviews.is_empty() or not len(ids):
            return np.zeros((len(ids), self.network.width), np.float16)
        ratings = Ratings(reviews, self.norms, len(reviews), self.causal)
        lookup = self.lookup(ratings, neighbours=self.trusted)
        everyone = ratings.histories[side].find(pl.Series(ids, dtype=pl.String))
        encodings = []
        for start in range(0, len(ids), ENCODED_AT_ONCE):
            owners = everyone[start : start + ENCODED_AT_ONCE]
            visible = Visibility(np.full_like(owners, len(reviews)), np.full_like(owners, NONE))
            inputs = lookup.inputs_of(side, owners, visible)
            encodings.append(self._encoded(SIDES.index(side), inputs, reviews["words"], text).half().cpu())
        return torch.cat(encodings).numpy()

    def _encoded(self, side: int, inputs: OwnerInputs, words: pl.Series, text: TextModel) -> torch.Tensor:
        network, distinct = self.network, DistinctReviews([inputs], len(words))
        passages = self.passages(words.gather(distinct.reviews[1:]), text)
        view = distinct.view(
            inputs, inputs.with_summaries(passages, distinct.places(inputs.document)), network
        )
        if not self.trusted:  # the head would multiply all the rest by 0
            return torch.nn.functional.pad(network.bias(side, view), (0, network.width - 1))
        return network.encode(side, read(network, passages, np.arange(len(distinct.reviews))), view)


def one_a_pair(reviews: pl.DataFrame) -> pl.DataFrame:
    return reviews.unique(["user", "item"], keep="last", maintain_order=True)


def _arrays(tensors: dict[str, torch.Tensor]) -> Tensors:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
