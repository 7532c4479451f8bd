"""The tree ranker's life cycle within a backtest."""

from concurrent.futures import Executor, Future

from reviewcore.registry import Registry
from trainers.jobs.ranker import fit, next_fit, publish
from trainers.online.learner import Learner
from trainers.ranking.examples import read_examples
from trainers.ranking.forest import Forest
from trainers.ranking.trees import TreeRanker

_EVENTS_A_FIT = 3000  # a fit runs beside the stream, and takes effect this much later


class TreeCycle:
    def __init__(self, learner: Learner, registry: Registry, threads: Executor) -> None:
        self._learner, self._registry, self._threads = learner, registry, threads
        self._ranker = learner.pipeline.only(TreeRanker)
        self._fitting: Future[Forest] | None = None
        self._logged = self._through = 0  # when the last fit began

    def step(self) -> None:
        ranker, sequence = self._ranker, self._learner.head.checkpoint.sequence
        if self._fitting and sequence >= self._through + _EVENTS_A_FIT:
            forest, self._fitting = self._fitting.result(), None
            self._learner.apply([publish(self._registry, forest, ranker.names, self._logged, self._through)])
        elif not self._fitting and ranker.logged >= next_fit(self._logged):
            self._logged, self._through = ranker.logged, sequence
            self._fitting = self._threads.submit(fit, read_examples(self._learner.state, ranker.names))
