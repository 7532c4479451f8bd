"""Uvicorn's HTTP protocol, with the limits on size and time that it lacks, and one write for each reply."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 128 * 1024
# A caller has this long to send a request or to take a reply, and a second more for each SLOWEST_RATE bytes.
TRANSFER_SECONDS = 10.0
SLOWEST_RATE = 100_000
_TOO_SLOW = b'{"detail":"the request came too slowly"}'
_TIMED_OUT = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(_TOO_SLOW), _TOO_SLOW)
)


class _JoiningTransport:
    """Holds a reply's head until its body comes. Each write costs a system call, and wakes the caller."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200 "):
            self._head = data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class BoundedProtocol(HttpToolsProtocol):
    """Without the limits, a caller with no key could fill the memory, or hold every connection."""

    _unparsed = 0
    _received = 0  # bytes, of the request that is arriving
    _replies = 0
    # Replies so far and whether the connection is idle, and since when the caller has been waited for so.
    _reading: tuple[tuple[int, bool], float] | None = None
    _writing: tuple[int, float] | None = None  # replies so far, and by when they must be taken

    def end_if_slow(self, now: float) -> None:
        """Called now and then for every connection, which spares each request a timer."""
        if unsent := self.transport.get_write_buffer_size():
            if self._writing is None or self._writing[0] != self._replies:
                self._writing = self._replies, now + TRANSFER_SECONDS + unsent / SLOWEST_RATE
            if now > self._writing[1]:
                self.transport.abort()
        elif self._awaits_caller():
            is_idle = self._replies > 0 and not self._received and self.cycle.response_complete
            if self._reading is None or self._reading[0] != (self._replies, is_idle):
                self._reading = (self._replies, is_idle), now
            allowed = self.timeout_keep_alive if is_idle else TRANSFER_SECONDS + self._received / SLOWEST_RATE
            if now > self._reading[1] + allowed:
                if self._unparsed or (self.cycle and not self.cycle.response_complete):
                    self.transport.write(_TIMED_OUT)
                self.transport.close()

    def _awaits_caller(self) -> bool:
        return (
            self.cycle is None or self.cycle.response_complete or (self.cycle.more_body and not self.pipeline)
        )

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joining = _JoiningTransport(transport)
        self.transport = cast(asyncio.Transport, self._joining)

    def on_response_complete(self) -> None:
        self._joining.flush()  # the answer to HEAD has no body
        self._replies += 1
        self._received = 0
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():  # Uvicorn would also start a timer, which `end_if_slow` spares
            self.flow.resume_reading()

    def data_received(self, data: bytes) -> None:
        self._unparsed += len(data)
        self._received += len(data)
        super().data_received(data)
        if self._unparsed > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The URL and headers are too long.")

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)
