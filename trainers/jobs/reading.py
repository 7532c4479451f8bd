"""The trainer's work on aspects: an admin's orders, reading history again, and the careful reader."""

import time
from collections.abc import Callable, Iterator, Mapping

import msgspec

from features.text.careful.process import is_enabled
from reviewcore.errors import ReviewstreamError
from reviewcore.formats.analysed import Analysed
from reviewcore.log import Log
from reviewcore.monitoring import reading
from reviewcore.monitoring.reading import Outcome, ReadingReport
from reviewcore.registry import Registry
from reviewcore.state.head import Head
from reviewcore.store import Store
from trainers.jobs.careful import CarefulJob
from trainers.jobs.meanings import TitleJob
from trainers.jobs.text import TextTrainer

# The next batch goes only once this one is in the archive, so that a live review queues behind few.
REREAD_AT_ONCE = 2_500
REREAD_A_MESSAGE, SECONDS_A_MESSAGE = 125, 0.02  # and live reviews pass between its messages
OUTCOME_SECONDS = 600.0


class Reading:
    def __init__(
        self, trainer: TextTrainer, registry: Registry, log: Log, store: Store, publish: Callable[[], bool]
    ) -> None:
        """`publish` stores the trainer's model, and says whether it could."""
        self._trainer, self._registry, self._publish = trainer, registry, publish
        self._log, self._store = log, store
        self._careful = CarefulJob(trainer) if is_enabled(trainer.model.settings) else None
        self._titles = None
        if careful := self._careful:
            encoder = trainer.model.settings.encoder
            self._titles = TitleJob(trainer.archive, encoder, careful.models, careful.thread)
        self._unsent: list[bytes] = []
        self._sent: tuple[str, int] = ("", 0)  # the log, and the offset past the last message

    def step(self, head: Head, archived: int, notes: Mapping[str, bytes], is_calm: bool) -> None:
        """`archived` is the archive's last sequence."""
        self._obey(notes)
        if self._careful:
            is_taught, messages = self._careful.collect()
            self._unsent += [message.encode() for message in messages]
            if is_taught:
                self._publish()
        log, end = self._sent
        is_learned = head.checkpoint.offset >= end or head.checkpoint.log != log
        is_caught_up = is_learned and head.checkpoint.sequence - archived < REREAD_AT_ONCE
        # A model that could not be stored is unknown to the other roles, so nothing is read with it.
        is_free = is_calm and is_caught_up and self._trainer.model.version > 0
        reread = self._trainer.reanalysis(archived, REREAD_AT_ONCE, bool(self._careful)) if is_free else []
        self._unsent += [part.encode() for message in reread for part in _in_parts(message)]
        if self._careful and is_calm:
            self._careful.begin(may_read=is_free and not reread)
        if self._titles:
            meanings = self._titles.step(self._trainer.model, archived, is_calm and is_caught_up)
            self._unsent += [message.encode() for message in meanings]
        self._report(notes.get(reading.REPORT_NOTE))
        while self._unsent:
            end = self._log.append("analysed", [(0, self._unsent[0])])[0]
            self._unsent, self._sent = self._unsent[1:], (self._log.identity("analysed"), end)
            time.sleep(SECONDS_A_MESSAGE)

    def close(self) -> None:
        if self._careful:
            self._careful.close()

    def _obey(self, notes: Mapping[str, bytes]) -> None:
        trainer = self._trainer
        for order_id, order in reading.waiting_orders(notes):
            before, refusal = (trainer.model, trainer.progress), None
            # After a crash, the last order may be done and still open.
            if order_id != trainer.progress.last_order:
                try:
                    trainer.obey(order_id, order, self._registry)
                    refusal = None if self._publish() else "the trainer cannot store the text model"
                except ReviewstreamError as error:
                    refusal = str(error)
            if refusal:
                trainer.model, trainer.progress = before
            reading.close_order(self._store, order_id, Outcome(time.time(), trainer.model.version, refusal))
        reading.drop_outcomes(self._store, notes, time.time() - OUTCOME_SECONDS)

    def _report(self, stored: bytes | None) -> None:
        report = ReadingReport(compiled_backlog=self._trainer.backlog.count(self._trainer.model.revision))
        if self._careful:
            self._careful.fill(report)
        if (note := msgspec.msgpack.encode(report)) != stored:
            self._store.set_note(reading.REPORT_NOTE, note)


def _in_parts(message: Analysed) -> Iterator[Analysed]:
    for start in range(0, len(message.events), REREAD_A_MESSAGE):
        part = slice(start, start + REREAD_A_MESSAGE)
        yield Analysed(message.events[part], message.records()[part].tobytes())
