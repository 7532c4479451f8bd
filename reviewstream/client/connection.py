"""One call to the HTTP API: its answer as a struct, or its failure as an exception."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

import httpx
import msgspec

from reviewcore.contract.api import Failure
from reviewcore.errors import BadInput, ReviewstreamError, Unavailable
from reviewstream.client.errors import BadEvents, NotAllowed, NotFound

T = TypeVar("T")
_ERRORS = {401: NotAllowed, 403: NotAllowed, 404: NotFound, 413: BadInput, 414: BadInput, 422: BadInput}


def texts(given: Iterable[str]) -> list[str]:
    """A lone string is one text, not its letters."""
    return [given] if isinstance(given, str) else [str(each) for each in given]


class Busy(Unavailable):
    """The service asks for the same call again, a little later."""

    def __init__(self, message: str, retry_after: str) -> None:
        super().__init__(message)
        self.seconds = int(retry_after) if retry_after.isdecimal() else 1


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float | None, **options: Any) -> None:
        """`options` go to httpx."""
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise BadInput("the API key holds a character that no key has")
        try:
            self._http = self._open(
                base_url=url if "://" in url else f"http://{url}",
                headers={"content-type": "application/json"}
                | ({"authorization": f"Bearer {key}"} if key else {}),
                timeout=httpx.Timeout(timeout, connect=5),
                **options,
            )
        except httpx.InvalidURL as error:
            raise BadInput(f"the service's URL is not valid: {error}") from None
        self._address = self._http.base_url.copy_with(userinfo=b"")

    def call(
        self,
        method: str,
        path: str,
        answer: type[T],
        query: Mapping[str, Any] = {},
        body: bytes | None = None,
    ) -> T:
        given = {name: value for name, value in query.items() if value is not None}
        try:
            response = self._result(self._http.request(method, path, params=given, content=body))
        except (httpx.InvalidURL, UnicodeEncodeError) as error:
            raise BadInput(f"the request cannot be sent: {error}") from None
        except httpx.RequestError as error:
            raise Unavailable(f"no answer from the service at {self._address}: {error}") from None

        status = response.status_code
        try:
            if response.is_success:
                return msgspec.json.decode(response.content, type=answer)
            failure = msgspec.json.decode(response.content, type=Failure)
        except (msgspec.DecodeError, UnicodeDecodeError):
            failure = Failure(f"{self._address} answered {status}, but not as reviewstream does")
        if status in (429, 502, 503, 504):
            raise Busy(failure.detail, response.headers.get("retry-after", ""))
        raise BadEvents(failure) if failure.errors else _ERRORS.get(status, ReviewstreamError)(failure.detail)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def close(self) -> None:
        self._http.close()

    def _open(self, **options: Any) -> Any:
        return httpx.Client(**options)

    def _result(self, outcome: Any) -> httpx.Response:
        """With asyncio, a request's outcome has yet to be awaited."""
        return cast(httpx.Response, outcome)
