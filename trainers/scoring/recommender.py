"""Every answer that the server gives from the stored state."""

from collections.abc import Iterable, Sequence

import numpy as np

from reviewcore.answers import Explanation, Listed, Page, Prediction, Profile, Side
from reviewcore.facts import id_key
from reviewcore.rows import Row
from reviewcore.settings import Settings
from reviewcore.store import Store
from trainers.scoring.blend import EXPECTED, KNOWN_ITEM, KNOWN_USER, MEDIAN
from trainers.scoring.candidates import BY_LIKENESS, KEEP_ALL
from trainers.scoring.explaining import explained_aspects, reasons
from trainers.scoring.history import add_viewed, liking_of
from trainers.scoring.listing import NO_KEYS, Pick, best_items, cards_of, predictions, scored
from trainers.scoring.lists import shelf_key
from trainers.scoring.mirror import Mirror
from trainers.scoring.query import Filters, mark_of, read_cursor, write_cursor
from trainers.scoring.state import Rows
from trainers.scoring.table import Keys

NO_FILTERS = Filters()
# No event can have an empty id, so this user's row is always blank.
_ANONYMOUS = ""


class Recommender:
    """For one thread. Each answer reflects every commit made before it was asked for."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._state = Mirror(store, settings.learning.cache_rows)

    def warm_up(self) -> None:
        """Compiles or loads every kernel, so that no request waits for one."""
        liking_of(0.0)
        shelf_key(0, 0)
        self._state.items.invalidate(NO_KEYS)
        self.rank(None, ["warm-up"], viewed=["warm-up"])
        self.recommend(None, 1)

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
        key, slot = self._begin(user, viewed)
        page = self._page(key, n, filters, cursor, viewed, mode=0)
        page.known_user = bool(self._state.users.rows["side"]["taken"][slot])
        return page

    def similar(self, item: str, n: int, *, filters: Filters = NO_FILTERS, cursor: str | None = None) -> Page:
        key, _ = self._begin(None, [item])
        page = self._page(key, n, filters, cursor, [item], BY_LIKENESS)
        page.known_item = _is_known(self._item(item))
        return page

    def rank(self, user: str | None, items: Sequence[str], *, viewed: Sequence[str] = ()) -> Page:
        """Orders the caller's own candidates. None is dropped: not an unknown one, nor a reviewed one."""
        key, slot = self._begin(user, viewed)
        names = {id_key(item): item for item in items}
        given = np.array(list(names), np.int64)
        helpings = scored(self._state, slot, given, NO_KEYS, KEEP_ALL, len(names)) if names else ()
        picks = [pick._replace(source="given") for helping in helpings for pick in helping]
        known = bool(self._state.users.rows["side"]["taken"][slot])
        return Page(self._listed(key, picks, names), None, self._state.head.model_version, known)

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

    def _page(
        self, user: int, n: int, filters: Filters, cursor: str | None, viewed: Sequence[str], mode: int
    ) -> Page:
        shown = read_cursor(cursor)
        skipped = [*shown, *(mark_of(id_key(item)) for item in (*viewed, *filters.exclude))]
        picks = best_items(self._state, user, n, filters, skipped, mode)
        following = write_cursor(shown + [mark_of(pick.item) for pick in picks]) if len(picks) == n else None
        return Page(self._listed(user, picks, {}), following, self._state.head.model_version)

    def _listed(self, user: int, picks: list[Pick], names: dict[int, str]) -> list[Listed]:
        items = np.array([pick.item for pick in picks], np.int64)
        expected = predictions(self._state, np.full(len(items), user), items)[:, EXPECTED].tolist()
        return [
            Listed(
                card.item if card else names[pick.item],
                card.title if card else None,
                pick.score,
                stars,
                pick.source,
            )
            for pick, card, stars in zip(picks, self._state.cards(items), expected, strict=True)
            if card or pick.item in names
        ]


def _keys(ids: Iterable[str]) -> Keys:
    return np.array([id_key(name) for name in ids], np.int64)


def _is_known(item: Row) -> bool:
    return bool(item["side"]["taken"] or item["listed"])
