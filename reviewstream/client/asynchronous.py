"""The client for asyncio.

Each call runs the plain client's own code in a greenlet, which hands every wait to the event loop, as
SQLAlchemy's async layer does. So no call is written twice, and no thread is used.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx
from greenlet import getcurrent, greenlet

from reviewstream.client.connection import Connection
from reviewstream.client.http import Client

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


async def _run(call: Callable[[], Answer]) -> Answer:
    caller = greenlet(call)
    given: Any = caller.switch()
    while not caller.dead:
        try:
            result = await given
        except BaseException as error:  # a cancellation too
            given = caller.throw(error)
        else:
            given = caller.switch(result)
    answer: Answer = given
    return answer


def _wait(awaitable: Awaitable[Any]) -> Any:
    loop = getcurrent().parent
    assert loop is not None
    return loop.switch(awaitable)


class _AwaitingConnection(Connection):
    def _open(self, **options: Any) -> Any:
        return httpx.AsyncClient(**options)

    def _result(self, outcome: Any) -> Any:
        return _wait(outcome)

    def sleep(self, seconds: float) -> None:
        _wait(asyncio.sleep(seconds))

    def close(self) -> None:
        _wait(self._http.aclose())


class _AwaitingClient(Client):
    _connection_type = _AwaitingConnection


def _awaitable(
    method: Callable[Concatenate[Client, Arguments], Answer],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Answer]]:
    @functools.wraps(method)
    async def call(self: "AsyncClient", /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        return await _run(lambda: method(self._client, *arguments, **options))

    return call


class AsyncClient:
    """Has every call of `Client`, to be awaited. Safe to share between the tasks of one event loop.

    async with AsyncClient("http://127.0.0.1:8000") as client:
        page = await client.recommend("u1", n=5)
    """

    def __init__(
        self, url: str, api_key: str | None = None, *, timeout: float = 60, patience: float = 120
    ) -> None:
        self._client = _AwaitingClient(url, api_key, timeout=timeout, patience=patience)

    # The calls of a shop's pages are spelled out, so that type checkers know them.
    send = _awaitable(Client.send)
    predict = _awaitable(Client.predict)
    predict_many = _awaitable(Client.predict_many)
    recommend = _awaitable(Client.recommend)
    similar = _awaitable(Client.similar)
    rank = _awaitable(Client.rank)
    explain = _awaitable(Client.explain)
    close = _awaitable(Client.close)

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name.startswith("_") or not hasattr(Client, name):
            raise AttributeError(f"AsyncClient has no call {name!r}")
        return functools.partial(_awaitable(getattr(Client, name)), self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
