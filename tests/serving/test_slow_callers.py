"""Callers that are slow, or ask for much, must not hold up the others."""

import asyncio
import socket
import time
from contextlib import ExitStack, suppress

import pytest

from reviewcore.contract.api import MAX_BODY_BYTES
from serving.bulk import BulkQueue
from serving.http import protocol
from serving.http.bodies import BUDGET_BYTES, FREE_BYTES
from serving.http.tally import OTHER, Tally
from tests.support.service import wait_until

POST = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\n"
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
LARGE = b"[]" + b" " * FREE_BYTES


def connect(http, sent=b""):
    connection = socket.create_connection((http.base_url.host, http.base_url.port), timeout=30)
    connection.sendall(sent)
    return connection


def until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while part := connection.recv(1 << 20):
            received += part
    return received


def test_an_unfinished_request_is_ended_and_an_idle_connection_is_not(idle, monkeypatch):
    monkeypatch.setattr(protocol, "TRANSFER_SECONDS", 0.5)
    with ExitStack() as opened:
        kept, second_head, refused, silent, head, body, chunks = (
            opened.enter_context(connect(idle, sent))
            for sent in (
                HEALTH,
                HEALTH,
                POST + b"Content-Length: 999999999\r\n\r\n",
                b"",
                POST,
                POST + b"Content-Length: 900\r\n\r\n[",
                POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\n[\r\n",
            )
        )
        for answered, status in ((kept, b"200"), (second_head, b"200"), (refused, b"413")):
            assert answered.recv(4096).split()[1] == status
        second_head.sendall(b"G")
        refused.sendall(b"[")
        for unfinished in (second_head, head, body, chunks):
            assert b"HTTP/1.1 408" in until_closed(unfinished)
        assert until_closed(silent) == b""
        assert b"408" not in until_closed(refused)
        kept.sendall(HEALTH)
        assert kept.recv(4096).startswith(b"HTTP/1.1 200")


def test_a_trickle_does_not_keep_a_request_alive(idle, monkeypatch):
    monkeypatch.setattr(protocol, "TRANSFER_SECONDS", 0.5)
    with (
        connect(idle, POST + b"Content-Length: 900000\r\n\r\n") as connection,
        pytest.raises(ConnectionError),
    ):
        wait_until(lambda: connection.sendall(b" "), "the server to hang up", 30)


def test_a_caller_that_reads_no_reply_is_dropped(idle, monkeypatch):
    monkeypatch.setattr(protocol, "TRANSFER_SECONDS", 0.5)
    monkeypatch.setattr(protocol, "SLOWEST_RATE", 10**9)
    pairs = b"[%b]" % b",".join([b'{"user":"%b","item":"i"}' % (b"u" * 500)] * 10_000)
    request = POST + b"Content-Length: %d\r\n\r\n%b" % (len(pairs), pairs)
    with connect(idle, request) as connection, pytest.raises(ConnectionError):
        wait_until(lambda: connection.sendall(HEALTH), "the server to hang up", 30)


def test_large_bodies_share_a_budget_that_small_ones_do_not_need(idle):
    def status(content):
        return idle.post("/v1/predict", content=content).status_code

    for _ in range(2):  # the budget comes back whole, however a request ended
        with ExitStack() as opened:
            for _ in range(BUDGET_BYTES // MAX_BODY_BYTES):
                assert status(LARGE) == 200
                announced = POST + b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % MAX_BODY_BYTES
                assert b"100 Continue" in opened.enter_context(connect(idle, announced)).recv(4096)
            assert [status(LARGE), status(iter([LARGE])), status(b"[]")] == [429, 429, 200]
        wait_until(lambda: status(b"[]".ljust(MAX_BODY_BYTES)) == 200)
        assert [status(iter([LARGE])), status(LARGE + b"]")] == [200, 422]


def test_long_requests_together_take_only_a_share_of_the_loop_from_others(tmp_path):
    with (tmp_path / "counts").open("w+b") as counts:
        tally, turns = Tally(counts.fileno(), [], 1, 0), []

    async def work(part):
        turns.append(tally.answered)
        time.sleep(0.002)
        return -part

    async def other():
        while True:
            await asyncio.sleep(0)
            tally.add(OTHER, 200, 0.0)

    async def scenario():
        others, queue = asyncio.create_task(other()), BulkQueue(tally)
        results = await asyncio.gather(*(queue.map(work, range(10)) for _ in range(3)))
        others.cancel()
        return results

    assert asyncio.run(scenario()) == [[-part for part in range(10)]] * 3
    assert len(set(turns)) == len(turns)
    assert tally.answered > 10 * len(turns)
