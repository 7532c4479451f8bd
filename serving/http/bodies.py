"""Reads requests' bodies, within a limit for each and a budget for all of them together."""

from collections.abc import Mapping

from starlette.types import Receive

from reviewcore.contract.api import MAX_BODY_BYTES
from serving.http.replies import Refusal

BUDGET_BYTES = 64 * 1024 * 1024
# Ordinary requests are outside the budget, so that large ones cannot lock them out.
FREE_BYTES = 64 * 1024


class BodyBudget:
    """A body counts from its first byte until `release`. Use it from the event loop only."""

    def __init__(self) -> None:
        self._held = 0

    async def read(self, headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
        """Reads nothing of a body whose announced length does not fit."""
        parts: list[bytes] = []
        size = reserved = 0
        try:
            reserved = self._grow(0, int(headers.get(b"content-length", b"0")))
            while True:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise Refusal(422, "the body was cut off")
                parts.append(message["body"])
                size += len(message["body"])
                if size > reserved:
                    reserved = self._grow(reserved, size)
                if not message["more_body"]:
                    self._held += _counted(size)
                    return b"".join(parts)
        finally:
            self._held -= _counted(reserved)

    def release(self, body: bytes) -> None:
        self._held -= _counted(len(body))

    def _grow(self, reserved: int, size: int) -> int:
        if size > MAX_BODY_BYTES:
            raise Refusal(413, f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB: send it in parts")
        more = _counted(size) - _counted(reserved)
        if self._held + more > BUDGET_BYTES:
            raise Refusal(429, "too many large requests are under way: send this again in a moment")
        self._held += more
        return size


def _counted(size: int) -> int:
    return size if size > FREE_BYTES else 0
