"""The client's own failures. Like BadInput and Unavailable, each is a ReviewstreamError."""

from reviewcore.contract.api import Failure
from reviewcore.errors import BadInput, ReviewstreamError


class BadEvents(BadInput):
    """Some events break the contract. `errors` names each index and field."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.detail)
        self.errors = failure.errors


class NotAllowed(ReviewstreamError):
    """The API key is missing, wrong, or of too low a level."""


class NotFound(ReviewstreamError):
    """The service knows no such user or item."""
