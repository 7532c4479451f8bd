"""From a frame of reviews to what a network is shown of a user or an item."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from trainers.towers.heads import POOL
from trainers.towers.history import NONE, OTHER, Floats, Rows, Side, Visibility
from trainers.towers.network import Network, Texts, View
from trainers.towers.passages import SHRINKAGE, WRITTEN, Passages
from trainers.towers.ratings import Ratings
from trainers.towers.trifactor import Clusters

READ_AT_ONCE = 512  # reviews; it bounds memory


@dataclass(frozen=True)
class OwnerInputs:
    """What the visible reviews say of some users or items. Reviews are rows of the frame, or NONE."""

    statistics: Floats
    document: Rows
    cluster: Floats
    pool_documents: Rows
    pool_facts: Floats

    def with_summaries(self, passages: Passages, rows: Rows) -> Floats:
        """The bias term's inputs. `rows` are those of the document in `passages`."""
        summed = passages.summaries[rows].sum(1)
        return np.hstack([self.statistics, summed / (summed[:, WRITTEN, None] + SHRINKAGE)]).astype(
            np.float32
        )

    def words(self, passages: Passages) -> LinearOperator:
        """Each document's bag of words, averaged as its summaries are. `passages` has the whole frame."""
        rows = self.document + 1
        shares = np.repeat(1 / (passages.summaries[rows, WRITTEN].sum(1) + SHRINKAGE), rows.shape[1])
        starts, shape = np.arange(0, rows.size + 1, rows.shape[1]), (len(rows), len(passages.summaries))
        documents = sparse.csr_array((shares, rows.ravel(), starts), shape)
        return aslinearoperator(documents) @ aslinearoperator(passages.bags)


@dataclass(frozen=True)
class Lookup:
    ratings: Ratings
    clusters: Clusters | None  # None where no neighbours are needed
    document_reviews: int

    def inputs_of(self, side: Side, owners: Rows, visible: Visibility) -> OwnerInputs:
        history, others = self.ratings.histories[side], self.ratings.histories[OTHER[side]]
        statistics = self.ratings.statistics(side, owners, visible)
        document = history.latest(owners, visible, self.document_reviews)
        if self.clusters is None:
            return OwnerInputs(statistics, document, np.zeros(0), np.zeros(0, np.int64), np.zeros(0))
        pool = history.latest(owners, visible, POOL)
        filled = pool != NONE
        members, visibilities = np.where(filled, others.owners[pool], NONE), visible.widened()
        residuals = self.ratings.residuals[side][pool] * filled
        facts = np.dstack([filled, residuals, self.clusters.rows(OTHER[side], members, visibilities)])
        documents = others.latest(members, visibilities, self.document_reviews)
        return OwnerInputs(statistics, document, self.clusters.rows(side, owners, visible), documents, facts)


class DistinctReviews:
    """The distinct reviews in some documents, so that each is read once. The first is NONE."""

    def __init__(self, inputs: list[OwnerInputs], reviews: int) -> None:
        used = np.zeros(reviews + 1, bool)
        used[NONE + 1] = True
        for part in inputs:
            used[part.document + 1] = used[part.pool_documents + 1] = True
        self.reviews = np.flatnonzero(used) - 1
        self._places: Rows = used.cumsum() - 1

    def places(self, reviews: Rows) -> Rows:
        return self._places[reviews + 1]

    def view(self, inputs: OwnerInputs, statistics: Floats, network: Network) -> View:
        floats: Callable[[Floats], torch.Tensor] = network.offset.new_tensor
        document, pool_documents = (
            torch.as_tensor(self.places(reviews), device=network.offset.device)
            for reviews in (inputs.document, inputs.pool_documents)
        )
        return View(
            floats(statistics), document, floats(inputs.cluster), pool_documents, floats(inputs.pool_facts)
        )


def read(network: Network, passages: Passages, rows: Rows) -> torch.Tensor:
    def piece(part: Rows) -> torch.Tensor:
        tokens, aspects, intensities = (
            torch.as_tensor(column[part], device=network.offset.device)
            for column in (passages.tokens, passages.aspects, passages.intensities)
        )
        return network.read(Texts(tokens.long(), aspects.long(), intensities))

    return torch.cat([piece(rows[at : at + READ_AT_ONCE]) for at in range(0, len(rows), READ_AT_ONCE)])
