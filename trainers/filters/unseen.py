"""Keeps out what the user has seen, or has reviewed and not bought since, however long ago."""

from itertools import compress
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.records import Record, UInt32, Vector
from reviewcore.state.state import Rows
from reviewcore.state.table import MISSING, Cached, Keys, slot_of
from reviewcore.system.compiled import brief, inner
from trainers.pipeline.component import Filter, getter
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import NO_KEYS, Pick, Request
from trainers.pipeline.rows import PairRow, UserRow, pair_keys
from trainers.pipeline.shop import Shop, Update

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

_USERS_REMEMBERED = 20_000
_BITS, _WORD_BITS = 4096, 32
_HASH_SHIFTS = (16, 40)  # an item's key is a hash already, so two stretches of it serve as the two hashes


class BloomFilter(Record):
    words: Annotated[Vector[UInt32], _BITS // _WORD_BITS]


_bloom_of = getter(UserRow, BloomFilter)


@inner
def _word_and_bit(item: int, shift: int) -> tuple[int, int]:
    bit = (item >> shift) & (_BITS - 1)
    return bit // _WORD_BITS, 1 << (bit % _WORD_BITS)


@inner
def may_have_seen(user: UserRow, item: int) -> bool:
    found = True
    for shift in _HASH_SHIFTS:
        word, bit = _word_and_bit(item, shift)
        found &= _bloom_of(user).words[word] & bit != 0
    return found


@brief
def _may_have_seen_each(users: Cached[UserRow], key: int, items: Keys) -> NDArray[np.bool_]:
    user, found = users.rows[slot_of(users, key)], np.empty(len(items), np.bool_)
    for n in range(len(items)):
        found[n] = may_have_seen(user, items[n])
    return found


@brief
def _are_out(pairs: Vector[PairRow], slots: Keys, also_bought: bool) -> NDArray[np.bool_]:
    found = np.empty(len(slots), np.bool_)
    for n in range(len(slots)):
        pair = pairs[slots[n]]
        bought_since = pair.bought and pair.bought_time > pair.first_time
        found[n] = pair.seen or (pair.reviewed and not bought_since) or (pair.bought and also_bought)
    return found


class Unseen(Filter):
    """A Bloom filter (Bloom 1970) in the user's row clears most candidates, and the pair's row the rest."""

    name = "unseen"
    parts = {UserRow: BloomFilter}

    def __init__(self, pipeline: "Pipeline") -> None:
        super().__init__(pipeline)
        self._seen: dict[int, tuple[list[int], set[int]]] = {}  # by user, with their row's counts

    def warm_up(self) -> None:
        _are_out(self.state.pairs.cached.rows, NO_KEYS, False)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        if update.step.is_first:
            for shift in _HASH_SHIFTS:
                word, bit = _word_and_bit(update.item.key, shift)
                _bloom_of(update.user).words[word] |= bit

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        """Only marks those that `keep` must look up."""
        candidate.maybe_seen = may_have_seen(user, candidate.item)
        return True

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        also_bought = request.filters.owned == "exclude"
        doubtful = [pick.item for pick in picks if pick.maybe_seen or also_bought]
        if not doubtful:
            return picks
        seen = set() if also_bought else self._remembered(request)
        seen |= self._seen_among(request.user, [item for item in doubtful if item not in seen], also_bought)
        return [pick for pick in picks if pick.item not in seen]

    def first_unseen(self, user: int, items: Keys, n: int) -> list[int]:
        maybe = _may_have_seen_each(self.state.users.cached, user, items).tolist()
        enough = items[: n + sum(maybe)].tolist()
        seen = self._seen_among(user, list(compress(enough, maybe)))
        return [item for item in enough if item not in seen][:n]

    def _remembered(self, request: Request) -> set[int]:
        """What earlier lists found that the user has seen. Only a deletion or a purchase brings it back."""
        users, slot = self.state.users, request.slot
        if slot == MISSING:
            return set()
        counts = [users.rows[name].item(slot) for name in ("begun", "interactions", "signals")]
        known = self._seen.get(request.user)
        if known is None or known[0] != counts:
            if len(self._seen) >= _USERS_REMEMBERED:
                self._seen.clear()
            known = self._seen[request.user] = counts, set()
        return known[1]

    def _seen_among(self, user: int, items: list[int], also_bought: bool = False) -> set[int]:
        if not items:
            return set()
        pairs, keys, users = self.state.pairs, np.array(items), np.full(len(items), user)
        (slots,) = self.state.load(Rows(pairs, pair_keys(users, keys), users))
        return set(compress(items, _are_out(pairs.cached.rows, slots, also_bought).tolist()))
