"""What a user's row keeps of their items: the latest few in full, and all of them in a Bloom filter."""

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.facts import Records
from reviewcore.state.rows import RECENT, SIEVE_BITS, Row
from reviewcore.system.compiled import compiled, inner
from trainers.scoring.table import Keys


@compiled
def liking_of(stars: float) -> float:
    """How much an item speaks for its user's taste. A purchase has no stars."""
    return 0.8 if stars == 0 else min(1.0, max(0.0, (stars - 2) / 2))


@inner
def may_have_taken(user: Row, item: int) -> bool:
    """False is certain. True needs the pair's record to be sure."""
    first, second = (item >> 16) & (SIEVE_BITS - 1), (item >> 40) & (SIEVE_BITS - 1)
    return bool((user.sieve[first >> 5] >> (first & 31)) & (user.sieve[second >> 5] >> (second & 31)) & 1)


@compiled
def sifted(users: Records, slot: int, items: Keys) -> NDArray[np.bool_]:
    doubtful = np.empty(len(items), np.bool_)
    for n in range(len(items)):
        doubtful[n] = may_have_taken(users[slot], items[n])
    return doubtful


@inner
def sift(user: Row, item: int) -> None:
    for bit in ((item >> 16) & (SIEVE_BITS - 1), (item >> 40) & (SIEVE_BITS - 1)):
        user.sieve[bit >> 5] |= 1 << (bit & 31)


@inner
def _set(taken: Row, item: int, time: float, stars: float, residual: float) -> None:
    taken.item, taken.time, taken.stars, taken.residual = item, time, stars, residual


@inner
def place_of(user: Row, item: int) -> int:
    """Among the user's latest, or -1."""
    for r in range(RECENT):
        if user.recent[r].item == item:
            return r
    return -1


@inner
def place_by_time(user: Row, time: float) -> int:
    place = 0
    while place < RECENT and user.recent[place].item != 0 and user.recent[place].time > time:
        place += 1
    return place


@inner
def forget(user: Row, item: int) -> None:
    place = place_of(user, item)
    if place >= 0:
        for r in range(place, RECENT - 1):
            user.recent[r] = user.recent[r + 1]
        _set(user.recent[RECENT - 1], 0, 0.0, 0.0, 0.0)


@inner
def remember(user: Row, item: int, time: float, stars: float, residual: float) -> None:
    """Files the item by its time, so that a late event does not pass for the newest."""
    place = place_of(user, item)
    if place < 0 or user.recent[place].time != time:
        forget(user, item)
        place = place_by_time(user, time)
        for r in range(RECENT - 1, place, -1):
            user.recent[r] = user.recent[r - 1]
    if place < RECENT:
        _set(user.recent[place], item, time, stars, residual)


@compiled
def add_viewed(users: Records, slot: int, items: Keys, time: float) -> None:
    """For one request, treats the items as just bought. An item that the user rated keeps its stars."""
    for item in items:
        place = place_of(users[slot], item)
        remember(users[slot], item, time, users[slot].recent[place].stars if place >= 0 else 0.0, 0.0)
