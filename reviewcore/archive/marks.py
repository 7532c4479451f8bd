"""How far a follow-up job has come through the archive, kept so that a crash only repeats work."""

import msgspec

from reviewcore.errors import check_format
from reviewcore.storage import Folder

FORMAT = 1


class Mark:
    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self.name = folder, name

    def get(self) -> int:
        try:
            stored = msgspec.json.decode(self._folder.read(self.name)[0])
        except FileNotFoundError:
            return 0
        check_format(f"{self._folder}/{self.name}", stored["format"], FORMAT)
        return int(stored["through"])

    def set(self, through: int) -> None:
        self._folder.write(self.name, msgspec.json.encode({"format": FORMAT, "through": through}))
