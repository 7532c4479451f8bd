"""A small HTTP load generator for loopback. It must cost far less than the server that it measures."""

import asyncio
import gc
import json
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle
from urllib.parse import urlencode, urlsplit

import numpy as np
import uvloop

SECONDS = 6.0
CONNECTIONS = 16
ARRIVAL_SECONDS = 0.05


def get(path: str, **parameters: object) -> bytes:
    return f"GET {path}?{urlencode(parameters)} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def post(path: str, body: object) -> bytes:
    text = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(text)}\r\n\r\n".encode() + text


async def _ask(connection: tuple[asyncio.StreamReader, asyncio.StreamWriter], request: bytes) -> None:
    reader, writer = connection
    writer.write(request)
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    body = await reader.readexactly(int(head.partition(b"content-length:")[2].partition(b"\r")[0]))
    assert head.startswith(b"http/1.1 20"), head + body


def _run(
    url: str, requests: Sequence[bytes], connections: int, seconds: float, due: Callable[[], float]
) -> list[float]:
    """Each request's latency, from the moment at which it was due."""
    address, latencies = urlsplit(url), []
    waiting: Iterator[bytes] = cycle(requests)

    async def visitor(number: int, end: float) -> None:
        # Connections that come all at once are accepted by one server process.
        await asyncio.sleep(number * ARRIVAL_SECONDS / connections)
        connection = await asyncio.open_connection(address.hostname, address.port)
        while (moment := due()) < end:
            if moment > time.perf_counter():
                await asyncio.sleep(moment - time.perf_counter())
                moment = time.perf_counter()  # the timer's own delay is not the server's
            await _ask(connection, next(waiting))
            latencies.append(time.perf_counter() - moment)
        connection[1].close()

    async def visitors() -> None:
        end = time.perf_counter() + seconds
        await asyncio.gather(*(visitor(number, end) for number in range(connections)))

    gc.collect()
    gc.freeze()  # or this process's own pauses would count against the server
    uvloop.run(visitors())
    gc.unfreeze()
    return latencies


def rate(url: str, requests: Sequence[bytes], seconds: float = SECONDS) -> float:
    """Requests a second, flat out, after a warm-up of the same length on other requests."""
    _run(url, requests[::-1], CONNECTIONS, seconds, time.perf_counter)
    return len(_run(url, requests, CONNECTIONS, seconds, time.perf_counter)) / seconds


def median_ms(url: str, requests: Sequence[bytes], seconds: float = SECONDS / 3) -> float:
    """One request at a time."""
    return 1000 * float(np.median(_run(url, requests, 1, seconds, time.perf_counter)))


def p99_ms(url: str, requests: Sequence[bytes], per_second: float, seconds: float = 3 * SECONDS) -> float:
    """At a steady rate that does not slow down for a slow server. The first third is a warm-up."""

    def moments() -> Iterator[float]:
        yield from count(time.perf_counter() + 2 * ARRIVAL_SECONDS, 1 / per_second)

    latencies = _run(url, requests, 4 * CONNECTIONS, seconds, moments().__next__)
    return 1000 * float(np.percentile(latencies[len(latencies) // 3 :], 99))
