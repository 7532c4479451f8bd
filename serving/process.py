"""One process of the server: the application, warmed up, on Uvicorn."""

import asyncio
import gc
import socket
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import cast

import uvicorn

from reviewcore.log import Log
from reviewcore.settings import Settings
from reviewcore.store import Store
from serving.endpoints import ENDPOINTS
from serving.http.app import App
from serving.http.protocol import BoundedProtocol
from serving.http.tally import Tally
from serving.pages import load_pages
from serving.preloading import keep_preloaded
from serving.service import Service

FINISH_SECONDS = 3
TICKS_A_SECOND = 10  # Uvicorn's
# Longer than clients and load balancers keep an idle connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 75
# The loop gives up the GIL at each system call, and a busy thread would keep it for 5 ms every time.
SWITCH_SECONDS = 0.0005


class Process:
    def __init__(
        self, settings: Settings, log: Log, store: Store, counts: int, number: int, loading: int | None
    ) -> None:
        """`counts` is the descriptor of a file that all the server's processes share."""
        routes = [(each.method, each.path) for each in ENDPOINTS]
        tally = Tally(counts, routes, settings.server.workers, number)
        self._service = service = Service(settings, log, store, tally, loading)
        service.warm_up()
        self._app = App(service, ENDPOINTS, load_pages(ENDPOINTS), service.gate, service.tally)

    def run(self, listener: socket.socket, should_stop: Callable[[], bool]) -> None:
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # a full collection of the libraries' objects would pause a request
        config = uvicorn.Config(
            self._app,
            http=BoundedProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=FINISH_SECONDS,
        )
        _Server(config, should_stop, self._service).run([listener])

    def close(self) -> None:
        self._service.close()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, should_stop: Callable[[], bool], service: Service) -> None:
        super().__init__(config)
        self._should_stop, self._service = should_stop, service

    async def main_loop(self) -> None:
        service = self._service
        chores = keep_preloaded(service), service.insights.keep_current(), service.recorder.keep_recording()
        tasks = [asyncio.create_task(chore) for chore in (*chores, service.storage.keep_watching())]
        try:
            await super().main_loop()
        finally:
            for task in tasks:
                task.cancel()

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SECOND == 0:
            now = time.monotonic()
            for connection in list(self.server_state.connections):
                cast(BoundedProtocol, connection).end_if_slow(now)
        return await super().on_tick(counter) or self._should_stop()

    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield
