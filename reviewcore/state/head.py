"""The state's summary: where the learner stands, what it counts, and which towers it holds."""

from typing import Literal

import msgspec
from msgspec import Struct

from reviewcore.formats.analysed import Loss, LossCause, Position
from reviewcore.formats.versions import FORMAT, decode_stored
from reviewcore.log import Fingerprint
from reviewcore.store import Store

MODEL_KEY = b"model"
HEAD_FIELD = b"head"
LOSSES_KEPT = 8


class Checkpoint(Struct, forbid_unknown_fields=True):
    """All that a learner needs beside the archive to go on from the log."""

    sequence: int = 0  # of the last accepted event
    log: str = ""  # the analysed topic's id
    offset: int = 0  # of the next message there
    sources: dict[str, Position] = {}
    rejected: dict[str, int] = {}  # by field
    fingerprints: dict[str, Fingerprint | None] = {}  # of the last message learned, by source
    last_analysed: Fingerprint | None = None  # of the message before `offset`
    lost: dict[LossCause, int] = {}  # messages, in all
    losses: list[Loss] = []  # the latest few

    def position_in(self, source: str) -> tuple[Position, Fingerprint | None]:
        return self.sources.get(source, (0, 0)), self.fingerprints.get(source)

    def position_in_analysed(self, identity: str) -> tuple[int, Fingerprint | None]:
        return (self.offset, self.last_analysed) if identity == self.log else (0, None)

    def record(self, loss: Loss) -> None:
        self.lost[loss.cause] = self.lost.get(loss.cause, 0) + loss.messages
        self.losses = [*self.losses, loss][-LOSSES_KEPT:]


TowerState = Literal["empty", "shadow", "active", "declined", "rolled back", "replaced"]


class TowerStatus(Struct, forbid_unknown_fields=True):
    kind: str
    version: int
    state: TowerState
    scored: int = 0  # reviews, none of which it was trained on
    gain: float = 0.0  # the mean fall in the blend's squared error


class Head(Struct, forbid_unknown_fields=True):
    checkpoint: Checkpoint = msgspec.field(default_factory=Checkpoint)
    events: int = 0  # accepted from producers: without re-analyses and directives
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
        return cls() if packed is None else decode_stored(packed, cls, "the stored state")

    @classmethod
    def read(cls, store: Store) -> "Head":
        return cls.decode(store.read([MODEL_KEY], [HEAD_FIELD])[0])
