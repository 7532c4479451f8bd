"""The one active learner: takes analysed messages once each, and commits what they changed atomically."""

import copy
from collections.abc import Sequence
from itertools import groupby

import msgspec
import numpy as np

from reviewcore.contract.events import DeleteUser, Directive, Event, Identify
from reviewcore.formats.analysed import Analysed, Reject
from reviewcore.formats.facts import COUNTS, FACT, PROFILE, Counts, Kind, id_key
from reviewcore.formats.outbox import Outgoing
from reviewcore.formats.records import Records, is_among, take
from reviewcore.formats.versions import FORMAT
from reviewcore.settings import Settings
from reviewcore.state import passed_over
from reviewcore.state.head import Checkpoint, Head
from reviewcore.state.owned import OwnedState
from reviewcore.state.passed_over import REASONS, Cause, PassedOver
from reviewcore.state.state import Outdated, Rows
from reviewcore.store import Store
from trainers.online.accounts import Accounts
from trainers.online.core import Core, Observer
from trainers.online.handover import Handover
from trainers.pipeline.component import Batch, part_in
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.rows import Action
from trainers.pipeline.schema import SCHEMA, STEP
from trainers.profiles.catalogue import cards_of
from trainers.profiles.feast_sums import ProfileChange
from trainers.ratings import tower_slots

_CAUSES = {
    Action.IGNORE: Cause.REPEAT,
    Action.REDATE: Cause.REPEAT,
    Action.OUTDATED: Cause.OUTDATED,
    Action.REFUSE: Cause.ERASED,
}
# Each of these is learned by itself, as it changes how the events after it are taken.
_TAKEN_ALONE = (Kind.DELETE_USER, Kind.LIFT_ERASURE, Kind.IDENTIFY, Kind.DIRECTIVE)
_REVISING = (Kind.REVIEW, Kind.DELETE_REVIEW, Kind.REANALYSIS, Kind.DIRECTIVE)
_NOT_FROM_PRODUCERS = (Kind.REANALYSIS, Kind.LIFT_ERASURE, Kind.DIRECTIVE)


