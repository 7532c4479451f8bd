"""The client of reviewstream's HTTP API. The modules that it imports are added as the wheel is built."""

from reviewstream_client.client.asynchronous import AsyncClient
from reviewstream_client.client.errors import BadEvents, NotAllowed, NotFound
from reviewstream_client.client.http import Client
from reviewstream_client.contract.events import (
    Cart,
    DeleteReview,
    DeleteUser,
    Identify,
    Item,
    Purchase,
    Review,
    Seen,
    View,
)
from reviewstream_client.errors import BadInput, ReviewstreamError, Unavailable

__all__ = [
    "AsyncClient",
    "BadEvents",
    "BadInput",
    "Cart",
    "Client",
    "DeleteReview",
    "DeleteUser",
    "Identify",
    "Item",
    "NotAllowed",
    "NotFound",
    "Purchase",
    "Review",
    "ReviewstreamError",
    "Seen",
    "Unavailable",
    "View",
]
