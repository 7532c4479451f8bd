"""Keeps Feast's offline store level with the archive, from the outbox where it can and else by a replay."""

from collections.abc import Generator, Mapping, Sequence

import numpy as np
import polars as pl
import structlog

from features.feast.changes import has_history
from features.feast.history import History
from features.feast.layout import Row, View
from reviewcore.archive import Archive
from reviewcore.formats.facts import FACT
from reviewcore.formats.outbox import Outgoing
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store


class HistoryKeeper:
    def __init__(self, settings: Settings, archive: Archive, store: Store) -> None:
        self._settings, self._archive, self._store = settings, archive, store
        self._history = History(archive.storage)
        self._replay: Generator[None] | None = None
        self._purges = 0
        self.is_level = False

    def append(self, entries: Sequence[Outgoing]) -> None:
        """Call it once the archive has the entries."""
        if self._replay is None:
            if self._follows_on(entries):
                self._history.append(entries, self._archive.aspects)
            else:
                self._replay = self._replayed()
        self._compare()

    def catch_up(self) -> bool:
        """Does one step. Says whether it should be called again at once."""
        if self._replay is None:
            through, archived = self._history.through, self._archive.checkpoint().sequence
            # While the learner recovers, or the outbox holds entries, what is missing is on its way.
            is_behind = through < min(archived, Head.read(self._store).checkpoint.sequence)
            if through > archived or (is_behind and not self._store.outbox_length()):
                self._replay = self._replayed()
            else:
                self._history.skip_to(0)
        if replay := self._replay:
            self._replay = None  # after a failure it starts over
            if next(replay, True) is None:
                self._replay = replay
        self._compare()
        return self._replay is not None

    def latest(self, view: View, ids: Sequence[str]) -> list[Row]:
        return self._history.latest(view, ids)

    def erase(self, erasures: Mapping[str, int]) -> None:
        self._history.erase(erasures)
        self._purges += 1

    def thin_activity(self, before: float) -> None:
        self._history.thin_activity(before)

    def compact(self) -> bool:
        return self._history.compact()

    def close(self) -> None:
        if self._replay is not None:
            self._replay.close()

    def _compare(self) -> None:
        self.is_level = self._replay is None and self._history.through == self._archive.latest_sequence()

    def _follows_on(self, entries: Sequence[Outgoing]) -> bool:
        through = self._history.through
        fresh = [entry for entry in entries if entry.checkpoint.sequence > through]
        if through > self._archive.latest_sequence() or not all(map(has_history, fresh)):
            return False
        firsts = [np.frombuffer(entry.facts, FACT, 1)["sequence"][0] for entry in fresh if entry.facts]
        first = int(min(firsts, default=fresh[-1].checkpoint.sequence + 1)) if fresh else 0
        if first <= through + 1:
            return True
        skipped = self._archive.scan(through).filter(pl.col("sequence") < first)
        return skipped.select("sequence").head(1).collect().is_empty()

    def _replayed(self) -> Generator[None]:
        """The learner's own code works the profiles out again, in a state that is then thrown away."""
        from trainers.online.scratch import scratch_learner

        log = structlog.get_logger().bind(role="writer")
        log.info("filling Feast's offline store from the archive", events=self._archive.latest_sequence())
        self._history.clear()
        self._history.skip_to(0)
        with scratch_learner(self._settings) as learner:
            while self._history.through < (end := self._archive.latest_sequence()):
                purges = self._purges
                for events, facts, _ in self._archive.replay(self._history.through):
                    if events:
                        learner.learn(events, facts)
                        self._history.append([*filter(None, [learner.hand_over()])], self._archive.aspects)
                        learner.commit("", 0)
                    yield
                    if purges != self._purges:
                        break  # the open files still hold the erased users
                else:
                    self._history.skip_to(end)
        log.info("Feast's offline store is filled")
