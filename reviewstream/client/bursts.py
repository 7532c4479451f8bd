"""The client's calls for suspicious bursts. All need the admin key."""

from typing import Literal

import msgspec

from reviewcore.contract.api import Receipt
from reviewcore.contract.bursts import Bursts, BurstState
from reviewcore.contract.insights import Reviews
from reviewstream.client.connection import Connection


class BurstCalls:
    _connection: Connection

    def bursts(self, state: BurstState = "open", *, item: str | None = None, n: int = 20) -> Bursts:
        return self._connection.call(
            "GET", "/v1/admin/bursts", Bursts, {"state": state, "item": item, "n": n}
        )

    def burst_reviews(self, burst: int, n: int = 20, *, cursor: str | None = None) -> Reviews:
        query = {"burst": burst, "n": n, "cursor": cursor}
        return self._connection.call("GET", "/v1/admin/bursts/reviews", Reviews, query)

    def judge_burst(self, burst: int, action: Literal["remove", "accept"]) -> Receipt:
        """Deletes its reviews, or gives them their full weight. Neither can be undone."""
        body = msgspec.json.encode({"burst": burst, "action": action})
        return self._connection.call("POST", "/v1/admin/bursts", Receipt, body=body)
