"""The towers' two jobs, which need Torch: training a version, and keeping its encodings fresh."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.contract import wire
from reviewcore.contract.answers import Side
from reviewcore.formats.analysed import Analysed, Encodings
from reviewcore.formats.facts import id_key
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings.towers import TowerSettings
from reviewcore.state.head import Head
from trainers.jobs.corpus import IS_ERASURE, changes, erased_since, standing
from trainers.jobs.versions import HEAD_PREFIX, in_use, offer
from trainers.towers.heads import KINDS
from trainers.towers.training import Budget, Tower, train

_SIDES: tuple[Side, ...] = ("user", "item")
_KEY_BYTES = 16  # of an encoding's key in a message, with its framing


def load_tower(registry: Registry, kind: str, version: int) -> Tower:
    manifest, tensors = registry.load(kind, version)
    network = {name: tensor for name, tensor in tensors.items() if not name.startswith(HEAD_PREFIX)}
    return Tower.restore(kind, network, manifest.details)


def train_version(
    kind: str, archive: Archive, registry: Registry, text: TextModel, settings: TowerSettings, budget: Budget
) -> int:
    """Starts from the newest version, unless that one is damaged or learned from a user since erased."""
    through = afresh_through = archive.checkpoint().sequence
    reviews = standing(changes(archive, 0, settings.most_reviews))
    previous = None
    for version in registry.versions(kind)[-1:]:
        with suppress(DamagedModel):
            began = registry.manifest(kind, version).details["afresh_through"]
            if not erased_since(archive, began):
                previous, afresh_through = load_tower(registry, kind, version), began
    tower = train(kind, reviews, text, settings, previous=previous, budget=budget, causal=True)
    data = {
        "reviews": len(reviews),
        "first_sequence": reviews["sequence"][0],
        "through": max(through, reviews["sequence"][-1]),
        "first_time": reviews["time"].min(),
        "last_time": reviews["time"].max(),
    }
    tensors = tower.tensors | {HEAD_PREFIX + name: tensor for name, tensor in tower.head.items()}
    return registry.publish(kind, tensors, tower.details | {"data": data, "afresh_through": afresh_through})


class Encoder:
    """Offers new versions, and encodes whoever has new reviews. It keeps the latest reviews in memory."""

    def __init__(self, archive: Archive, registry: Registry, settings: TowerSettings) -> None:
        self._archive, self._registry, self._most = archive, registry, settings.most_reviews
        self._reviews: pl.DataFrame | None = None
        self._through = 0
        self._towers: dict[tuple[str, int], Tower] = {}

    def messages(self, head: Head, text: TextModel) -> list[Analysed]:
        """The head must show every earlier message of this encoder."""
        reviews, touched = self._catch_up()
        wanted = [(tower.kind, tower.version) for tower in in_use(head)]
        messages = []
        for kind in KINDS:
            newest = max(self._registry.versions(kind), default=0)
            if newest > head.offered.get(kind, 0):
                with suppress(DamagedModel):
                    messages.append(offer(self._registry, kind, newest))
                    displaced = [
                        (t.kind, t.version) for t in head.towers if (t.kind, t.state) == (kind, "shadow")
                    ]
                    wanted = [*(name for name in wanted if name not in displaced), (kind, newest)]
        known, self._towers = self._towers, {}
        for kind, version in wanted:
            with suppress(DamagedModel):
                tower = known.get((kind, version)) or load_tower(self._registry, kind, version)
                pairs = touched if (kind, version) in known else reviews
                self._towers[kind, version] = tower
                messages += _encodings(tower, version, pairs, reviews, text)
        return messages

    def _catch_up(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The latest reviews, and the pairs that changed since the last call."""
        new = changes(self._archive, self._through, self._most)
        held = new.clear() if self._reviews is None else self._reviews
        erased = held.join(new.filter(IS_ERASURE), on="user", how="semi")
        if len(new):
            self._through, held = (
                new["sequence"][-1],
                standing(pl.concat([held, new])).tail(self._most),
            )
        self._reviews = held
        return held, pl.concat([new.filter(~IS_ERASURE), erased])


def _encodings(
    tower: Tower, version: int, pairs: pl.DataFrame, reviews: pl.DataFrame, text: TextModel
) -> Iterator[Analysed]:
    size = np.dtype(np.float16).itemsize * tower.network.width + _KEY_BYTES
    for side in _SIDES if len(pairs) else ():
        ids = pairs[side].unique(maintain_order=True).to_list()
        vectors = (vector.tobytes() for vector in tower.encode(side, ids, reviews, text))
        for group in wire.in_messages(zip(map(id_key, ids), vectors, strict=True), lambda _: size):
            keys, packed = zip(*group, strict=True)
            yield Analysed(command=Encodings(tower.kind, version, side, list(keys), list(packed)))
