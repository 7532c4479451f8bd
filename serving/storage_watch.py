"""Whether this server reaches the object store, for the status and the metrics."""

import asyncio

from reviewcore.archive import Archive
from reviewcore.errors import Unavailable

LOOK_SECONDS = 3.0


class StorageWatch:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.problem = ""

    @property
    def is_up(self) -> bool | None:
        """None without an object store."""
        return not self.problem if self._archive.storage.is_remote else None

    async def keep_watching(self) -> None:
        while self._archive.storage.is_remote:
            try:
                await asyncio.to_thread(self._archive.refresh)
                self.problem = ""
            except Unavailable as error:
                self.problem = str(error)
            await asyncio.sleep(LOOK_SECONDS)
