"""What can be told of the stored text models without loading one, or Numba."""

import time
from contextlib import suppress

from reviewcore.errors import NewerFormat
from reviewcore.registry import DamagedModel, Registry

KIND = "text"
REMOTE_LOOK_SECONDS = 1.0  # between listings of a registry in an object store


class AspectCount:
    """Follows the number of places that the newest version's aspects take."""

    def __init__(self, registry: Registry) -> None:
        self._registry, self._version, self._count = registry, 0, 0
        self._revision, self._next_look = 0, 0.0

    def __call__(self, revision: int = 0) -> int:
        """`revision` is that of the analyses at hand. New aspects come with a new one."""
        if (
            self._registry.folder.is_remote
            and revision <= self._revision
            and time.monotonic() < self._next_look
        ):
            return self._count
        newest = max(self._registry.versions(KIND), default=0)
        if newest and newest != self._version:
            with suppress(DamagedModel, NewerFormat):
                details = self._registry.manifest(KIND, newest).details
                # In format 1 the topics' names are the aspects.
                self._count = len(details.get("aspects", {}).get("definitions", details.get("names", ())))
            self._version = newest
        self._revision, self._next_look = (
            max(revision, self._revision),
            time.monotonic() + REMOTE_LOOK_SECONDS,
        )
        return self._count
