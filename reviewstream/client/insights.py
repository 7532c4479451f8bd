"""The client's calls for insights. A time is a datetime, a date, Unix seconds or ISO 8601."""

from datetime import date
from typing import TypeVar

import msgspec

from reviewcore.contract.api import Receipt
from reviewcore.contract.insights import (
    ComparedAspect,
    Comparison,
    Interval,
    Issues,
    Polarity,
    Reviews,
    Standings,
    Trend,
)
from reviewstream.client.connection import Connection
from reviewstream.client.frames import for_each_row

Answer = TypeVar("Answer")
Time = date | float | str | None


class InsightCalls:
    _connection: Connection

    def issues(
        self,
        days: float = 30,
        *,
        item: str | None = None,
        category: str | None = None,
        until: Time = None,
        n: int = 20,
    ) -> Issues:
        """Complaints that began to rise within the days up to the newest review, or up to `until`."""
        return self._ask("/v1/issues", Issues, days=days, item=item, category=category, until=until, n=n)

    def trend(
        self,
        aspect: str,
        *,
        item: str | None = None,
        category: str | None = None,
        every: Interval = "month",
        since: Time = None,
        until: Time = None,
    ) -> Trend:
        """An aspect's mentions and sentiment over time, for an item, a category or the shop."""
        scope = {"item": item, "category": category, "since": since, "until": until}
        return self._ask("/v1/aspects/trend", Trend, aspect=aspect, every=every, **scope)

    def standings(
        self,
        aspect: str,
        n: int = 10,
        *,
        category: str | None = None,
        min_reviews: int = 3,
        since: Time = None,
        until: Time = None,
    ) -> Standings:
        """The best and the worst items on an aspect."""
        scope = {"category": category, "min_reviews": min_reviews, "since": since, "until": until}
        return self._ask("/v1/aspects/standings", Standings, aspect=aspect, n=n, **scope)

    @for_each_row("item", "aspects", ComparedAspect)
    def compare(
        self, item: str, category: str | None = None, *, since: Time = None, until: Time = None
    ) -> Comparison:
        """An item against the others of its category. Raises NotFound for an unknown one."""
        scope = {"category": category, "since": since, "until": until}
        return self._ask("/v1/aspects/comparison", Comparison, item=item, **scope)

    def reviews(
        self,
        item: str | None = None,
        *,
        category: str | None = None,
        aspect: str | None = None,
        sentiment: Polarity | None = None,
        since: Time = None,
        until: Time = None,
        n: int = 20,
        cursor: str | None = None,
    ) -> Reviews:
        """A page of reviews, newest first. They name their writers only for the admin key."""
        scope = {"item": item, "category": category, "since": since, "until": until}
        return self._ask(
            "/v1/reviews", Reviews, aspect=aspect, sentiment=sentiment, n=n, cursor=cursor, **scope
        )

    def hide_quote(
        self, item: str, quote: str | None = None, *, user: str | None = None, hidden: bool = True
    ) -> Receipt:
        """Hides a quote of the item, or all those of a user's review of it. Needs the admin key.

        With `hidden=False` it undoes that.
        """
        body = msgspec.json.encode({"item": item, "quote": quote, "user": user, "hidden": hidden})
        return self._connection.call("POST", "/v1/admin/quotes", Receipt, body=body)

    def _ask(self, path: str, answer: type[Answer], **query: object) -> Answer:
        return self._connection.call("GET", path, answer, msgspec.to_builtins(query))
