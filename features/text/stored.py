"""What can be told of the stored text models without loading one, or Numba."""

from contextlib import suppress

from reviewcore.errors import NewerFormat
from reviewcore.registry import DamagedModel, Registry

KIND = "text"


class AspectCount:
    """Follows the number of places that the newest version's aspects take."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._version, self._count = registry, 0, 0

    def __call__(self) -> int:
        newest = max(self._registry.versions(KIND), default=0)
        if newest and newest != self._version:
            self._version = newest
            with suppress(DamagedModel, NewerFormat):
                details = self._registry.manifest(KIND, newest).details
                # In format 1 the topics' names are the aspects.
                self._count = len(details.get("aspects", {}).get("definitions", details.get("names", ())))
        return self._count
