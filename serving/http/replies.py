"""What goes back to the caller, for a success and for each kind of failure."""

from typing import NamedTuple

import msgspec
import structlog

from reviewcore.contract.api import Failure
from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.system.access import Denied

Header = tuple[bytes, bytes]
_ADVICE: dict[int, tuple[Header, ...]] = {
    401: ((b"www-authenticate", b"Bearer"),),
    429: ((b"retry-after", b"1"),),
    503: ((b"retry-after", b"1"),),
}
encode = msgspec.json.Encoder().encode


class Reply(NamedTuple):
    status: int
    body: bytes
    media_type: bytes = b"application/json"
    headers: tuple[Header, ...] = ()


class Refusal(Exception):
    """Ends a request with this status."""

    def __init__(self, status: int, failure: Failure | str, *headers: Header) -> None:
        body = encode(Failure(failure) if isinstance(failure, str) else failure)
        self.reply = Reply(status, body, headers=_ADVICE.get(status, ()) + headers)


def reply_to(error: Exception) -> Reply:
    if isinstance(error, Refusal):
        return error.reply
    if isinstance(error, Denied):
        return Refusal(error.status, str(error)).reply
    if isinstance(error, ReviewstreamError):
        return Refusal(422 if isinstance(error, BadInput) else 503, str(error)).reply
    structlog.get_logger().error("request failed", exc_info=error)
    return Refusal(500, "the server failed; its log has the cause").reply
