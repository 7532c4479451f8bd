"""The tree ranker's life cycle within a backtest."""

from concurrent.futures import Executor, Future

from reviewcore.registry import Registry
from trainers.jobs.ranker import Fitter, next_fit, publish
from trainers.online.learner import Learner
from trainers.ranking.examples import KEPT, read_examples
from trainers.ranking.forest import Forest
from trainers.ranking.trees import TreeRanker

# A fit runs beside the stream. It takes effect this much later for each example, about when it has ended.
_EVENTS_AN_EXAMPLE = 3


class TreeCycle:
    def __init__(self, learner: Learner, registry: Registry, threads: Executor) -> None:
        self._learner, self._registry, self._threads = learner, registry, threads
        self._ranker = learner.pipeline.only(TreeRanker)
        self._fitter = Fitter()
        self._fitting: Future[Forest] | None = None
        self._logged = self._through = 0  # when the last fit began

    def step(self) -> None:
        ranker, sequence = self._ranker, self._learner.head.checkpoint.sequence
        ends_at = self._through + _EVENTS_AN_EXAMPLE * min(self._logged, KEPT)
        if self._fitting and sequence >= ends_at:
            forest, self._fitting = self._fitting.result(), None
            self._learner.apply([publish(self._registry, forest, ranker.names, self._logged, self._through)])
        elif not self._fitting and ranker.logged >= next_fit(self._logged):
            self._logged, self._through = ranker.logged, sequence
            self._fitting = self._threads.submit(
                self._fitter.fit, read_examples(self._learner.state, ranker.names)
            )

    def close(self) -> None:
        self._fitter.cancel()
