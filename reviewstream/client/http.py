"""The client of the HTTP API."""

from collections.abc import Iterable
from typing import Any, Literal, Self, cast

import msgspec
import tenacity

from reviewcore.contract import aspects as orders
from reviewcore.contract import wire
from reviewcore.contract.answers import (
    Aspect,
    ExplainedAspect,
    Explanation,
    Listed,
    Page,
    Prediction,
    Profile,
    Stats,
    TextAnalysis,
    UserPage,
    UserPages,
)
from reviewcore.contract.api import MAX_EVENTS, MAX_USERS, Aspects, NotLearned, Receipt, RejectedEvent
from reviewcore.contract.aspects import AspectsChanged
from reviewstream.client.bursts import BurstCalls
from reviewstream.client.checking import Sendable, checked
from reviewstream.client.connection import Busy, Connection, texts
from reviewstream.client.frames import Frame, beside, for_each_row, ids_in, is_frame
from reviewstream.client.insights import InsightCalls
from reviewstream.client.steering import SteeringCalls

# Even with the longest ids, this many stay within the limit on a body.
PAIRS_A_CALL = 1_000


class Client(BurstCalls, InsightCalls, SteeringCalls):
    """Safe to share between threads.

    with Client("http://127.0.0.1:8000") as client:
        client.send({"user": "u1", "item": "B0001", "rating": 5}, wait=True)
        page = client.recommend("u1", n=5)

    A query also takes a pandas or Polars frame in place of its user or item, and then gives a frame.
    """

    _connection_type = Connection

    def __init__(
        self, url: str, api_key: str | None = None, *, timeout: float = 60, patience: float = 120
    ) -> None:
        """`timeout` bounds one call, and `patience` the retries of one batch of events, in seconds."""
        self._connect(url, api_key, timeout, patience)

    def _connect(
        self, url: str, api_key: str | None, timeout: float | None, patience: float, **options: Any
    ) -> None:
        self._connection = self._connection_type(url, api_key, timeout, **options)
        self._call = self._connection.call
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Busy),
            wait=_as_asked,
            sleep=self._connection.sleep,
            stop=tenacity.stop_before_delay(patience),
            reraise=True,
        )

    def send(self, events: Sendable | Iterable[Sendable], wait: bool = False) -> Receipt:
        """Sends one event, many or a frame of them, or none if one is bad.

        It slows down while the service is full or down.
        With `wait`, returns once every answer shows them; `visible` is False if the service gave up waiting.
        After a failure, sending them all again is safe.
        """
        total = Receipt(0, wait)
        for batch in wire.encode(checked(events), MAX_EVENTS):
            receipt = self._retrying(self._call, "POST", "/v1/events", Receipt, {"wait": wait}, batch)
            total.not_learned += [NotLearned(total.accepted + n.index, n.reason) for n in receipt.not_learned]
            total.accepted += receipt.accepted
            total.visible &= receipt.visible
        return total

    def predict(self, user: str, item: str = "") -> Prediction:
        if is_frame(user):
            return cast(Prediction, self.predict_many(cast(Frame, user)))
        return self._call("GET", "/v1/predict", Prediction, {"user": user, "item": item})

    def predict_many(self, pairs: Iterable[tuple[str, str]]) -> list[Prediction]:
        """One prediction for each (user, item), in order."""
        if is_frame(pairs):
            answers = self.predict_many(cast(list[tuple[str, str]], ids_in(pairs, ["user", "item"])))
            return cast(list[Prediction], beside(pairs, answers, Prediction))
        asked = [{"user": user, "item": item} for user, item in pairs]
        predictions = []
        for start in range(0, len(asked), PAIRS_A_CALL):
            body = msgspec.json.encode(asked[start : start + PAIRS_A_CALL])
            predictions += self._call("POST", "/v1/predict", list[Prediction], body=body)
        return predictions

    @for_each_row("user", "items", Listed)
    def recommend(
        self,
        user: str | None = None,
        n: int = 10,
        *,
        viewed: Iterable[str] = (),
        categories: Iterable[str] = (),
        exclude: Iterable[str] = (),
        min_stars: float | None = None,
        include_unavailable: bool = False,
        owned: Literal["exclude", "only"] | None = None,
        where: Iterable[str] = (),
        most_per: Iterable[str] = (),
        variants: Literal["one", "all"] = "one",
        cursor: str | None = None,
        placement: str | None = None,
        debug: bool = False,
        record: bool = True,
    ) -> Page:
        """What the user, or a visitor who viewed some items, is likely to take next and like."""
        query = _listing(
            n, categories, exclude, min_stars, include_unavailable, owned, where, most_per, variants, cursor
        ) | _shown(placement, debug, record)
        return self._call("GET", "/v1/recommend", Page, query | {"user": user, "viewed": texts(viewed)})

    def recommend_many(
        self,
        users: Iterable[str],
        n: int = 10,
        *,
        categories: Iterable[str] = (),
        exclude: Iterable[str] = (),
        min_stars: float | None = None,
        include_unavailable: bool = False,
        owned: Literal["exclude", "only"] | None = None,
        where: Iterable[str] = (),
        most_per: Iterable[str] = (),
        variants: Literal["one", "all"] = "one",
        placement: str | None = None,
        record: bool = True,
    ) -> list[UserPage]:
        """A first page for each user, in order."""
        query = _listing(
            n, categories, exclude, min_stars, include_unavailable, owned, where, most_per, variants, None
        )
        query, asked, pages = _given(query) | _shown(placement, False, record), texts(users), []
        for start in range(0, len(asked), MAX_USERS):
            body = msgspec.json.encode(query | {"users": asked[start : start + MAX_USERS]})
            pages += self._call("POST", "/v1/recommend", UserPages, body=body).lists
        return pages

    @for_each_row("item", "items", Listed)
    def similar(
        self,
        item: str | Iterable[str],
        n: int = 10,
        *,
        user: str | None = None,
        kind: Literal["like", "together"] = "like",
        categories: Iterable[str] = (),
        exclude: Iterable[str] = (),
        min_stars: float | None = None,
        include_unavailable: bool = False,
        owned: Literal["exclude", "only"] | None = None,
        where: Iterable[str] = (),
        most_per: Iterable[str] = (),
        variants: Literal["one", "all"] = "one",
        cursor: str | None = None,
        placement: str | None = None,
        debug: bool = False,
        record: bool = True,
    ) -> Page:
        query = _listing(
            n, categories, exclude, min_stars, include_unavailable, owned, where, most_per, variants, cursor
        ) | _shown(placement, debug, record)
        items = texts(item) if isinstance(item, Iterable) else [item]
        return self._call("GET", "/v1/similar", Page, query | {"item": items, "user": user, "kind": kind})

    def rank(
        self,
        user: str | None,
        items: Iterable[str],
        *,
        viewed: Iterable[str] = (),
        placement: str | None = None,
        debug: bool = False,
        record: bool = True,
    ) -> Page:
        """Orders candidates of your own, such as search results."""
        body = msgspec.json.encode(
            {"user": user, "items": texts(items), "viewed": texts(viewed)} | _shown(placement, debug, record)
        )
        return self._call("POST", "/v1/rank", Page, body=body)

    @for_each_row("item", "aspects", ExplainedAspect, also="user")
    def explain(self, item: str, user: str | None = None) -> Explanation:
        return self._call("GET", "/v1/explain", Explanation, {"item": item, "user": user})

    def profile(self, *, user: str | None = None, item: str | None = None) -> Profile:
        """Of a user or of an item. Raises NotFound for an unknown one."""
        return self._call("GET", "/v1/profile", Profile, {"user": user, "item": item})

    def analyze(self, text: str) -> TextAnalysis:
        return self._call("POST", "/v1/analyze", TextAnalysis, body=msgspec.json.encode({"text": text}))

    def aspects(self) -> list[Aspect]:
        return self._call("GET", "/v1/aspects", Aspects).aspects

    def add_aspect(self, name: str, words: Iterable[str] = ()) -> AspectsChanged:
        """Needs the admin key, as the next five do. History is read again in the background."""
        return self._order(orders.Add(name, texts(words)))

    def rename_aspect(self, name: str, to: str) -> AspectsChanged:
        return self._order(orders.Rename(name, to))

    def merge_aspect(self, name: str, into: str) -> AspectsChanged:
        return self._order(orders.Merge(name, into))

    def hide_aspect(self, name: str, hidden: bool = True) -> AspectsChanged:
        return self._order(orders.Hide(name) if hidden else orders.Show(name))

    def reset_aspects(self) -> AspectsChanged:
        """Chooses the aspects afresh, which reorders Feast's arrays."""
        return self._order(orders.Reset())

    def roll_back_text_model(self, version: int | None = None) -> AspectsChanged:
        """By default to the version before the admin's latest change, or else before the active one."""
        return self._order(orders.Rollback(version))

    def _order(self, order: orders.AspectOrder) -> AspectsChanged:
        return self._call("POST", "/v1/admin/aspects", AspectsChanged, body=msgspec.json.encode(order))

    def stats(self) -> Stats:
        return self._call("GET", "/v1/stats", Stats)

    def rejects(self, n: int = 100) -> list[RejectedEvent]:
        """The latest rejected events, newest first. Needs the admin key, as the next two do."""
        return self._call("GET", "/v1/admin/rejects", list[RejectedEvent], {"n": n})

    def export_user(self, user: str) -> list[dict[str, Any]]:
        return self._call("GET", "/v1/admin/export", list[dict[str, Any]], {"user": user})

    def lift_erasure(self, user: str) -> None:
        """Lets an erased user's id send events again. What was erased stays erased."""
        self._call("DELETE", "/v1/admin/erasure", Receipt, {"user": user})

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_asked(attempt: tenacity.RetryCallState) -> float:
    error = attempt.outcome.exception() if attempt.outcome else None
    return error.seconds if isinstance(error, Busy) else 1


def _listing(
    n: int,
    categories: Iterable[str],
    exclude: Iterable[str],
    min_stars: float | None,
    include_unavailable: bool,
    owned: str | None,
    where: Iterable[str],
    most_per: Iterable[str],
    variants: str,
    cursor: str | None,
) -> dict[str, Any]:
    return {
        "n": n,
        "category": texts(categories),
        "exclude": texts(exclude),
        "min_stars": min_stars,
        "include_unavailable": include_unavailable or None,
        "owned": owned,
        "where": texts(where),
        "most_per": texts(most_per),
        "variants": None if variants == "one" else variants,
        "cursor": cursor,
    }


def _shown(placement: str | None, debug: bool, record: bool) -> dict[str, Any]:
    return _given({"placement": placement, "debug": debug or None, "record": None if record else False})


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
