"""The careful reader's background work: it teaches the compiled reader, and then reads the backlog."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import polars as pl
import structlog

from features.insights import Insights
from features.text.aspects.model import AspectModel
from features.text.careful.process import NetworksProcess
from features.text.careful.reader import CarefulReader
from features.text.careful.teaching import Taught, teach
from features.text.model import TextModel, thinned
from reviewcore.contract.events import Event
from reviewcore.errors import Unavailable
from reviewcore.formats.analysed import Analysed
from reviewcore.monitoring.reading import ReadingReport
from trainers.jobs.backlog import reanalyses
from trainers.jobs.text import TextTrainer

NICENESS = 19
RETRY_SECONDS = 300.0
QUOTED_SECONDS = 30.0  # between two looks at which reviews are quoted
# A batch is sized to take about this long, so that a live review waits little, with or without a GPU.
BATCH_SECONDS = 4.0
SMALLEST_BATCH, LARGEST_BATCH = 2, 2_000

_log = structlog.get_logger(__name__)


class CarefulJob:
    """Works in a thread of its own, which mostly waits for the models' process."""

    def __init__(self, trainer: TextTrainer) -> None:
        self._trainer, self._insights = trainer, Insights(trainer.archive)
        self._quoted, self._quoted_due_at = pl.Series(dtype=pl.Int64), 0.0  # sequences
        self.models = NetworksProcess(trainer.model.settings, NICENESS)
        self.thread = ThreadPoolExecutor(1)
        self._teaching: tuple[AspectModel, Future[Taught]] | None = None
        self._reading: Future[list[Analysed]] | None = None
        self._batch, self._began, self._retry_at = SMALLEST_BATCH, 0.0, 0.0
        self._problem: str | None = None

    def fill(self, report: ReadingReport) -> None:
        report.careful = "teaching" if self._teaching else "reading" if self._reading else "idle"
        if self._problem:
            report.careful, report.problem = "unavailable", self._problem
        aspects = self._trainer.model.aspect_model
        report.careful_backlog = self._trainer.backlog.count(aspects.careful_revision) if aspects else 0

    def collect(self) -> tuple[bool, list[Analysed]]:
        """What has ended: whether the text model has changed, and the messages for the log."""
        is_taught, messages = False, []
        try:
            if self._teaching and self._teaching[1].done():
                (fitted, future), self._teaching = self._teaching, None
                is_taught, self._problem = self._trainer.take_teaching(fitted, future.result()), None
            if self._reading and self._reading.done():
                reading, self._reading = self._reading, None
                messages, self._problem = reading.result(), None
                wanted = self._batch * min(BATCH_SECONDS / (time.monotonic() - self._began), 2)
                self._batch = min(max(round(wanted), SMALLEST_BATCH), LARGEST_BATCH)
        except Unavailable as error:
            _log.error("the careful reader is unavailable; the compiled one serves", cause=str(error))
            self._problem, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
            self._trainer.backlog.forget()
        return is_taught, messages

    def begin(self, may_read: bool) -> None:
        """Starts the next piece of work, if none is under way."""
        model, aspects = self._trainer.model, self._trainer.model.aspect_model
        if aspects is None or self._teaching or self._reading or time.monotonic() < self._retry_at:
            return
        has_head = aspects.head is not None and aspects.head.encoder == model.settings.encoder
        if aspects.is_english and not (has_head and self._trainer.progress.is_taught):
            sample, encoder = thinned(self._trainer.sample()), model.settings.encoder
            job = partial(teach, aspects.definitions, sample, model.lexicon, self.models, encoder)
            self._teaching = aspects, self.thread.submit(job)
        elif may_read and self._trainer.backlog.count(revision := aspects.careful_revision):
            # Half of each batch goes to shown quotes, and the rest to the newest reviews, so neither starves.
            backlog = self._trainer.backlog
            quoted = backlog.newest(revision, self._batch // 2, self._quoted)
            chosen = list(dict.fromkeys(quoted + backlog.newest(revision, self._batch)))[: self._batch]
            self._began = time.monotonic()
            self._reading = self.thread.submit(self._read, backlog.take(chosen, revision), model, revision)

    def _read(self, reviews: list[Event], model: TextModel, revision: int) -> list[Analysed]:
        if time.monotonic() >= self._quoted_due_at:
            self._quoted = pl.Series(
                self._insights.quoted(model.aspect_names, revision, depth=1), dtype=pl.Int64
            )
            self._quoted_due_at = time.monotonic() + QUOTED_SECONDS
        return reanalyses(reviews, CarefulReader(model, self.models))

    def close(self) -> None:
        self.models.close()
        self.thread.shutdown(cancel_futures=True)
        self._insights.close()
