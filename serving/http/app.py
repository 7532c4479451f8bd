"""The ASGI application. It is plain ASGI because a framework's routing would cost more than a prediction."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from starlette.types import Receive, Scope, Send

from reviewcore.contract.api import MAX_BODY_BYTES
from reviewcore.system.access import Gate, Level
from serving.http.endpoint import Endpoint
from serving.http.replies import Refusal, Reply, encode, reply_to
from serving.http.tally import OTHER, Tally

_ALWAYS = ((b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store"))


class App:
    def __init__(
        self,
        service: object,
        endpoints: Sequence[Endpoint],
        pages: Mapping[str, Reply],
        gate: Gate,
        tally: Tally,
    ) -> None:
        self._service, self._pages, self._gate, self._tally = service, pages, gate, tally
        self._paths: dict[str, dict[str, Endpoint]] = {}
        for each in endpoints:
            self._paths.setdefault(each.path, {})[each.method] = each

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        headers = dict(scope["headers"])
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        methods = self._paths.get(scope["path"], {})
        found = methods.get(method)
        try:
            self._gate.check(headers, found.level if found else Level.PUBLIC)
            if found is None:
                reply = self._page(method, scope["path"])
            else:
                body = await _read_body(headers, receive) if found.body else b""
                arguments = found.arguments(scope["query_string"], body, headers)
                answer = await found.handler(self._service, **arguments)
                reply = answer if isinstance(answer, Reply) else Reply(200, encode(answer))
        except asyncio.CancelledError:
            reply = Refusal(503, "the server is stopping").reply
        except Exception as error:
            reply = reply_to(error)

        described = ((b"content-type", reply.media_type), (b"content-length", b"%d" % len(reply.body)))
        sent = described + _ALWAYS + reply.headers
        route = (method, found.path) if found else OTHER
        self._tally.add(route, reply.status, time.perf_counter() - started)
        await send({"type": "http.response.start", "status": reply.status, "headers": sent})
        await send({"type": "http.response.body", "body": reply.body})

    def _page(self, method: str, path: str) -> Reply:
        if path in self._pages and method == "GET":
            return self._pages[path]
        if allowed := ", ".join(["GET"] if path in self._pages else self._paths.get(path, ())):
            raise Refusal(405, f"this path takes {allowed}", (b"allow", allowed.encode()))
        raise Refusal(404, "no such path: /docs lists them")


async def _read_body(headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
    """Stops at the limit, and reads nothing of a body that is announced to be over it."""
    parts, size = [], 0
    announced = int(headers.get(b"content-length", b"0"))
    while max(announced, size) <= MAX_BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(422, "the body was cut off")
        parts.append(message["body"])
        size += len(message["body"])
        if not message["more_body"] and size <= MAX_BODY_BYTES:
            return b"".join(parts)
    raise Refusal(413, f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB: send it in parts")
