"""What travels over HTTP beside events and answers, and how much of it may: shared by server and client."""

from msgspec import Struct

from reviewcore.contract.answers import Aspect

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_EVENTS = 10_000
MAX_PAIRS = 10_000
MAX_USERS = 1_000  # whose lists one call asks for
MAX_REJECTS = 1_000


class NotLearned(Struct):
    index: int  # in the array that was sent
    reason: str


class Receipt(Struct, omit_defaults=True):
    accepted: int  # events that are durable in the log
    visible: bool  # whether every answer is known to show them
    not_learned: list[NotLearned] = []  # known only once they are visible


class BadField(Struct):
    index: int  # in the array that was sent
    field: str
    problem: str


class Failure(Struct):
    """The body of every answer that is not a success."""

    detail: str
    errors: list[BadField] = []

    @classmethod
    def of_events(cls, errors: list[BadField]) -> "Failure":
        named = "; ".join(f"event {bad.index}: {bad.field} {bad.problem}" for bad in errors[:3])
        more = f"; and {len(errors) - 3:,} more" if len(errors) > 3 else ""
        return cls(f"no event was taken: {named}{more}", errors)


class Aspects(Struct):
    aspects: list[Aspect]  # empty until enough reviews have come to learn them


class RejectedEvent(Struct):
    field: str
    reason: str
    source: str  # "<topic id>:<partition>"
    offset: int
    index: int
    logged: float
    original: str  # empty for an erased user
