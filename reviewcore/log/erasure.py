"""Lifting an erasure, which only an admin may do, so it bypasses the public topic."""

import time

import numpy as np

from reviewcore.contract.events import DeleteUser, to_id
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import FACT, Kind, id_key
from reviewcore.log import Log


def lift(log: Log, user: str) -> None:
    """Lets the id send events again. What was erased stays erased."""
    now = time.time()
    fact = np.zeros(1, FACT)
    fact["kind"] = Kind.LIFT_ERASURE
    fact["user"] = id_key(to_id({"user": user}, "user"))
    fact["time"] = fact["logged"] = now
    log.append("analysed", [(0, Analysed([DeleteUser(user, now)], fact.tobytes()).encode())])
