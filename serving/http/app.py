"""The ASGI application. It is plain ASGI because a framework's routing would cost more than a prediction."""

import asyncio
import time
from collections.abc import Mapping, Sequence

from starlette.types import Receive, Scope, Send

from reviewcore.system.access import Gate, Level
from serving.http.bodies import BodyBudget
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
        self._bodies = BodyBudget()
        self._paths: dict[str, dict[str, Endpoint]] = {}
        for each in endpoints:
            self._paths.setdefault(each.path, {})[each.method] = each

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        headers = dict(scope["headers"])
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        methods = self._paths.get(scope["path"], {})
        found, body = methods.get(method), b""
        try:
            self._gate.check(headers, found.level if found else Level.PUBLIC)
            if found is None:
                reply = self._page(method, scope["path"])
            else:
                if found.body:
                    body = await self._bodies.read(headers, receive)
                arguments = found.arguments(scope["query_string"], body, headers)
                answer = await found.handler(self._service, **arguments)
                reply = answer if isinstance(answer, Reply) else Reply(200, encode(answer))
        except asyncio.CancelledError:
            reply = Refusal(503, "the server is stopping").reply
        except Exception as error:
            reply = reply_to(error)
        if body:
            self._bodies.release(body)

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
