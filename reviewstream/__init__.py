"""The public face of reviewstream: its Python client, the recommender as an object, and its command line."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reviewcore.contract.events import (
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
    from reviewcore.errors import BadInput, ReviewstreamError, Unavailable
    from reviewstream.client import AsyncClient, BadEvents, Client, KafkaSender, NotAllowed, NotFound
    from reviewstream.notebook import Recommender, replay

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
    "KafkaSender",
    "NotAllowed",
    "NotFound",
    "Purchase",
    "Recommender",
    "Review",
    "ReviewstreamError",
    "Seen",
    "Unavailable",
    "View",
    "replay",
]


def __getattr__(name: str) -> object:
    """Imports on first use, since the command line's `--help` passes through this module too."""
    if name in __all__:
        for home in (
            "reviewcore.errors",
            "reviewcore.contract.events",
            "reviewstream.client",
            "reviewstream.notebook",
        ):
            if found := getattr(importlib.import_module(home), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
