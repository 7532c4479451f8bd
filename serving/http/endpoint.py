"""An endpoint is a function whose annotations say what it takes and gives.

The same annotations check each request and make the OpenAPI document, so the two cannot differ. A function
takes the service, then any of `query` (a Struct), `body` (a JSON type, or bytes) and `headers`.
"""

import typing
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from reviewcore.errors import BadInput
from reviewcore.system.access import Level

Handler = Callable[..., Awaitable[object]]
CACHE_BUSTER = "_"


@dataclass
class Endpoint:
    method: str
    path: str
    level: Level
    handler: Handler
    # For the document, where the annotations cannot tell: what statuses mean, and the body's JSON schema.
    statuses: Mapping[int, str] = field(default_factory=dict)
    answer: Any = None
    body_schema: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        hints = typing.get_type_hints(self.handler, include_extras=True)
        self.query: type[msgspec.Struct] | None = hints.get("query")
        self.body: Any = hints.get("body")
        self.answer = self.answer or hints["return"]
        self._takes_headers = "headers" in hints
        fields = msgspec.structs.fields(self.query) if self.query else ()
        self._names = {each.name for each in fields}
        self._lists = {each.name for each in fields if _is_list(each.type)}

    def arguments(self, query: bytes, body: bytes, headers: Mapping[bytes, bytes]) -> dict[str, object]:
        found: dict[str, object] = {"headers": headers} if self._takes_headers else {}
        try:
            if self.query:
                found["query"] = msgspec.convert(self._parameters(query), self.query, strict=False)
            elif query and self.path.startswith("/v1/"):  # probes and scrapers may add what they like
                self._parameters(query)
        except (msgspec.ValidationError, UnicodeDecodeError) as error:
            raise BadInput(f"bad query: {_cause(error)}") from None
        if self.body:
            found["body"] = body if self.body is bytes else decode_body(body, self.body)
        return found

    def _parameters(self, query: bytes) -> dict[str, Any]:
        """A parameter with an empty value was not given."""
        given: dict[str, Any] = {}
        for name, value in parse_qsl(query.decode(), errors="strict"):
            if name in self._lists:
                given.setdefault(name, []).append(value)
            elif name not in self._names:
                if name != CACHE_BUSTER:
                    known = ", ".join(sorted(self._names)) or "none"
                    raise BadInput(f"bad query: `{name[:40]}` is not a parameter. This call takes {known}")
            elif given.setdefault(name, value) != value:
                raise BadInput(f"bad query: `{name[:40]}` takes one value")
        return given


def endpoint(method: str, path: str, level: Level, **documented: Any) -> Callable[[Handler], Endpoint]:
    return lambda handler: Endpoint(method, path, level, handler, **documented)


def decode_body(body: bytes, shape: Any) -> Any:
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"bad body: {_cause(error)}") from None


def _is_list(hint: Any) -> bool:
    origin = typing.get_origin(hint)
    return _is_list(typing.get_args(hint)[0]) if origin is typing.Annotated else origin is list


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error).replace("`$.", "`")
