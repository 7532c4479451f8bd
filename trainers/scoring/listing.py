"""Picks the best items for a user. The server and the backtest both call this."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from reviewcore.errors import BadInput
from reviewcore.state.rows import LIST_LENGTH
from trainers.scoring.blend import EXPECTED, predict_all
from trainers.scoring.candidates import WITH_UNAVAILABLE
from trainers.scoring.cells import Card, card_cell, decode_card
from trainers.scoring.history import sifted
from trainers.scoring.inputs import Floats
from trainers.scoring.lists import EVER_TAKEN, SHOP_TRENDS, WHOLE_SHOP, category_code, shelf_key, trending_key
from trainers.scoring.model import ACTIVE, seated
from trainers.scoring.opinions import opinions_of
from trainers.scoring.pool import MOST_CANDIDATES, SOURCES, take_best
from trainers.scoring.query import CANDIDATE_BUDGET, MAX_CATEGORIES, Filters, mark_of
from trainers.scoring.ranker import rank
from trainers.scoring.state import Rows, State, pair_keys
from trainers.scoring.table import Keys

NO_KEYS: Keys = np.zeros(0, np.int64)
_SPARE = 2  # candidates beyond `n` in the first helping, in case some are dropped


class Pick(NamedTuple):
    item: int
    score: float
    source: str
    doubtful: bool  # the user may have taken it


def predictions(state: State, users: Keys, items: Keys) -> Floats:
    """For pairs whose users are in the cache already."""
    slots = np.array(
        [state.users.slots(users), *state.load(Rows(state.items, items), Rows(state.links, items))]
    )
    opinions = opinions_of(state, seated(state.model, ACTIVE), users, items)
    return predict_all(state.model, state.users.rows, state.items.rows, state.links.rows, slots, opinions)


def cards_of(state: State, items: Collection[int]) -> list[Card | None]:
    return [decode_card(card) if card else None for card in state.read([card_cell(item) for item in items])]


def scored(
    state: State, slot: int, given: Keys, categories: Keys, mode: int, size: int
) -> Iterator[list[Pick]]:
    """The candidates, best first, in helpings that start at `size` and grow."""
    while not rank(state.shop, state.users.rows, slot, given, categories, mode):
        state.fetch_wanted()
    while rows := take_best(state.work, size).tolist():
        yield [Pick(item, share, SOURCES[source], doubtful) for item, share, source, doubtful, _, _ in rows]
        size *= 3


def best_items(
    state: State, user: int, n: int, filters: Filters, skipped: Collection[int] = (), mode: int = 0
) -> list[Pick]:
    """For a user who is in the cache. `skipped` holds the marks of items to leave out."""
    picks: list[Pick] = []
    left_out = set(skipped)
    for offered in _offers(state, user, n, filters, mode):
        fresh = [pick for pick in offered if mark_of(pick.item) not in left_out]
        left_out.update(mark_of(pick.item) for pick in fresh)
        picks += _good_enough(state, user, _untaken(state, user, fresh), filters.min_stars)
        if len(picks) >= n:
            break
    return sorted(picks[:n], key=lambda pick: -pick.score)


def trending_items(state: State, user: int, n: int) -> list[int]:
    """The dull baseline: what is most taken lately, less what this user has."""
    ((listed,), (slot,)) = state.load(
        Rows(state.lists, np.array([trending_key(WHOLE_SHOP, SHOP_TRENDS[0])])),
        Rows(state.users, np.array([user])),
    )
    row = state.lists.rows[listed]
    items = row["items"][np.argsort(-row["scores"][: row["length"]], kind="stable")]
    doubtful = sifted(state.users.rows, slot, items)
    enough = n + int(doubtful.sum())
    picks = [
        Pick(item, 0, "", doubt)
        for item, doubt in zip(items[:enough].tolist(), doubtful.tolist(), strict=False)
    ]
    return [pick.item for pick in _untaken(state, user, picks)[:n]]


def _offers(state: State, user: int, n: int, filters: Filters, mode: int) -> Iterator[list[Pick]]:
    """The usual candidates, best first and in growing helpings, and then the shelves."""
    if len(filters.categories) > MAX_CATEGORIES:
        raise BadInput(f"a list takes at most {MAX_CATEGORIES} categories")
    categories = np.array([category_code(name) for name in filters.categories], np.int64)
    slot = int(state.users.slots(np.array([user]))[0])
    mode |= WITH_UNAVAILABLE * filters.include_unavailable
    for given in _stages(state, categories):
        yield from scored(state, slot, given, categories, mode, n + _SPARE)


def _stages(state: State, categories: Keys) -> Iterator[Keys]:
    """No given items at first, and then those on the shelves."""
    yield NO_KEYS
    for shelves in [categories.tolist()] if len(categories) else [[EVER_TAKEN], [WHOLE_SHOP]]:
        yield from on_shelves(state, shelves, CANDIDATE_BUDGET, MOST_CANDIDATES)


def on_shelves(state: State, shelves: list[int], budget: int, at_once: int) -> Iterator[Keys]:
    """Newest items first, within the budget."""
    (slots,) = state.load(Rows(state.lists, np.array([shelf_key(shelf, 0) for shelf in shelves])))
    most = budget // LIST_LENGTH
    pages = [
        [shelf_key(shelf, page) for page in (0, *range(full, max(0, full - most), -1))]
        for shelf, full in zip(
            shelves, (state.lists.rows["length"][slots] // LIST_LENGTH).tolist(), strict=True
        )
    ]
    # The shelves take turns, so that a large one does not use up a small one's share.
    turns = [shelf[turn] for turn in range(most + 1) for shelf in pages if turn < len(shelf)]
    keys, step = np.array(turns[: most + len(shelves)]), at_once // LIST_LENGTH
    for start in range(0, len(keys), step):
        (slots,) = state.load(Rows(state.lists, keys[start : start + step]))
        items = state.lists.rows["items"][slots].ravel()
        if items.any():
            yield items[items != 0]


def _untaken(state: State, user: int, picks: list[Pick]) -> list[Pick]:
    if not any(pick.doubtful for pick in picks):
        return picks
    doubtful = np.array([pick.item for pick in picks if pick.doubtful])
    users = np.full(len(doubtful), user)
    (slots,) = state.load(Rows(state.pairs, pair_keys(users, doubtful), users))
    taken = set(doubtful[(state.pairs.rows["weight"][slots] | state.pairs.rows["seen"][slots]) > 0].tolist())
    return [pick for pick in picks if pick.item not in taken]


def _good_enough(state: State, user: int, picks: list[Pick], min_stars: float | None) -> list[Pick]:
    if min_stars is None or not picks:
        return picks
    expected = predictions(state, np.full(len(picks), user), np.array([pick.item for pick in picks]))[
        :, EXPECTED
    ]
    return [pick for pick, stars in zip(picks, expected.tolist(), strict=True) if stars >= min_stars]
