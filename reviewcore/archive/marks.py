"""How far a follow-up job has come through the archive, kept so that a crash only repeats work."""

from pathlib import Path

import msgspec

from reviewcore.errors import check_format
from reviewcore.system.files import written_whole

FORMAT = 1


class Mark:
    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self) -> int:
        if not self.path.exists():
            return 0
        stored = msgspec.json.decode(self.path.read_bytes())
        check_format(str(self.path), stored["format"], FORMAT)
        return int(stored["through"])

    def set(self, through: int) -> None:
        with written_whole(self.path) as draft:
            draft.write_bytes(msgspec.json.encode({"format": FORMAT, "through": through}))
