"""The one active learner: takes analysed messages once each, and commits what they changed atomically."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from reviewcore.contract.events import Event, Review
from reviewcore.formats.analysed import Analysed, Reject
from reviewcore.formats.facts import FACT, PROFILE, Kind, Records, id_key, take
from reviewcore.formats.outbox import Outgoing
from reviewcore.formats.versions import FORMAT
from reviewcore.settings import Settings
from reviewcore.state.head import MODEL_KEY, Checkpoint, Head
from reviewcore.store import Changes, Lease, Store
from reviewcore.store.sqlite import SqliteStore
from trainers.online import seats
from trainers.online.core import Core, Observer
from trainers.online.handover import Handover
from trainers.online.monitor import new_detector
from trainers.online.steps import ADD, FORGET, REFUSE, STEP, Batch
from trainers.scoring.cells import HEAD, MODEL_CELL, STAMP, Cell, JournalEntry, Stamp, journal_cell
from trainers.scoring.listing import cards_of

_BLEND_MEMORY, _RANKER_MEMORY = (MODEL_KEY, b"blend"), (MODEL_KEY, b"ranker")
_ERASED = "user was erased, and their events are refused until an admin lifts that"


class Learner:
    """Call `claim` first, and again after any failure."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._cache_rows = settings.learning.cache_rows

    @property
    def head(self) -> Head:
        return self.core.head

    def claim(self) -> None:
        """Takes the store over, and starts again from what it holds."""
        Head.read(self._store)  # a newer format is refused before anything is written
        self._lease = self._store.claim()
        self.core = core = Core(self._store, self._cache_rows)
        blend, ranker = core.read_model([_BLEND_MEMORY, _RANKER_MEMORY])
        if blend and ranker:
            core.blend_memory = np.frombuffer(bytearray(blend), core.blend_memory.dtype)
            core.ranker_memory = np.frombuffer(bytearray(ranker), core.ranker_memory.dtype)
        core.head.format = FORMAT
        self._handover = Handover()
        self._written: dict[Cell, bytes] = {}

    def apply(self, messages: Sequence[Analysed]) -> None:
        for is_command, run in groupby(messages, lambda message: message.command is not None):
            if is_command:
                for command in filter(None, (message.command for message in run)):
                    seats.obey(self.core, command)
            else:
                self._apply_events([self._unseen(message) for message in run])

    def learn(self, events: Sequence[Event], facts: Records, observer: Observer | None = None) -> Records:
        """Learns events that are known to be new, and gives their steps. It sets their sequences."""
        breaks = np.flatnonzero((facts["kind"] == Kind.DELETE_USER) | (facts["kind"] == Kind.LIFT_ERASURE))
        steps, start = [], 0
        for stop in [*breaks.tolist(), len(facts)]:
            if start < stop:
                shifted = _shifted(observer, start) if observer else None
                steps.append(
                    self._accept(
                        events[start:stop], self.core.learn(events[start:stop], facts[start:stop], shifted)
                    )
                )
            if stop < len(facts):
                steps.append(
                    self._accept(events[stop : stop + 1], self._erase(events[stop], facts[stop : stop + 1]))
                )
            start = stop + 1
        return (
            steps[0] if len(steps) == 1 else np.frombuffer(b"".join(part.tobytes() for part in steps), STEP)
        )

    def restore(self, events: Sequence[Event], facts: Records, checkpoint: Checkpoint | None) -> None:
        """Learns archived events again, under the sequences that they have, and commits."""
        new = np.flatnonzero(facts["sequence"] > self.head.checkpoint.sequence)
        self.learn([events[n] for n in new.tolist()], take(facts, new))
        if checkpoint and checkpoint.sequence >= self.head.checkpoint.sequence:
            self.head.checkpoint = copy.deepcopy(checkpoint)
        self.commit(self.head.checkpoint.log, self.head.checkpoint.offset)

    def hand_over(self) -> Outgoing | None:
        """What has happened since the last call, for Feast and the archive."""
        handover, self._handover = self._handover, Handover()
        return handover.outgoing(self.core)

    def commit(self, log: str, offset: int) -> None:
        """Writes rows, model, outbox and the position in the log, all or nothing."""
        core, head = self.core, self.summarise()
        head.checkpoint.log, head.checkpoint.offset = log, offset
        outgoing = self.hand_over()
        changes = Changes(outbox=outgoing.pack() if outgoing else b"")
        journal = []
        for table in core.tables:
            keys, homes, values = table.take_changed()
            changes.keys += table.stored_keys(homes)
            changes.fields += table.stored_fields(keys)
            changes.values += values
            if table in core.shared:
                journal.append(keys.tobytes())
        stamp = Stamp(self._lease.epoch, self._lease.commits + 1)
        singles = {
            HEAD: msgspec.msgpack.encode(head),
            MODEL_CELL: core.model.tobytes(),
            _BLEND_MEMORY: core.blend_memory.tobytes(),
            _RANKER_MEMORY: core.ranker_memory.tobytes(),
            STAMP: msgspec.msgpack.encode(stamp),
        }
        core.uncommitted |= {
            cell: value for cell, value in singles.items() if value != self._written.get(cell)
        }
        core.uncommitted[journal_cell(stamp.commit)] = msgspec.msgpack.encode(JournalEntry(stamp, journal))
        for (key, name), value in core.uncommitted.items():
            changes.put(key, name, value)
        self._lease = self._store.commit(self._lease, changes)
        self._written = singles
        core.uncommitted.clear()
        core.make_room()

    def summarise(self) -> Head:
        """Brings the head up to date with the model."""
        head, model = self.head, self.core.model
        head.reviews, head.users, head.items = (int(model[name][0]) for name in ("reviews", "users", "items"))
        head.clock, head.towers = float(model["clock"][0]), seats.statuses(self.core)
        return head

    def _unseen(self, message: Analysed) -> Analysed:
        """The message without what was delivered before."""
        if not message.source:
            return message
        sources = self.head.checkpoint.sources
        reached = sources.get(message.source, (0, 0))
        sources[message.source] = max(reached, message.resume)
        facts = message.records()
        rejects = [reject for reject in message.rejects if (reject.offset, reject.index) >= reached]
        offsets, indexes = facts["offset"], facts["index"]
        old = int(
            np.count_nonzero((offsets < reached[0]) | ((offsets == reached[0]) & (indexes < reached[1])))
        )
        return Analysed(message.events[old:], message.facts[old * FACT.itemsize :], rejects, message.source)

    def _apply_events(self, messages: list[Analysed]) -> None:
        events = [event for message in messages for event in message.events]
        facts = np.frombuffer(bytearray().join(message.facts for message in messages), FACT)
        refused = np.flatnonzero(self.learn(events, facts)["verdict"] == REFUSE).tolist()
        sources = [message.source for message in messages for _ in message.events] if refused else []
        for n in refused:
            offset, index, logged = facts[n][["offset", "index", "logged"]].tolist()
            self._reject(Reject("user", _ERASED, sources[n], offset, index, logged, b"", None))
        for reject in (reject for message in messages for reject in message.rejects):
            if reject.user is not None and self.core.is_erased(id_key(reject.user)):
                reject = msgspec.structs.replace(reject, original=b"", user=None)
            self._reject(reject)

    def _reject(self, reject: Reject) -> None:
        counts = self.head.checkpoint.rejected
        counts[reject.field] = counts.get(reject.field, 0) + 1
        self.head.checkpoint.rejected = dict(sorted(counts.items()))
        self._handover.rejects.append(reject)

    def _erase(self, event: Event, facts: Records) -> Batch:
        """A user's erasure, or its lifting."""
        steps, blank = np.zeros(1, STEP), np.zeros(1, PROFILE)
        user, erased = int(facts["user"][0]), bool(facts["kind"][0] == Kind.DELETE_USER)
        if erased != self.core.is_erased(user):
            steps["verdict"] = FORGET
            items = self.core.set_erased(user, erased)
            cards = zip(items, cards_of(self.core, items), strict=True)
            self._handover.items |= {key: card.item for key, card in cards if card}
            self._handover.users[user] = getattr(event, "user", "")
        return Batch(facts, steps, blank, blank)

    def _accept(self, events: Sequence[Event], batch: Batch) -> Records:
        accepted = np.flatnonzero(batch.steps["verdict"] >= ADD)
        if len(accepted):
            checkpoint, sequences = self.head.checkpoint, batch.facts["sequence"]
            if not sequences[accepted[0]]:
                sequences[accepted] = checkpoint.sequence + 1 + np.arange(len(accepted))
            checkpoint.sequence = int(sequences[accepted[-1]])
            kinds = batch.facts["kind"][accepted]
            self.head.events += int(np.count_nonzero((kinds != Kind.REANALYSIS) & (kinds != Kind.DIRECTIVE)))
            self._handover.add(events, batch, accepted)
        return batch.steps


def _shifted(observer: Observer, first: int) -> Observer:
    return lambda n: observer(first + n)


class _ScratchStore(SqliteStore):
    """Often the whole state fits in the cache. Then nothing is ever stored, and nothing need be looked up."""

    _is_empty = True

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        return [None] * len(keys) if self._is_empty else super().read(keys, fields)

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        self._is_empty = False
        return super().commit(lease, changes)


@contextmanager
def scratch_learner(settings: Settings) -> Iterator[Learner]:
    """A learner whose state lasts as long as the block."""
    with (
        TemporaryDirectory(prefix="reviewstream-") as folder,
        closing(_ScratchStore(Path(folder) / "state.db", durable=False)) as store,
    ):
        learner = Learner(store, settings)
        learner.claim()
        yield learner


def warm_up() -> None:
    """Compiles or loads every kernel, so that no event waits for one."""
    facts = np.zeros(1, FACT)
    facts[["kind", "user", "item", "rating"]] = (Kind.REVIEW, 1, 1, 5)
    with scratch_learner(Settings.model_construct()) as learner:
        learner.learn([Review("", "")], facts)
        learner.commit("", 0)
    new_detector()
