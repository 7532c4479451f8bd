"""Every answer that the server gives from the stored state."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from reviewcore.contract.answers import Explanation, Listed, Page, Prediction, Profile, Side
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import id_key
from reviewcore.settings import Settings
from reviewcore.state.rows import Row
from reviewcore.store import Store
from trainers.scoring.blend import EXPECTED, KNOWN_ITEM, KNOWN_USER, MEDIAN
from trainers.scoring.candidates import BY_LIKENESS, KEEP_ALL
from trainers.scoring.explaining import explained_aspects, reasons
from trainers.scoring.history import add_viewed, liking_of
from trainers.scoring.listing import NO_KEYS, Pick, best_items, cards_of, predictions, scored
from trainers.scoring.lists import shelf_key
from trainers.scoring.mirror import Mirror
from trainers.scoring.preloading import keyword_lists, preload
from trainers.scoring.query import Filters, mark_of, read_cursor, write_cursor
from trainers.scoring.state import Rows
from trainers.scoring.table import Keys

NO_FILTERS = Filters()
# No event can have an empty id, so this user's row is always blank.
_ANONYMOUS = ""


class _Ask(NamedTuple):
    user: int
    n: int
    filters: Filters
    shown: list[int]  # the marks of the items on earlier pages
    viewed: Sequence[str] = ()


class Recommender:
    """For one thread. Each answer reflects every commit made before it was asked for."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._state = Mirror(store, settings.learning.cache_rows)
        self._preloaded_rows = 3 * settings.learning.cache_rows // 4

    def warm_up(self) -> None:
        """Compiles or loads every kernel, so that no request waits for one."""
        liking_of(0.0)
        shelf_key(0, 0)
        self._state.items.invalidate(NO_KEYS)
        keyword_lists(self._state.items.rows, NO_KEYS)
        self.rank(None, ["warm-up"], viewed=["warm-up"])
        self.recommend(None, 1)

    def sequence(self) -> int:
        """How many events the state has accepted."""
        self._state.begin()
        return self._state.head.checkpoint.sequence

    def preload(self) -> Iterator[None]:
        return preload(self._state, self._preloaded_rows)

    def predict(self, pairs: Sequence[tuple[str, str]]) -> list[Prediction]:
        state = self._state
        users, items = _keys(user for user, _ in pairs), _keys(item for _, item in pairs)
        state.begin(Rows(state.users, users), Rows(state.items, items), Rows(state.links, items))
        answers = predictions(state, users, items).tolist()
        version = state.head.model_version
        return [
            Prediction(
                user,
                item,
                row[EXPECTED],
                int(row[MEDIAN]),
                row[:5],
                version,
                row[KNOWN_USER] > 0,
                row[KNOWN_ITEM] > 0,
            )
            for (user, item), row in zip(pairs, answers, strict=True)
        ]

    def recommend(
        self,
        user: str | None,
        n: int,
        *,
        viewed: Sequence[str] = (),
        filters: Filters = NO_FILTERS,
        cursor: str | None = None,
    ) -> Page:
        key, _ = self._begin(user, viewed)
        return self._pages([_Ask(key, n, filters, read_cursor(cursor), viewed)])[0]

    def recommend_many(self, asks: Sequence[tuple[str | None, int, Filters]]) -> list[Page]:
        """First pages for several users, at much less than the cost of each alone."""
        users = _keys(user or _ANONYMOUS for user, _, _ in asks)
        self._state.begin(Rows(self._state.users, users))
        return self._pages(
            [_Ask(key, n, filters, []) for key, (_, n, filters) in zip(users.tolist(), asks, strict=True)]
        )

    def similar(self, item: str, n: int, *, filters: Filters = NO_FILTERS, cursor: str | None = None) -> Page:
        key, _ = self._begin(None, [item])
        (page,) = self._pages([_Ask(key, n, filters, read_cursor(cursor), [item])], BY_LIKENESS)
        page.known_user, page.known_item = None, _is_known(self._item(item))
        return page

    def rank(self, user: str | None, items: Sequence[str], *, viewed: Sequence[str] = ()) -> Page:
        """Orders the caller's own candidates. None is dropped: not an unknown one, nor a reviewed one."""
        key, slot = self._begin(user, viewed)
        names = {id_key(item): item for item in items}
        given = np.array(list(names), np.int64)
        helpings = scored(self._state, slot, given, NO_KEYS, KEEP_ALL, len(names)) if names else ()
        picks = [pick._replace(source="given") for helping in helpings for pick in helping]
        known = bool(self._state.users.rows["side"]["taken"][slot])
        return Page(
            self._listed([key] * len(picks), picks, names), None, self._state.head.model_version, known
        )

    def explain(
        self,
        item: str,
        user: str | None,
        aspect_names: Sequence[str],
        item_profile: Profile | None,
        user_profile: Profile | None,
    ) -> Explanation:
        state, key = self._state, id_key(item)
        _, slot = self._begin(user)
        (card,) = cards_of(state, [key])
        aspects = explained_aspects(state, key, aspect_names, item_profile, user_profile)
        return Explanation(
            item, card.title if card else None, aspects, reasons(state, state.users.rows[slot], key)
        )

    def knows(self, side: Side, name: str) -> bool:
        _, slot = self._begin(name if side == "user" else None)
        return (
            _is_known(self._item(name))
            if side == "item"
            else bool(self._state.users.rows["side"]["taken"][slot])
        )

    def is_erased(self, user: str) -> bool:
        _, slot = self._begin(user)
        return bool(self._state.users.rows["erased"][slot])

    def _begin(self, user: str | None, viewed: Sequence[str] = ()) -> tuple[int, int]:
        """The user's key and slot."""
        state, keys = self._state, _keys([user or _ANONYMOUS])
        state.begin(Rows(state.users, keys))
        slot = int(state.users.slots(keys)[0])
        if viewed:
            add_viewed(state.users.rows, slot, _keys(viewed), float(state.model["clock"][0]))
        return int(keys[0]), slot

    def _item(self, item: str) -> Row:
        ((slot,),) = self._state.load(Rows(self._state.items, _keys([item])))
        return self._state.items.rows[slot]

    def _pages(self, asks: list[_Ask], mode: int = 0) -> list[Page]:
        state, users, picked = self._state, [], []
        for user, n, filters, shown, viewed in asks:
            skipped = [*shown, *(mark_of(id_key(item)) for item in (*viewed, *filters.exclude))]
            picked.append(best_items(state, user, n, filters, skipped, mode))
            users += [user] * len(picked[-1])
        listed = iter(self._listed(users, [pick for picks in picked for pick in picks], {}))
        counts = state.users.rows["side"]["taken"][state.users.slots(np.array([ask.user for ask in asks]))]
        version = state.head.model_version
        return [
            Page(
                list(islice(listed, len(picks))),
                write_cursor(ask.shown + [mark_of(pick.item) for pick in picks])
                if len(picks) == ask.n
                else None,
                version,
                known_user=count > 0,
            )
            for ask, picks, count in zip(asks, picked, counts.tolist(), strict=True)
        ]

    def _listed(self, users: list[int], picks: list[Pick], names: dict[int, str]) -> list[Listed]:
        """Each pick is for the user at its place. `names` has the ids of items that may be unknown."""
        items = np.array([pick.item for pick in picks], np.int64)
        expected = predictions(self._state, np.array(users, np.int64), items)[:, EXPECTED].tolist()
        listed = []
        for pick, label, stars in zip(picks, self._state.labels(items), expected, strict=True):
            if label is None and pick.item not in names:
                raise Unavailable("the store lost its data while this list was made")
            item, title = label or (names[pick.item], None)
            listed.append(Listed(item, title, pick.score, stars, pick.source))
        return listed


def _keys(ids: Iterable[str]) -> Keys:
    return np.array([id_key(name) for name in ids], np.int64)


def _is_known(item: Row) -> bool:
    return bool(item["side"]["taken"] or item["listed"])
