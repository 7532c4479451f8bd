"""Drives analysis, learning and the background jobs by event counts alone, so that a run repeats exactly."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from features.analyser import facts_of
from features.text.model import LatestTextModel
from reviewcore.archive import Archive
from reviewcore.events import Event
from reviewcore.facts import Records
from reviewcore.outbox import Outgoing
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from trainers.jobs.text import Progress, TextTrainer
from trainers.online.learner import Learner, scratch_learner
from trainers.scoring.listing import best_items, cards_of, trending_items
from trainers.scoring.query import Filters

_NO_FILTERS = Filters()


class Lists(NamedTuple):
    served: list[str]
    trending: list[int]


class Outcome(NamedTuple):
    events: Sequence[Event]
    facts: Records
    steps: Records
    lists: dict[int, Lists]  # by the event's index


class Backtest:
    def __init__(self, settings: Settings, learner: Learner, folder: Path, top: int, towers: bool) -> None:
        self.learner, self._top = learner, top
        self._archive = Archive(folder, durable=False, aspects=0)
        # Pinned, the text model is the one that a service with these settings would use.
        self._pinned = settings.learning.pinned
        text = LatestTextModel(Registry(settings.data_dir if self._pinned else folder), settings.text).get()
        self.text = TextTrainer(self._archive, text, Progress())
        self._unarchived: list[Outgoing] = []
        self.towers = None
        if towers and not self._pinned:
            from streams.replay.towers import TowerCycle

            self.towers = TowerCycle(settings, learner, self._archive, Registry(folder))

    def run(self, events: Sequence[Event]) -> Iterator[Outcome]:
        checkpoint = self.learner.head.checkpoint
        while events:
            due = (
                math.inf
                if self._pinned
                else min(self.text.due_at, self.towers.due_at if self.towers else math.inf)
            )
            if checkpoint.sequence >= due:
                self._run_jobs()
                continue
            count = int(min(len(events), due - checkpoint.sequence))
            yield self._learn(events[:count])
            events = events[count:]

    def _learn(self, events: Sequence[Event]) -> Outcome:
        facts, core = facts_of(events, self.text.model), self.learner.core
        facts["logged"] = math.inf
        lists = {}

        def ask(n: int) -> None:
            user = int(facts["user"][n])
            cards = cards_of(core, [pick.item for pick in best_items(core, user, self._top, _NO_FILTERS)])
            lists[n] = Lists([card.item for card in cards if card], trending_items(core, user, self._top))

        steps = self.learner.learn(events, facts, ask if self._top else None)
        self._settle()
        return Outcome(events, facts, steps, lists)

    def _settle(self) -> None:
        """The state is written only to make room, since no one else reads it."""
        if (outgoing := self.learner.hand_over()) and not self._pinned:
            self._unarchived.append(outgoing)
        if self.learner.core.overfull:
            self.learner.commit("", 0)

    def _run_jobs(self) -> None:
        self._archive.append(self._unarchived)
        self._unarchived.clear()
        sequence = self.learner.head.checkpoint.sequence
        if sequence >= self.text.due_at:
            self.text.refresh(sequence)
            self.learner.apply(self.text.reanalysis(sequence))
        if self.towers and sequence >= self.towers.due_at:
            self.towers.step(sequence, self.text.model)
        self._settle()


@contextmanager
def backtest(settings: Settings, top: int = 0, towers: bool = False) -> Iterator[Backtest]:
    with scratch_learner(settings) as learner, TemporaryDirectory(prefix="reviewstream-") as folder:
        yield Backtest(settings, learner, Path(folder), top, towers)
