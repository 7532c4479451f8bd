"""What the endpoints of one server process share: its models, and its ways to the back ends."""

import asyncio
import select
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar, TypeVarTuple

from features.feast.profiles import ProfileReader
from features.insights import Insights
from features.text.aspects.model import AspectModel
from features.text.model import LatestTextModel, TextModel
from reviewcore.archive import Archive
from reviewcore.archive.served import ServedLists
from reviewcore.backends import open_storage
from reviewcore.contract.answers import Page, Prediction, Profile, Side
from reviewcore.errors import Unavailable
from reviewcore.log import Log
from reviewcore.monitoring import progress
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store
from reviewcore.system.access import Gate
from serving.analysis import Analysis
from serving.batcher import Batcher
from serving.breaker import Breaker
from serving.bulk import BulkQueue
from serving.http.tally import Tally
from serving.insights import InsightsThread
from serving.intake import Intake
from serving.recording import Recorder
from serving.refusals import RefusedRequests
from serving.storage_watch import StorageWatch
from trainers.pipeline.request import Filters
from trainers.scoring.recommender import Recommender
from trainers.steering.recording import Recording

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# Such a backlog lasts longer than this, and counting it for every caller would slow the workers.
LARGE_BACKLOG, BACKLOG_SECONDS = 15_000, 0.5


class Service:
    """Scoring runs on the event loop. Each slower back end has its own threads, so none holds up another."""

    def __init__(
        self, settings: Settings, log: Log, store: Store, tally: Tally, loading: int | None = None
    ) -> None:
        self.settings, self.log, self.store, self.tally = settings, log, store, tally
        self._loading = loading
        self.started = time.time()
        self.gate = Gate(settings)
        self.archive = Archive(open_storage(settings))
        self.storage = StorageWatch(self.archive)
        self.served, recording = ServedLists(open_storage(settings)), Recording(settings.outcomes.record)
        self.recommender = Recommender(store, settings, lambda: self.text.get().aspect_names, recording)
        self.text = LatestTextModel(Registry(open_storage(settings)), settings.text)
        self.analysis = Analysis(self.text, settings.text)
        self._profiles = ProfileReader(settings)

        self.on_store = Breaker("store", lambda: Head.read(store), seconds=4)
        self.on_log = Breaker("log", lambda: log.spans("reviews"), seconds=15)
        self.on_both = Breaker("log or the store", lambda: progress.pending(log, store), seconds=4)

        self.refused = RefusedRequests(store, self.on_store)
        self.intake = Intake(settings.server, log, store, self.on_log, self.on_store, self.on_both)
        self.insights = InsightsThread(
            Insights(self.archive, store), self.text, self.recommender, self.on_store
        )
        self.recorder = Recorder(recording, self.served, self.recommender, self.on_store, tally)
        self.bulk = BulkQueue(tally)
        self.predictions = Batcher(self._predict)
        self.first_pages = Batcher(self._recommend)
        self._pending = Batcher(self._read_pending)
        self._last_pending, self._pending_holds_until = 0, 0.0

    def warm_up(self) -> None:
        self.recommender.warm_up()
        _warm_up_text(self.text.get())
        self._profiles.warm_up()

    def workers_are_loading(self) -> bool:
        """Those of the `up` that started this server. A closed pipe can be read."""
        if self._loading is not None and select.select([self._loading], [], [], 0)[0]:
            self._loading = None
        return self._loading is not None

    async def profile(self, side: Side, name: str) -> Profile | None:
        """From Feast, which an erasure reaches a moment after the state."""
        if side == "user" and await self.on_store.here(self.recommender.is_erased, name):
            return None
        return await self.on_store.here(self._read_profile, side, name)

    async def pending(self) -> int:
        """Never 0 while the log cannot be asked, since nothing then shows that all of it is learned."""
        if time.monotonic() < self._pending_holds_until:
            return self._last_pending
        with suppress(Unavailable):
            return await self._pending.submit(None)
        return max(self._last_pending, 1)

    async def from_files(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        try:
            return await asyncio.to_thread(work, *arguments)
        except OSError as error:
            raise Unavailable(f"cannot read the data folder: {error.strerror}") from None

    def close(self) -> None:
        self.analysis.close()
        for breaker in (self.on_store, self.on_log, self.on_both):
            breaker.close()
        self._profiles.close()
        self.recorder.close()
        self.insights.close()

    async def _predict(self, pairs: list[tuple[str, str]]) -> list[Prediction]:
        return await self.on_store.here(self.recommender.predict, pairs)

    async def _recommend(self, asks: list[tuple[str | None, int, Filters]]) -> list[Page]:
        return await self.on_store.here(self.recommender.recommend_many, asks)

    async def _read_pending(self, askers: list[None]) -> list[int]:
        self._last_pending = await self.on_both.aside(progress.pending, self.log, self.store)
        if self._last_pending > LARGE_BACKLOG:
            self._pending_holds_until = time.monotonic() + BACKLOG_SECONDS
        return [self._last_pending] * len(askers)

    def _read_profile(self, side: Side, name: str) -> Profile | None:
        own = self._profiles.read(side, name, self.text.get().aspect_names)
        pooled = self.recommender.family_profile(name) if side == "item" else None
        if own and pooled:
            pooled.views, pooled.carts, pooled.purchases = own.views, own.carts, own.purchases
        return pooled or own


def _warm_up_text(model: TextModel) -> None:
    """With the common aspects, so that the kernels are ready when the shop's own are learned."""
    replace(model, aspect_model=AspectModel.common()).analyse(["A warm tone. But it broke."])
