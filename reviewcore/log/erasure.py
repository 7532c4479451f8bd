"""What only an admin may do, and what therefore bypasses the public topic."""

import time

import msgspec
import numpy as np

from reviewcore.contract.events import DeleteUser, Directive, to_id
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import FACT, Kind, id_key
from reviewcore.log import Log


def lift(log: Log, user: str) -> None:
    """Lets the id send events again. What was erased stays erased."""
    event = DeleteUser(to_id({"user": user}, "user"), time.time())
    log.append("analysed", [(0, admin_message(event).encode())])


def send_directive(
    log: Log, subject: str, body: object, item: str | None = None, user: str | None = None
) -> int:
    """It has taken effect once the checkpoint's offset reaches the one that this gives."""
    event = Directive(subject, msgspec.json.encode(body).decode(), item, user, time.time())
    return log.append("analysed", [(0, admin_message(event).encode())])[0]


def admin_message(event: DeleteUser | Directive) -> Analysed:
    fact = np.zeros(1, FACT)
    fact["kind"] = Kind.DIRECTIVE if isinstance(event, Directive) else Kind.LIFT_ERASURE
    for side in ("user", "item"):
        if name := getattr(event, side, None):
            fact[side] = id_key(name)
    fact["time"] = fact["logged"] = event.time
    return Analysed([event], fact.tobytes())
