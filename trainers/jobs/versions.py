"""A tower's versions in the registry, as far as they can be handled without Torch."""

import safetensors.numpy

from reviewcore.errors import BadInput
from reviewcore.formats.analysed import Analysed, TowerOffer, TowerOrder
from reviewcore.registry import Registry
from reviewcore.state.head import Head, TowerStatus
from trainers.ratings.gate import LEAST_GAIN
from trainers.towers.heads import KINDS

# Marks the tensors of the light head, which are stored beside the network's.
HEAD_PREFIX = "served."


def in_use(head: Head) -> list[TowerStatus]:
    """Of the towers, without the tree ranker."""
    return [tower for tower in head.towers if tower.kind in KINDS and tower.state in ("shadow", "active")]


def newest_helps(head: Head) -> bool:
    """Whether a tower of the last training is active, with a gain that is worth another training."""
    newest = (tower for tower in in_use(head) if tower.version == head.offered.get(tower.kind))
    return any(tower.state == "active" and tower.gain >= LEAST_GAIN for tower in newest)


def offer(registry: Registry, kind: str, version: int) -> Analysed:
    """Reads the whole version, so that a damaged one is never offered."""
    _, tensors = registry.load(kind, version)
    head = {name.removeprefix(HEAD_PREFIX): tensors[name] for name in tensors if name.startswith(HEAD_PREFIX)}
    return Analysed(command=TowerOffer(kind, version, safetensors.numpy.save(head)))


def promotion(registry: Registry, kind: str, version: int) -> list[Analysed]:
    if version not in registry.versions(kind):
        raise BadInput(f"the registry has no version {version} of {kind}")
    return [offer(registry, kind, version), Analysed(command=TowerOrder(kind, version, "promote"))]


def rollback(registry: Registry, head: Head, kind: str) -> tuple[list[Analysed], int | None]:
    """Takes the active version out of service. Also gives the one that it replaced, which returns."""
    versions = {tower.state: tower.version for tower in head.towers if tower.kind == kind}
    if "active" not in versions:
        raise BadInput(f"no version of {kind} is active")
    messages = [Analysed(command=TowerOrder(kind, versions["active"], "roll back"))]
    if (earlier := versions.get("replaced")) is None or earlier not in registry.versions(kind):
        return messages, None
    return messages + promotion(registry, kind, earlier), earlier