class Learner:
    """Call `claim` first, and again after any failure."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    @property
    def head(self) -> Head:
        return self.state.head

    @property
    def needs_upgrade(self) -> bool:
        """If so, nothing may be learned until trainers.online.upgrade has run."""
        return self.head.schema != SCHEMA.digest or self.head.upgrade is not None

    def claim(self) -> None:
        """Takes the store over, and starts again from what it holds."""
        self.state = OwnedState(self._store, SCHEMA, self._settings.learning.cache_rows)
        self.pipeline = Pipeline(self.state, self._settings.components)
        self._handover = Handover()
        try:
            self.state.read_model()
        except Outdated:
            return
        self.head.format = FORMAT
        self._core = Core(self.pipeline, self._accept)
        self._accounts = Accounts(self._core, self.state)

    def apply(self, messages: Sequence[Analysed]) -> None:
        for is_command, run in groupby(messages, lambda message: message.command is not None):
            if is_command:
                for command in filter(None, (message.command for message in run)):
                    tower_slots.obey(self.state, command)
            else:
                self._apply_events([self._unseen(message) for message in run])

    def learn(self, events: Sequence[Event], facts: Records, observer: Observer | None = None) -> Records:
        """Learns events that are known to be new, and gives their steps. It sets their sequences."""
        # No event counts as later than its arrival, or one review could move the whole shop's clock.
        np.minimum(facts["time"], facts["logged"], out=facts["time"], where=facts["logged"] > 0)
        steps, start = [], 0
        for stop in [*np.flatnonzero(is_among(facts["kind"], _TAKEN_ALONE)).tolist(), len(facts)]:
            if start < stop:
                shifted = _shifted(observer, start) if observer else None
                run = self._accounts.redirected(events[start:stop], facts[start:stop])
                steps.append(self._core.learn(run, facts[start:stop], shifted))
            if stop < len(facts):
                steps.append(self._learn_alone(events[stop], facts[stop : stop + 1]))
            start = stop + 1
        return steps[0] if len(steps) == 1 else np.frombuffer(b"".join(map(np.ndarray.tobytes, steps)), STEP)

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
        return handover.outgoing(self.head.checkpoint)

    def commit(self, log: str, offset: int, wait: bool = True) -> None:
        """Writes rows, model, outbox and the position in the log, all or nothing. See OwnedState.commit."""
        checkpoint = self.summarise().checkpoint
        checkpoint.log, checkpoint.offset = log, offset
        outgoing = self.hand_over()
        self.state.commit(outgoing.pack() if outgoing else b"", wait)

    def summarise(self) -> Head:
        """Brings the head up to date with the model."""
        head = self.head
        head.reviews, head.users, head.items, head.clock = self.state.model[
            ["reviews", "users", "items", "clock"]
        ].item()
        head.towers = tower_slots.statuses(self.state)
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
        actions = self.learn(events, facts)["action"]
        if len(chosen := np.flatnonzero((actions < Action.ADD) | (actions == Action.REDATE))):
            sources = [message.source for message in messages for _ in message.events]
            self._pass_over([sources[n] for n in chosen.tolist()], take(facts, chosen), actions[chosen])
        for reject in (reject for message in messages for reject in message.rejects):
            if reject.user is not None and self._accounts.is_erased(id_key(reject.user)):
                reject = msgspec.structs.replace(reject, original=b"", user=None)
            self._reject(reject)

    def _pass_over(self, sources: list[str], facts: Records, actions: Records) -> None:
        messages: dict[tuple[str, int], PassedOver] = {}
        places = facts[["offset", "index", "logged"]].tolist()
        for source, (offset, index, logged), action in zip(sources, places, actions.tolist(), strict=True):
            if action == Action.REFUSE:
                self._reject(Reject("user", REASONS[Cause.ERASED], source, offset, index, logged, b"", None))
            if source:
                if (source, offset) not in messages:
                    messages[source, offset] = PassedOver(source, offset, logged)
                messages[source, offset].add(index, _CAUSES[action])
        passed_over.record(self.state, [*messages.values()])

    def _reject(self, reject: Reject) -> None:
        counts = self.head.checkpoint.rejected
        counts[reject.field] = counts.get(reject.field, 0) + 1
        self.head.checkpoint.rejected = dict(sorted(counts.items()))
        self._handover.rejects.append(reject)

    def _learn_alone(self, event: Event, facts: Records) -> Records:
        (event,) = self._accounts.redirected([event], facts)
        batch = Batch([event], facts, np.zeros(1, STEP))
        is_erased = bool(facts["user"].item()) and self._accounts.is_erased(facts["user"].item())
        if isinstance(event, DeleteUser):
            if is_erased != (facts["kind"].item() == Kind.DELETE_USER):
                self._erase(event, batch, not is_erased)
        elif isinstance(event, Directive):
            if not is_erased:
                self._obey(event, batch)
        elif is_erased:
            batch.steps["action"] = Action.REFUSE
        elif isinstance(event, Identify) and self._accounts.identify(event.user, event.visitor):
            batch.steps["action"] = Action.OBEY
            self._accept(batch)
            counts = part_in(self._accounts.row_of(facts["user"].item()), Counts)
            self._handover.counts["user"].add([event.user], counts, facts["sequence"])
        return batch.steps

    def _obey(self, directive: Directive, batch: Batch) -> None:
        """One that no component has a part in is still accepted, for the archive's readers."""
        batch.steps["action"] = Action.OBEY
        if directive.item:
            (batch.steps["item"],) = self.state.load(Rows(self.state.items, batch.facts["item"].copy()))
            self.state.items.mark_changed(batch.steps["item"])
        self._accept(batch)
        for component in self.pipeline.components:
            if component.name == directive.subject:
                component.obey(directive)
        self._core.reweigh()

    def _erase(self, event: DeleteUser, batch: Batch, erased: bool) -> None:
        """Or lifts an erasure. The user's visitors get erasures of their own, which the archive then has."""
        facts, user = batch.facts, batch.facts["user"].item()
        for visitor in [] if facts["sequence"].item() else self._accounts.visitors_of(user):
            theirs = facts.copy()
            theirs["user"] = id_key(visitor)
            if self._accounts.row_of(id_key(visitor))["alias"] == user:
                self._learn_alone(DeleteUser(visitor, event.time), theirs)
        batch.steps["action"] = Action.ERASE
        self._accept(batch)
        had_signals = any(part_in(self._accounts.row_of(user), Counts).item())
        _, pairs, steps = self._accounts.set_erased(user, erased)
        self.state.items.rows["revised"][steps["item"]] = facts["sequence"]
        items = [card.item if card else "" for card in cards_of(self.state, pairs["item"].tolist())]
        profiles = np.ascontiguousarray(part_in(steps, ProfileChange)["item_after"])
        self._handover.profiles["item"].add(items, profiles, facts["sequence"].repeat(len(items)))
        self._handover.profiles["user"].add([event.user], np.zeros(1, PROFILE), facts["sequence"])
        if had_signals:
            self._handover.counts["user"].add([event.user], np.zeros(1, COUNTS), facts["sequence"])

    def _accept(self, batch: Batch) -> Records:
        _, facts, steps = batch
        accepted = np.flatnonzero(steps["action"] >= Action.ADD)
        if len(accepted):
            checkpoint, sequences = self.head.checkpoint, facts["sequence"]
            if not sequences[accepted[0]]:
                sequences[accepted] = checkpoint.sequence + 1 + np.arange(len(accepted))
            checkpoint.sequence = max(checkpoint.sequence, int(sequences[accepted[-1]]))
            self.head.events += len(accepted) - int(
                is_among(facts["kind"][accepted], _NOT_FROM_PRODUCERS).sum()
            )
            about_items = accepted[
                (facts["item"][accepted] != 0) & is_among(facts["kind"][accepted], _REVISING)
            ]
            self.state.items.rows["revised"][steps["item"][about_items]] = sequences[about_items]
            self._handover.add(batch, accepted)
        return steps


def _shifted(observer: Observer, first: int) -> Observer:
    return lambda n: observer(first + n)
