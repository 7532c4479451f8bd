"""A tower's versions in the registry, as far as they can be handled without Torch."""

import safetensors.numpy

from reviewcore.errors import BadInput
from reviewcore.formats.analysed import Analysed, TowerOffer, TowerOrder
from reviewcore.registry import Registry
from reviewcore.settings.learning import LearningSettings
from reviewcore.state.head import Head, TowerStatus

# Marks the tensors of the light head, which are stored beside the network's.
HEAD_PREFIX = "served."


def in_use(head: Head) -> list[TowerStatus]:
    return [tower for tower in head.towers if tower.state in ("shadow", "active")]


def next_training(trained_through: int, settings: LearningSettings) -> int:
    """The sequence at which new events alone bring a retraining."""
    growth = min(max(trained_through // 2, settings.first_training), settings.retrain_after)
    return trained_through + growth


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
