"""When the service's trainer fits the tree ranker."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from reviewcore.formats.analysed import Analysed
from reviewcore.registry import DamagedModel, Registry
from reviewcore.state.head import Head
from reviewcore.state.mirror import Mirror
from reviewcore.store import Store
from trainers.jobs.ranker import FIRST_FIT, Fitter, next_fit, publish
from trainers.jobs.versions import offer
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.schema import SCHEMA
from trainers.ranking.examples import read_examples
from trainers.ranking.trees import TreeRanker
from trainers.ratings.tower_slots import RANKER


class RankerJob:
    """A fit takes a few seconds, in a process of its own."""

    def __init__(self, store: Store, registry: Registry) -> None:
        self._state, self._registry = Mirror(store, SCHEMA, cache_rows=1), registry
        self._ranker = Pipeline(self._state, {}).only(TreeRanker)
        self._thread, self._fitter = ThreadPoolExecutor(1, "ranker"), Fitter()
        self._fitting: Future[list[Analysed]] | None = None
        self._fitted_at = self._offered = 0
        for version in registry.versions(RANKER)[-1:]:
            with suppress(DamagedModel):
                self._fitted_at = registry.manifest(RANKER, version).details["data"]["logged"]

    @property
    def running(self) -> bool:
        return self._fitting is not None

    def start_if_due(self, head: Head, asked: bool) -> list[Analysed]:
        """Also offers the newest version again to a state that lacks it, as after a rebuild."""
        if self._fitting:
            return []
        self._state.begin()
        logged = self._ranker.logged
        self._fitted_at = min(self._fitted_at, logged)
        if logged >= (FIRST_FIT if asked else next_fit(self._fitted_at)):
            self._fitted_at = logged
            self._fitting = self._thread.submit(self._fit, logged, head.checkpoint.sequence)
        newest = max(self._registry.versions(RANKER), default=0)
        if not self._fitting and newest > max(self._offered, head.offered.get(RANKER, 0)):
            self._offered = newest
            with suppress(DamagedModel):
                return [offer(self._registry, RANKER, newest)]
        return []

    def finished(self) -> list[Analysed] | None:
        """The messages of a fit that has just ended. Its failure is raised."""
        if not (self._fitting and self._fitting.done()):
            return None
        fitting, self._fitting = self._fitting, None
        self._offered = max(self._registry.versions(RANKER), default=0)
        return fitting.result()

    def close(self) -> None:
        self._fitter.cancel()
        self._thread.shutdown(wait=False)

    def _fit(self, logged: int, through: int) -> list[Analysed]:
        examples = read_examples(self._state, self._ranker.names)
        if len(examples.chosen) < FIRST_FIT:  # the others have an earlier release's columns
            return []
        return [publish(self._registry, self._fitter.fit(examples), self._ranker.names, logged, through)]
