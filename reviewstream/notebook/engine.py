"""The embedded service, with no port and no trainer: its caller says when the text model learns."""

import asyncio
import gc
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from functools import partial
from tempfile import TemporaryFile

import httpx
import structlog

from features.text.model import KIND as TEXT
from features.text.model import LatestTextModel
from reviewcore.archive import Archive
from reviewcore.backends import LOG_FILE, STORE_FILE, holding_data_dir
from reviewcore.contract.aspects import AspectOrder, AspectsChanged
from reviewcore.contract.events import Event
from reviewcore.errors import BadInput, Unavailable
from reviewcore.log.sending import send_events
from reviewcore.log.sqlite import SqliteLog
from reviewcore.monitoring import progress
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint, Head
from reviewcore.store.sqlite import SqliteStore
from reviewcore.system.supervisor import Supervisor
from reviewstream.runtime.first_start import compile_once
from reviewstream.runtime.roles import Roles
from serving.endpoints import ENDPOINTS
from serving.http.app import App
from serving.http.tally import Tally
from serving.service import Service
from streams.admin.checks import backends
from streams.workers.retention import enforce_retention
from trainers.jobs.text import TextTrainer

_LOOK_SECONDS = 0.005
_BATCHES_AHEAD = 4  # of the learner: enough to keep every worker busy, and the log small


class Engine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        _quieten_logs()
        with ExitStack() as stack:
            stack.enter_context(holding_data_dir(settings))
            with backends(settings) as (_, stored):  # refuses the folder of a service on Kafka
                Head.read(stored)  # and a later release's state
            compile_once()
            self._log = stack.enter_context(closing(SqliteLog(settings.data_dir / LOG_FILE)))
            self._store = stack.enter_context(closing(SqliteStore(settings.data_dir / STORE_FILE)))
            self._archive, self._registry = Archive(settings.data_dir), Registry(settings.data_dir)
            self._start_workers(stack)
            self._start_answering(stack)
            self._text = TextTrainer.resume(self._archive, self._registry, settings.text, with_topics=False)
            self._stack = stack.pop_all()

    def learn(self, batches: Iterable[list[Event]]) -> None:
        """Returns once every answer shows the events, and the text model has caught up with them."""
        identity, unseen = self._log.identity("reviews"), []
        for batch in batches:
            unseen.append(partial(progress.is_visible, self._store, identity, send_events(self._log, batch)))
            if len(unseen) > _BATCHES_AHEAD:
                self._wait_until(unseen.pop(0))
        self._wait_until(lambda: all(is_visible() for is_visible in unseen))
        if not self._settings.learning.pinned and self._checkpoint().sequence >= self._text.due_at:
            if self._text.refresh(self.archived()):
                self._publish_text()
            self._read_again()

    def change_aspects(self, order: AspectOrder) -> AspectsChanged:
        if self._settings.learning.pinned:
            raise BadInput("the text model cannot change while learning.pinned is set")
        self.archived()
        self._text.obey(uuid.uuid4().hex, order, self._registry)
        self._publish_text()
        self._read_again()
        return AspectsChanged(True, self._text.model.aspects, self._text.model.version)

    def answer(self, request: httpx.Request) -> httpx.Response:
        """By the server's own application. It has a loop of its own, since a notebook's is busy."""

        async def answered() -> httpx.Response:
            response = await self._transport.handle_async_request(request)
            return httpx.Response(
                response.status_code, headers=response.headers, content=await response.aread()
            )

        return asyncio.run_coroutine_threadsafe(answered(), self._loop).result()

    def archived(self) -> int:
        """Waits for the archive to hold all that is learned, and gives its last sequence."""
        sequence = self._checkpoint().sequence
        self._wait_until(lambda: self._archive.checkpoint().sequence >= sequence)
        return sequence

    def close(self) -> None:
        self._stack.close()

    def _start_workers(self, stack: ExitStack) -> None:
        self._supervisor = supervisor = stack.enter_context(Supervisor())
        roles = Roles(self._settings, self._log, self._store, supervisor)
        self._heartbeats = _, learner, _ = [roles.start(role) for role in ("analyser", "learner", "writer")]
        gc.unfreeze()  # the roles froze the caller's objects too
        roles.wait_until_ready(learner)
        retention = partial(enforce_retention, self._log, self._store, self._archive, supervisor.stop)
        supervisor.keep_running("retention", retention)

    def _start_answering(self, stack: ExitStack) -> None:
        counts = stack.enter_context(TemporaryFile())  # noqa: SIM115 (the stack closes it)
        tally = Tally(counts.fileno(), [(each.method, each.path) for each in ENDPOINTS], 1, 0)
        service = Service(self._settings, self._log, self._store, tally)
        service.insights.quotes_seconds = None  # no shopper waits here
        stack.callback(_close, service)
        self._transport = httpx.ASGITransport(App(service, ENDPOINTS, {}, service.gate, tally))
        self._loop = stack.enter_context(closing(asyncio.new_event_loop()))
        thread = threading.Thread(target=self._loop.run_forever, name="answers", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        recording = asyncio.run_coroutine_threadsafe(service.recorder.keep_recording(), self._loop)
        # The sleep lets the loop end the task before it stops.
        stack.callback(lambda: asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop).result())
        stack.callback(recording.cancel)

    def _publish_text(self) -> None:
        self._text.publish(self._registry)
        self._registry.prune(TEXT, self._settings.learning.kept_versions, self._text.progress.before_changes)
        time.sleep(LatestTextModel.LOOK_EVERY)  # by then the analyser and the answers look for it again

    def _read_again(self) -> None:
        """The reviews that were read under other aspects, or before there were any."""
        through = self.archived()
        while messages := self._text.reanalysis(through):
            (end,) = self._log.append("analysed", [(0, message.encode()) for message in messages]).values()
            self._wait_until(partial(self._has_read, end))
        self.archived()

    def _has_read(self, offset: int) -> bool:
        return self._checkpoint().offset >= offset

    def _checkpoint(self) -> Checkpoint:
        return Head.read(self._store).checkpoint

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            if self._supervisor.stop.is_set():
                self.close()  # which raises what stopped it
                raise Unavailable("the recommender has been closed")
            if problem := next(filter(None, (each.latest.problem for each in self._heartbeats)), None):
                raise Unavailable(problem)
            time.sleep(_LOOK_SECONDS)


def _close(service: Service) -> None:
    with suppress(RuntimeError):  # as Python exits, its pools of threads have ended already
        service.close()


def _quieten_logs() -> None:
    """Unless told otherwise, structlog prints every line among the caller's own output."""
    if not structlog.is_configured():
        structlog.configure(
            logger_factory=structlog.stdlib.LoggerFactory(),
            wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING),
        )
