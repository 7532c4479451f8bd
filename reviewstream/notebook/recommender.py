"""The recommender as an object, for notebooks and scripts."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import httpx

from reviewcore.archive import Archive
from reviewcore.backends import STORE_FILE, holding_data_dir
from reviewcore.contract.api import Receipt
from reviewcore.contract.aspects import AspectOrder, AspectsChanged
from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.settings import Settings
from reviewcore.settings.server import ServerSettings
from reviewcore.state.head import Checkpoint
from reviewstream.client.checking import checked
from reviewstream.client.http import Client
from reviewstream.notebook.engine import Engine
from reviewstream.notebook.sources import is_table, reading_of
from streams.files import Summary
from streams.files.ordering import BATCH_EVENTS

Folder = str | os.PathLike[str]


class _Running(httpx.BaseTransport):
    """The engine, which stops while its folder is copied. It never refers to the recommender that owns it."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.lock = settings, threading.RLock()
        self._engine: Engine | None = Engine(settings)

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise ReviewstreamError("the recommender has been closed")
        return self._engine

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        with self.lock:
            return self.engine.answer(request)

    def copy_to(self, target: Path) -> None:
        with self.lock:
            self.engine.archived()
            self.close()
            try:
                _copy(self.settings.data_dir, target)
            finally:
                self._engine = Engine(self.settings)

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.close()


class Recommender(Client):
    """The service's own code in this process, with no server. It has every query of `Client`, and `learn`.

    recommender = Recommender()
    recommender.learn("reviews.csv")
    recommender.recommend("u1", n=5)
    """

    def __init__(self, data_dir: Folder | None = None, *, settings: Mapping[str, Any] = {}) -> None:
        """Works in `data_dir`, or else in a temporary folder. `settings` has tables as in the TOML file."""
        self._saved: dict[Path, Checkpoint] = {}
        with ExitStack() as stack:
            self._start(Path(data_dir) if data_dir else _temporary_folder(stack), settings, stack)

    @classmethod
    def open(cls, folder: Folder, *, settings: Mapping[str, Any] = {}) -> Self:
        """Goes on from a copy of what `save` wrote, or of a stopped embedded service's data folder."""
        source, self = Path(folder).resolve(), cls.__new__(cls)
        if not (source / STORE_FILE).exists():
            raise BadInput(f"{folder} holds no saved recommender, nor the data of an embedded service")
        with ExitStack() as stack:
            copy = _temporary_folder(stack)
            with holding_data_dir(Settings.model_construct(data_dir=source)):
                _copy(source, copy)
            self._saved = {source: Archive(copy).checkpoint()}
            self._start(copy, settings, stack)
        return self

    def learn(self, source: Any, **reading: Any) -> Summary | Receipt:
        """Learns a file, a pandas or Polars frame, one event or many. Every answer then shows them.

        A file or a frame is read as `reviewstream produce` reads it, and gives the account of that reading.
        `reading` holds its options: columns, holds, scale, day_first, encoding and rejects.
        """
        with self._running.lock:
            if is_table(source):
                table = reading_of(source, reading)
                self._running.engine.learn(table.for_service())
                return table.summary
            if reading:
                raise BadInput(f"{', '.join(reading)} can be given only with a file or a frame")
            events = checked(source)
            starts = range(0, len(events), BATCH_EVENTS)
            self._running.engine.learn(events[start : start + BATCH_EVENTS] for start in starts)
            return Receipt(len(events), True)

    def save(self, folder: Folder) -> None:
        """Writes a data folder, for `open` or for `reviewstream up --data-dir`.

        It replaces only an empty folder, or one that is still as this recommender saved or opened it.
        """
        target = Path(folder).resolve()
        if target.is_relative_to(self._running.settings.data_dir):
            raise BadInput(f"{folder} is where this recommender works, and holds all that it has learned")
        is_used = target.exists() and (not target.is_dir() or any(target.iterdir()))
        if is_used and (target not in self._saved or self._saved[target] != Archive(target).checkpoint()):
            raise BadInput(f"{folder} holds other data: save to a new folder")
        with (
            holding_data_dir(Settings.model_construct(data_dir=target)),
            tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch,
        ):
            self._running.copy_to(draft := Path(scratch, "new"))
            target.rename(Path(scratch, "old"))
            draft.rename(target)
        self._saved[target] = Archive(target).checkpoint()

    def close(self) -> None:
        """Ends its threads, and deletes its temporary folder."""
        self._close()

    def _start(self, folder: Path, tables: Mapping[str, Any], stack: ExitStack) -> None:
        # Whatever the environment says, nothing here may reach a real deployment, and no key is needed.
        own = {"data_dir": folder.resolve(), "kafka": None, "redis": None, "storage": None}
        self._running = _Running(
            Settings.load(**tables).model_copy(update=own | {"host": "127.0.0.1", "server": ServerSettings()})
        )
        stack.callback(self._running.close)
        self._connect("http://localhost", None, timeout=None, patience=0, transport=self._running)
        self._close = weakref.finalize(self, stack.pop_all().close)

    def _order(self, order: AspectOrder) -> AspectsChanged:
        with self._running.lock:
            return self._running.engine.change_aspects(order)


def _temporary_folder(stack: ExitStack) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="reviewstream-"))
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.lock"), dirs_exist_ok=True)
