"""The trainer role: refreshes the text model, fits the tree ranker, and trains the towers."""

import threading
import time
from contextlib import closing, suppress

import msgspec
import structlog

from features.text.model import ASPECT_SAMPLE
from features.text.model import KIND as TEXT
from reviewcore.archive import Archive
from reviewcore.backends import open_storage
from reviewcore.errors import Unavailable
from reviewcore.log import Log
from reviewcore.monitoring.training import REPORT_NOTE, REQUEST_NOTE, ModelReport, TrainerReport
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.storage import Lock, LockLost
from reviewcore.store import Store
from trainers.jobs.corpus import has_text
from trainers.jobs.ranker_job import RankerJob
from trainers.jobs.reading import Reading
from trainers.jobs.schedule import Schedule
from trainers.jobs.text import TextTrainer
from trainers.jobs.torch_process import JobFailed, TorchProcess, has_torch
from trainers.jobs.versions import in_use, newest_helps
from trainers.ratings.tower_slots import RANKER
from trainers.towers.heads import KINDS

LOOK_SECONDS = 0.5
TEXT_SECONDS = 30.0  # the longest that a few new reviews wait to be learned from
ENCODE_SECONDS = 10.0
FLOOD_EVENTS, CALM_SECONDS = 4000, 2.5  # between two looks; and how long after that it counts as a flood
BACKFILL_REVIEWS = 500  # between two looks

_log = structlog.get_logger(__name__)


def run_trainer(settings: Settings, log: Log, store: Store, stop: threading.Event) -> None:
    """One trainer works at a time. Another waits as a standby."""
    if settings.learning.pinned:
        stop.wait()
    lock, problem = open_storage(settings).lock("trainer"), ""
    try:
        while not stop.is_set():
            try:
                if lock.acquire():
                    _train(settings, log, store, lock, stop)
            except Unavailable as error:
                if str(error) != problem:
                    _log.warning("cannot train; will keep trying", role="trainer", cause=str(error))
                problem = str(error)
            stop.wait(2 * LOOK_SECONDS)
    finally:
        lock.release()


def _train(settings: Settings, log: Log, store: Store, lock: Lock, stop: threading.Event) -> None:
    with closing(Trainer(settings, log, store)) as trainer:
        while not stop.wait(LOOK_SECONDS):
            try:
                lock.check()
                trainer.step()
            except LockLost:
                raise
            except Unavailable:
                pass  # the workers report that


class Trainer:
    def __init__(self, settings: Settings, log: Log, store: Store) -> None:
        self._settings, self._log, self._store = settings.learning, log, store
        self._archive, self._registry = Archive(open_storage(settings)), Registry(open_storage(settings))
        self._with_towers = settings.learning.towers and has_torch()
        self._text = TextTrainer.resume(self._archive, self._registry, settings.text, self._with_towers)
        self._reading = Reading(self._text, self._registry, log, store, self._publish_text)
        self._ranker = RankerJob(store, self._registry)
        self._reports = {TEXT: ModelReport(), RANKER: ModelReport()} | {
            kind: ModelReport(is_off=not self._with_towers) for kind in KINDS
        }
        for kind in self._reports:
            self._read_registry(kind)
        self._text_at = self._thorough_at = time.time()
        self._looked_at, self._flood_at = self._archive.checkpoint().sequence, 0.0
        head = Head.read(store)
        self._backfilled, self._schedule = head.backfilled, Schedule(settings.learning, head.drift_alarms)
        self._training, self._encoding = TorchProcess(settings), TorchProcess(settings)
        self._queue: list[str] = []  # the first is in training
        self._last_helped = False  # as that training began
        self._most_reviews = settings.towers.most_reviews
        self._unsent: list[bytes] = []
        self._sent: tuple[str, int] = ("", 0)  # the log and the offset past the last message
        self._encode_at = 0.0

    def step(self) -> None:
        head, sequence = Head.read(self._store), self._archive.checkpoint().sequence
        notes = self._store.notes()
        asked = REQUEST_NOTE in notes and not self._queue
        self._note_flood(sequence, head.backfilled)
        self._refresh_text(sequence, asked)
        if self._with_towers:
            self._train(head, sequence, asked)
            self._encode(head)
        is_calm = time.time() - self._flood_at >= CALM_SECONDS
        self._fit_ranker(head, asked, is_calm)
        self._reading.step(head, sequence, notes, is_calm=is_calm)
        self._report(notes.get(REPORT_NOTE))
        if asked:
            self._store.set_note(REQUEST_NOTE, b"")
        if self._unsent:
            end = self._log.append("analysed", [(0, message) for message in self._unsent])[0]
            self._unsent, self._sent = [], (self._log.identity("analysed"), end)

    def close(self) -> None:
        self._training.end()
        self._encoding.end()
        self._reading.close()
        self._ranker.close()

    def _fit_ranker(self, head: Head, asked: bool, is_calm: bool) -> None:
        messages = self._ranker.start_if_due(head, asked) if is_calm or asked else []
        try:
            fitted = self._ranker.finished()
        except Exception as error:  # whatever LightGBM raises, the linear ranker goes on serving
            self._ended(RANKER, error)
        else:
            if fitted:
                messages += fitted
                self._ended(RANKER, None)
                in_state = [each.version for each in head.towers if each.kind == RANKER]
                self._registry.prune(RANKER, self._settings.kept_versions, in_state)
        self._unsent += [message.encode() for message in messages]

    def _refresh_text(self, sequence: int, asked: bool) -> None:
        now, is_behind = time.time(), sequence > self._text.progress.through
        if self._waits_for_calm(sequence, now) and not asked:
            return
        last = min(self._thorough_at, self._reports[TEXT].trained_at or now)
        thorough = asked or (is_behind and now - last >= 3600 * self._settings.retrain_hours)
        if thorough or sequence >= self._text.due_at or (is_behind and now - self._text_at >= TEXT_SECONDS):
            self._text_at, self._thorough_at = now, now if thorough else self._thorough_at
            if self._text.refresh(sequence, thorough):
                self._publish_text()

    def _publish_text(self) -> bool:
        try:
            self._text.publish(self._registry)
        except (DamagedModel, OSError, Unavailable) as error:
            self._ended(TEXT, error)
            return False
        self._ended(TEXT, None)
        self._registry.prune(TEXT, self._settings.kept_versions, self._text.progress.before_changes)
        return True

    def _note_flood(self, sequence: int, backfilled: int) -> None:
        """A backfill shows one from its start, when the archive has yet to grow quickly."""
        if sequence - self._looked_at > FLOOD_EVENTS or backfilled - self._backfilled > BACKFILL_REVIEWS:
            self._flood_at = time.time()
        self._looked_at, self._backfilled = sequence, backfilled

    def _waits_for_calm(self, sequence: int, now: float) -> bool:
        """A flood needs the cores more than the text model does, but for the one fit that settles it."""
        is_flood = now - self._flood_at < CALM_SECONDS
        can_wait = self._text.model.is_settled or sequence < ASPECT_SAMPLE
        return is_flood and can_wait and now - self._text_at < TEXT_SECONDS

    def _train(self, head: Head, sequence: int, asked: bool) -> None:
        now = time.time()
        self._schedule.note_backfill(head.backfilled, now)
        if not self._queue:
            reason = "asked" if asked else self._reason(head, sequence, now)
            if reason is None:
                return
            _log.info("training the towers", reason=reason, through=sequence)
            self._queue, self._schedule.alarms = list(KINDS), head.drift_alarms
            self._last_helped = newest_helps(head)
        kind = self._queue[0]
        if not self._training.busy:
            self._training.ask(train=kind)
            return
        try:
            if self._training.poll() is None:
                return
            self._ended(kind, None)
            in_state = [tower.version for tower in head.towers if tower.kind == kind]
            self._registry.prune(kind, self._settings.kept_versions, in_state)
            self._encode_at = 0.0
        except JobFailed as error:
            self._ended(kind, error)
        del self._queue[0]
        if not self._queue:
            self._training.end()  # gives its memory back
            failed = any(self._reports[kind].last_failed for kind in KINDS)
            self._schedule.note_end(failed, now)
            if not failed:
                self._schedule.backoff.note_training(self._last_helped)

    def _reason(self, head: Head, sequence: int, now: float) -> str | None:
        last = min((self._reports[kind] for kind in KINDS), key=lambda report: report.trained_through)
        helped = newest_helps(head)
        reason = self._schedule.reason(last, head.reviews, sequence, head.drift_alarms, now, helped)
        if reason and not has_text(self._archive, self._most_reviews):
            self._schedule.note_no_text(now)
            return None
        return reason

    def _encode(self, head: Head) -> None:
        if self._encoding.busy:
            try:
                self._unsent += self._encoding.poll() or []
            except JobFailed as error:
                _log.error("encoding failed", cause=str(error))
                self._encode_at = time.time() + 3 * ENCODE_SECONDS
            return
        log, end = self._sent
        is_shown = not self._unsent and (head.checkpoint.offset >= end or head.checkpoint.log != log)
        is_new = any(self._reports[kind].version > head.offered.get(kind, 0) for kind in KINDS)
        if not is_shown or time.time() < self._encode_at:
            return
        if is_new or in_use(head):
            self._encoding.ask(encode=head)
            self._encode_at = time.time() + ENCODE_SECONDS
        else:
            self._encoding.end()

    def _ended(self, kind: str, error: Exception | None) -> None:
        report = self._reports[kind]
        report.runs += 1
        report.failures += error is not None
        report.last_failed = error is not None
        self._read_registry(kind)
        if error is not None:
            _log.error("training failed", model=kind, cause=str(error))
        elif kind != TEXT:
            _log.info("trained", model=kind, version=report.version)

    def _read_registry(self, kind: str) -> None:
        report = self._reports[kind]
        for version in self._registry.versions(kind)[-1:]:
            with suppress(DamagedModel):
                manifest = self._registry.manifest(kind, version)
                report.version, report.trained_at = version, manifest.created
                report.trained_through = manifest.details.get("data", {}).get("through", 0)

    def _report(self, stored: bytes | None) -> None:
        for kind, report in self._reports.items():
            report.running = self._ranker.running if kind == RANKER else kind in self._queue
        if (note := msgspec.msgpack.encode(TrainerReport(self._reports))) != stored:
            self._store.set_note(REPORT_NOTE, note)
