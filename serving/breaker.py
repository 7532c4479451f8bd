"""Keeps a back end that is down or hung from holding up request after request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from reviewcore.errors import Unavailable
from reviewcore.store import ON_EVENT_LOOP, WouldBlock

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
PROBE_WAIT_SECONDS = 0.25


class Breaker:
    """After a failure, calls fail at once until `probe` succeeds. Use it from the event loop only."""

    def __init__(self, name: str, probe: Callable[[], object], seconds: float) -> None:
        self._name, self._probe, self._seconds = name, probe, seconds
        self._threads = ThreadPoolExecutor(4, name)
        self._failure: str | None = None
        self._probing: asyncio.Task[None] | None = None

    async def here(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Runs on the loop: for work that takes less time than a hop to a thread.

        If the store is slow to answer, the loop goes on while a thread waits for it, and the work runs again.
        """
        if self._failure or self._probing:
            await self._recover()
        try:
            marked = ON_EVENT_LOOP.set(True)
            try:
                return work(*arguments)
            except WouldBlock:
                pass
            finally:
                ON_EVENT_LOOP.reset(marked)
            await self._recover()
            return work(*arguments)
        except Unavailable as error:
            self._failure = str(error)
            raise

    async def aside(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Runs in a thread, and gives up on it after the breaker's seconds."""
        if self._failure:
            await self._recover()
        return await self._in_thread(work, *arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _in_thread(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        try:
            async with asyncio.timeout(self._seconds):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        except TimeoutError:
            self._failure = f"the {self._name} did not answer within {self._seconds:g} s"
        except Unavailable as error:
            self._failure = str(error)
        raise Unavailable(self._failure)

    async def _recover(self) -> None:
        self._probing = self._probing or asyncio.create_task(self._run_probe())
        await asyncio.wait([self._probing], timeout=PROBE_WAIT_SECONDS if self._failure else None)
        if self._failure:
            raise Unavailable(self._failure)

    async def _run_probe(self) -> None:
        try:
            await self._in_thread(self._probe)
            self._failure = None
        except Unavailable:
            pass
        finally:
            self._probing = None
