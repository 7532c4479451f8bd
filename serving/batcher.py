"""Joins the calls of concurrent requests into one, which costs little more than each would alone."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Asked = TypeVar("Asked")
Given = TypeVar("Given")


class Batcher(Generic[Asked, Given]):
    """No call waits for company: a batch is whatever came while the loop or the last batch was busy."""

    def __init__(self, run: Callable[[list[Asked]], Awaitable[Sequence[Given]]]) -> None:
        self._run = run
        self._waiting: list[tuple[Asked, asyncio.Future[Given]]] = []
        self._draining: asyncio.Task[None] | None = None

    def submit(self, asked: Asked) -> asyncio.Future[Given]:
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._waiting.append((asked, future))
        self._draining = self._draining or loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                answers = await self._run([asked for asked, _ in batch])
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
        self._draining = None
