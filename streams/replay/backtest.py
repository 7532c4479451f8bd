"""Drives analysis, learning and the background jobs by event counts alone, so that a run repeats exactly."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from features.analyser import facts_of
from features.text.model import LatestTextModel, next_refresh
from reviewcore.archive import Archive
from reviewcore.contract.cursors import short_key
from reviewcore.contract.events import Event
from reviewcore.formats.facts import Kind, Records
from reviewcore.formats.outbox import Outgoing
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from streams.replay.trees import TreeCycle
from trainers.filters.unseen import Unseen
from trainers.jobs.text import Progress, TextTrainer
from trainers.online.learner import Learner
from trainers.online.scratch import scratch_learner
from trainers.pipeline.request import Filters, Request
from trainers.profiles.catalogue import cards_of
from trainers.ranking.linear import LinearRanker
from trainers.retrievers.trending import Trending

_ALL_VARIANTS = Filters(all_variants=True)  # since dumps repeat a review on each variant
# Events are analysed a piece at a time, in other threads, while those before them are learned.
_PIECE, _MOST_AHEAD = 1000, 20_000
# From here on a refresh of the text model runs beside the stream, as in the service, until the next is due.
_LARGE_STREAM = 20_000


class Lists(NamedTuple):
    served: list[str]
    trending: list[int]
    is_repeat: bool  # the event is a signal for its user's latest item, which the lists leave out


class Outcome(NamedTuple):
    events: Sequence[Event]
    facts: Records
    steps: Records
    lists: dict[int, Lists]  # by the event's index


class Backtest:
    def __init__(
        self, settings: Settings, learner: Learner, folder: Path, top: int, towers: bool, threads: Executor
    ) -> None:
        self.learner, self._top, self._threads = learner, top, threads
        self._archive = Archive(folder, durable=False, aspects=0)
        # Pinned, the text model is the one that a service with these settings would use.
        self._pinned = settings.learning.pinned
        self.text = LatestTextModel(
            Registry(settings.data_dir if self._pinned else folder), settings.text
        ).get()
        self._text_trainer = TextTrainer(self._archive, self.text, Progress(), with_topics=towers)
        self._refreshing: Future[None] | None = None
        self._text_due_at = math.inf if self._pinned else self._text_trainer.due_at
        self._unarchived: list[Outgoing] = []
        self._ids: dict[int, str] = {}  # of the items that were listed, by key
        self._latest_items: dict[int, int] = {}  # of each user's signals
        self._trees = TreeCycle(learner, Registry(folder), threads) if top and not self._pinned else None
        learner.pipeline.only(LinearRanker).learns = top > 0
        self.towers = None
        if towers and not self._pinned:
            from streams.replay.towers import TowerCycle

            self.towers = TowerCycle(settings, learner, self._archive, Registry(folder))

    def run(self, batches: Iterable[Sequence[Event]]) -> Iterator[Outcome]:
        checkpoint, events = self.learner.head.checkpoint, chain.from_iterable(batches)
        for first in events:
            while (room := self._due_at - checkpoint.sequence) <= 0:
                self._run_jobs()
            taken = [first, *islice(events, int(min(room, _MOST_AHEAD)) - 1)]
            pieces = [taken[at : at + _PIECE] for at in range(0, len(taken), _PIECE)]
            yield from map(self._learn, pieces, self._threads.map(facts_of, pieces, repeat(self.text)))

    def close(self) -> None:
        if self._trees:
            self._trees.close()

    @property
    def _due_at(self) -> float:
        return min(self._text_due_at, self.towers.due_at if self.towers else math.inf)

    def _learn(self, events: Sequence[Event], facts: Records) -> Outcome:
        pipeline = self.learner.pipeline
        trending, unseen = pipeline.only(Trending), pipeline.only(Unseen)
        facts["logged"] = math.inf
        users, items, kinds, lists = facts["user"], facts["item"], facts["kind"], {}

        def ask(n: int) -> None:
            user, item, kind = users.item(n), items.item(n), kinds.item(n)
            latest = None if kind == Kind.REVIEW else self._latest_items.get(user)
            if kind != Kind.REVIEW:
                self._latest_items[user] = item
            picks = pipeline.best_items(
                Request(user, self._top, _ALL_VARIANTS, shown=[short_key(latest)] if latest else ())
            )
            served = self._ids_of([pick.item for pick in picks])
            leaders = trending.leaders()
            baseline = unseen.first_unseen(user, leaders[leaders != latest] if latest else leaders, self._top)
            lists[n] = Lists(served, baseline, latest == item)

        steps = self.learner.learn(events, facts, ask if self._top else None)
        if self._trees:
            self._trees.step()
        self._settle()
        return Outcome(events, facts, steps, lists)

    def _ids_of(self, items: list[int]) -> list[str]:
        if unknown := [item for item in items if item not in self._ids]:
            cards = zip(unknown, cards_of(self.learner.state, unknown), strict=True)
            self._ids |= {item: card.item for item, card in cards if card}
        return [self._ids[item] for item in items if item in self._ids]

    def _settle(self) -> None:
        """The state is written only to make room, since no one else reads it."""
        if (outgoing := self.learner.hand_over()) and not self._pinned:
            self._unarchived.append(outgoing)
        if self.learner.state.overfull:
            self.learner.commit("", 0)

    def _run_jobs(self) -> None:
        sequence, trainer = self.learner.head.checkpoint.sequence, self._text_trainer
        if self._refreshing:
            self._refreshing.result()  # only one job at a time may use the archive
        if sequence < self._text_due_at and self.towers:
            self._archive.append(self._take_unarchived())
            self.towers.step(sequence, self.text)
        elif self._refreshing:
            self._refreshing, self.text, self._text_due_at = None, trainer.model, trainer.due_at
            self.learner.apply(trainer.reanalysis(trainer.progress.through))
        else:
            self._refreshing = self._threads.submit(self._refresh_text, self._take_unarchived(), sequence)
            self._text_due_at = next_refresh(sequence) if sequence > _LARGE_STREAM else sequence
        self._settle()

    def _refresh_text(self, unarchived: list[Outgoing], sequence: int) -> None:
        self._archive.append(unarchived)
        self._text_trainer.refresh(sequence)

    def _take_unarchived(self) -> list[Outgoing]:
        taken, self._unarchived = self._unarchived, []
        return taken


@contextmanager
def backtest(settings: Settings, top: int = 0, towers: bool = False) -> Iterator[Backtest]:
    with (
        scratch_learner(settings) as learner,
        TemporaryDirectory(prefix="reviewstream-") as folder,
        ThreadPoolExecutor(3) as threads,
        closing(Backtest(settings, learner, Path(folder), top, towers, threads)) as test,
    ):
        yield test
