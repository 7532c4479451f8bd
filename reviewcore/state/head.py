"""The state's summary: where the learner stands, what it counts, and which towers it holds."""

from typing import Literal

import msgspec
from msgspec import Struct

from reviewcore.errors import check_format
from reviewcore.formats.analysed import Position, format_of
from reviewcore.store import Store

FORMAT = 1  # of the whole state: the head, every row and the outbox
MODEL_KEY = b"model"
HEAD_FIELD = b"head"


class Checkpoint(Struct):
    """All that a learner needs beside the archive to go on from the log."""

    sequence: int = 0  # of the last accepted event
    log: str = ""  # the analysed topic's id
    offset: int = 0  # of the next message there
    sources: dict[str, Position] = {}
    rejected: dict[str, int] = {}  # by field


TowerState = Literal["empty", "shadow", "active", "declined", "rolled back", "replaced"]


class TowerStatus(Struct):
    kind: str
    version: int
    state: TowerState
    scored: int = 0  # reviews, none of which it was trained on
    gain: float = 0.0  # the mean fall in the blend's squared error


class Head(Struct):
    checkpoint: Checkpoint = msgspec.field(default_factory=Checkpoint)
    reviews: int = 0
    users: int = 0
    items: int = 0
    clock: float = 0.0  # the stream's time
    backfilled: int = 0  # reviews that were sent long after their time
    drift_alarms: int = 0  # on live traffic; each asks for a retraining
    towers: list[TowerStatus] = []  # those in use, and the latest few that no longer are
    offered: dict[str, int] = {}  # by kind: the highest version that was ever seated
    format: int = FORMAT

    @property
    def model_version(self) -> str:
        active = sorted(f"+{tower.kind}.{tower.version}" for tower in self.towers if tower.state == "active")
        return "online" + "".join(active)

    @classmethod
    def decode(cls, packed: bytes | None) -> "Head":
        if packed is None:
            return cls()
        check_format("the stored state", format_of(packed), FORMAT)
        return msgspec.msgpack.decode(packed, type=cls)

    @classmethod
    def read(cls, store: Store) -> "Head":
        return cls.decode(store.read([MODEL_KEY], [HEAD_FIELD])[0])
