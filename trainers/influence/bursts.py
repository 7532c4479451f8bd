"""The record of suspicious bursts, and an admin's verdicts on them."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from reviewcore.contract.events import Directive
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Int64, Record, Records
from reviewcore.state.keys import BURSTS_KEY, burst_cell
from reviewcore.state.state import Rows
from reviewcore.store import Store
from trainers.influence.limiter import MOST_SUSPECTS, Judgement, Pace
from trainers.pipeline.component import Batch, Component, part_in
from trainers.pipeline.rows import ModelRow

BurstState = Literal["open", "accepted", "removed"]


class StoredBurst(Struct, forbid_unknown_fields=True):
    item: str
    first: int  # the sequence of its first review, which is also its id
    last: int
    opened: float  # the time of the review that opened it
    reviews: int  # that were muted
    contrary: int = 0  # these two count from its opening on
    copies: int = 0
    state: BurstState = "open"


class Verdict(Struct, forbid_unknown_fields=True):
    """The body of a directive."""

    burst: int
    state: Literal["accepted", "removed"]
    users: list[int] = []  # the keys of those whose reviews get their influence back


class BurstEdits(Record):
    count: Int64  # tells a server when to read the bursts again


class Reweighing(NamedTuple):
    item: int
    users: list[int]
    muted: bool


_decode = msgspec.msgpack.Decoder(StoredBurst).decode


def read_bursts(store: Store) -> list[StoredBurst]:
    """Newest first."""
    return sorted(map(_decode, store.read_key(BURSTS_KEY).values()), key=lambda burst: -burst.last)


class Bursts(Component):
    name = "bursts"
    parts = {ModelRow: BurstEdits}
    reweighing: Reweighing | None = None  # for the learner to take, and to carry out at once

    def after_batch(self, batch: Batch) -> None:
        events, facts, steps = batch
        judged, paces = part_in(steps, Judgement), part_in(self.state.items.rows, Pace)
        first = np.flatnonzero(judged["is_first_suspect"])
        paces["since"][steps["item"][first]] = facts["sequence"][first]
        bursts: dict[int, StoredBurst] = {}
        for n in np.flatnonzero(judged["in_burst"]).tolist():
            pace = paces[steps["item"][n]]
            if judged["opens_burst"][n]:
                bursts[int(pace["since"])] = self._open(getattr(events[n], "item", ""), facts[n], pace)
            number = int(pace["burst"])
            if burst := bursts.get(number) or self._read(number):
                bursts[number] = burst
                burst.last, burst.reviews, burst.state = int(facts["sequence"][n]), burst.reviews + 1, "open"
                self._count_edit()
                burst.contrary += int(judged["is_contrary"][n])
                burst.copies += int(judged["is_copy"][n])
        for burst in bursts.values():
            self._write(burst)

    def obey(self, directive: Directive) -> None:
        verdict, item = msgspec.json.decode(directive.body, type=Verdict), id_key(directive.item or "")
        if burst := self._read(verdict.burst):
            burst.state = verdict.state
            self._count_edit()
            self._write(burst)
        if verdict.state == "accepted":
            (slots,) = self.state.load(Rows(self.state.items, np.array([item])))
            pace = part_in(self.state.items.rows, Pace)[slots.item()]
            pace["is_accepted"] |= pace["in_burst"] and pace["burst"] == verdict.burst
            self.reweighing = Reweighing(item, verdict.users, muted=False)

    def _open(self, item: str, fact: Records, pace: Records) -> StoredBurst:
        """The reviews that led up to it are muted after the event."""
        users = np.roll(pace["users"], -(pace["suspects"] % MOST_SUSPECTS))
        *earlier, _ = users[users != 0].tolist()
        self.reweighing = Reweighing(int(fact["item"]), earlier[::-1], muted=True)
        for name in ("by_time", "by_count"):  # or the burst would raise the pace that is allowed
            pace[name] = max(0.0, pace[name] - len(earlier))
        pace["burst"] = pace["since"]
        return StoredBurst(item, int(pace["since"]), 0, float(fact["time"]), len(earlier))

    def _count_edit(self) -> None:
        part_in(self.state.model, BurstEdits)["count"] += 1

    def _read(self, number: int) -> StoredBurst | None:
        (stored,) = self.state.read([burst_cell(number)])
        return _decode(stored) if stored else None

    def _write(self, burst: StoredBurst) -> None:
        self.state.uncommitted[burst_cell(burst.first)] = msgspec.msgpack.encode(burst)
