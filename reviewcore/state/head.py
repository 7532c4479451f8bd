"""The state's summary: where the learner stands, what it counts, and which towers it holds."""

from typing import Literal

import msgspec
from msgspec import Struct

from reviewcore.formats.analysed import Loss, LossCause, Position
from reviewcore.formats.versions import FORMAT, decode_stored
from reviewcore.log import Fingerprint
from reviewcore.state.keys import HEAD_FIELD, MODEL_KEY
from reviewcore.store import Store

LOSSES_KEPT = 8
ALARMS_KEPT = 20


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


class Alarm(Struct, forbid_unknown_fields=True):
    time: float  # of the review that raised it
    reviews: int  # the live ones that had been scored by then


class Upgrade(Struct, forbid_unknown_fields=True):
    """How far the rows have been made anew in a later release's layout."""

    cleared: bool = False  # the rows of the earlier layout are gone
    through: int = 0  # the sequence of the last event that has been learned again


class Head(Struct, forbid_unknown_fields=True):
    checkpoint: Checkpoint = msgspec.field(default_factory=Checkpoint)
    events: int = 0  # accepted from producers: without re-analyses and directives
    reviews: int = 0
    users: int = 0
    items: int = 0
    clock: float = 0.0  # the stream's time
    backfilled: int = 0  # reviews that were sent long after their time
    drift_alarms: int = 0  # on live traffic; each asks for a retraining
    alarms: list[Alarm] = []  # the latest few
    towers: list[TowerStatus] = []  # those in use, and the latest few that no longer are
    offered: dict[str, int] = {}  # by kind: the highest version that was ever put in shadow
    policy: int = 0  # the checksum of the admin's rules, placements and experiments
    schema: str = ""  # the digest of the rows' layouts; the cell LAYOUTS has them in full
    upgrade: Upgrade | None = None
    format: int = FORMAT

    @property
    def model_version(self) -> str:
        active = sorted(f"+{tower.kind}.{tower.version}" for tower in self.towers if tower.state == "active")
        return "online" + "".join(active)

    @property
    def upgraded_share(self) -> float:
        return self.upgrade.through / max(self.checkpoint.sequence, 1) if self.upgrade else 1.0

    @classmethod
    def decode(cls, packed: bytes | None) -> "Head":
        return cls() if packed is None else decode_stored(packed, cls, "the stored state")

    @classmethod
    def read(cls, store: Store) -> "Head":
        return cls.decode(store.read([MODEL_KEY], [HEAD_FIELD])[0])
