"""Every answer that the server gives from the stored state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from reviewcore.contract.answers import Explanation, Listed, Page, Prediction, Profile, Side
from reviewcore.contract.cursors import read_cursor, short_key, write_cursor
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Records
from reviewcore.settings import Settings
from reviewcore.state.mirror import Mirror
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from reviewcore.store import Store
from reviewcore.store.scratch import scratch_store
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.request import NO_FILTERS, NO_KEYS, Filters, Pick, Request
from trainers.pipeline.schema import SCHEMA
from trainers.profiles.catalogue import cards_of
from trainers.profiles.history import add_viewed
from trainers.retrievers.content import posting_lists
from trainers.retrievers.cooccurrence import Links
from trainers.retrievers.shelves import Shelves
from trainers.scoring.explaining import explained_aspects, reasons
from trainers.scoring.labels import Labels
from trainers.scoring.preloading import preload

# No event can have an empty id, so this user's row is always blank.
_ANONYMOUS = ""
_PRELOADED_SHARE = 0.75  # of the cache


class Recommender:
    """For one thread. Each answer reflects every commit made before it was asked for."""

    def __init__(
        self, store: Store, settings: Settings, aspect_names: Callable[[], Sequence[str]] = list
    ) -> None:
        """`aspect_names` gives the text model's, by place, for conditions on aspects."""
        self._state = Mirror(store, SCHEMA, settings.learning.cache_rows)
        self._pipeline, self._labels = Pipeline(self._state, settings.components), Labels(self._state)
        self._pipeline.only(Shelves).aspect_names = aspect_names

    @classmethod
    def warm_up(cls) -> None:
        """Compiles or loads every kernel, so that no request waits for one."""
        with scratch_store() as store:
            empty = cls(store, Settings.model_construct())
            empty.rank(None, ["warm-up"], viewed=["warm-up"])
            empty.similar("warm-up", 1)
            empty._pipeline.only(Shelves).warm_up()
            empty._state.items.invalidate(NO_KEYS)
            posting_lists(empty._state.items.cached.rows, NO_KEYS)

    def sequence(self) -> int:
        """How many events the state has accepted."""
        self._state.begin()
        return self._state.head.checkpoint.sequence

    def preload(self) -> Iterator[None]:
        return preload(self._pipeline, self._labels, int(_PRELOADED_SHARE * self._state.cache_rows))

    def predict(self, pairs: Sequence[tuple[str, str]]) -> list[Prediction]:
        state = self._state
        users, items = _keys(user for user, _ in pairs), _keys(item for _, item in pairs)
        state.begin(
            Rows(state.users, users), Rows(state.items, items), Rows(state.tables[Links.__name__], items)
        )
        ratings, version = self._pipeline.rating_model.predict_pairs(users, items), state.head.model_version
        return [
            Prediction(user, item, expected, stars, probabilities.tolist(), version, known_user, known_item)
            for (user, item), (probabilities, expected, stars, known_user, known_item) in zip(
                pairs, ratings.tolist(), strict=True
            )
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
        (page,) = self._pages([Request(key, n, filters, viewed, read_cursor(cursor))])
        return page

    def recommend_many(self, asks: Sequence[tuple[str | None, int, Filters]]) -> list[Page]:
        """First pages for several users, at much less than the cost of each alone."""
        users = _keys(user or _ANONYMOUS for user, _, _ in asks)
        self._state.begin(Rows(self._state.users, users))
        return self._pages(
            [Request(key, n, filters) for key, (_, n, filters) in zip(users.tolist(), asks, strict=True)]
        )

    def similar(self, item: str, n: int, *, filters: Filters = NO_FILTERS, cursor: str | None = None) -> Page:
        key, _ = self._begin(None, [item])
        (page,) = self._pages([Request(key, n, filters, [item], read_cursor(cursor), by_similarity=True)])
        page.known_user, page.known_item = None, _is_known(self._item(item))
        return page

    def rank(self, user: str | None, items: Sequence[str], *, viewed: Sequence[str] = ()) -> Page:
        """Orders the caller's own candidates. None is dropped: not an unknown one, nor a reviewed one."""
        key, row = self._begin(user, viewed)
        names = {id_key(item): item for item in items}
        picks = self._pipeline.rank(Request(key, len(names)), np.array(list(names))) if names else []
        listed = self._listed([key] * len(picks), picks, names)
        return Page(listed, None, self._state.head.model_version, bool(row["interactions"]))

    def explain(
        self,
        item: str,
        user: str | None,
        aspect_names: Sequence[str],
        item_profile: Profile | None,
        user_profile: Profile | None,
    ) -> Explanation:
        """Without quotes, which are not in the state."""
        _, row = self._begin(user)
        (card,) = cards_of(self._state, [id_key(item)])
        aspects = explained_aspects(aspect_names, item_profile, user_profile)
        return Explanation(
            item, card.title if card else None, aspects, reasons(self._state, row, id_key(item))
        )

    def knows(self, side: Side, name: str) -> bool:
        _, user = self._begin(name if side == "user" else None)
        return _is_known(self._item(name)) if side == "item" else bool(user["interactions"])

    def revised(self, item: str) -> int:
        """The sequence of the last event that was about the item, or that erased one of its users."""
        self._state.begin()
        return int(self._item(item)["revised"])

    def is_erased(self, user: str) -> bool:
        return self.erased([user]) == [True]

    def erased(self, users: Sequence[str]) -> list[bool]:
        table, keys = self._state.users, _keys(users)
        self._state.begin(Rows(table, keys))
        return list(table.rows["erased"][table.slots(keys)].tolist())

    def _begin(self, user: str | None, viewed: Sequence[str] = ()) -> tuple[int, Records]:
        """The user's key and row."""
        state, keys = self._state, _keys([user or _ANONYMOUS])
        state.begin(Rows(state.users, keys))
        slot = state.users.slots(keys).item()
        if viewed:
            add_viewed(state.users.cached.rows, slot, _keys(viewed), state.model["clock"].item())
        return keys.item(), state.users.rows[slot]

    def _item(self, item: str) -> Records:
        (slots,) = self._state.load(Rows(self._state.items, _keys([item])))
        row: Records = self._state.items.rows[slots.item()]
        return row

    def _pages(self, requests: list[Request]) -> list[Page]:
        state, picked = self._state, [self._pipeline.best_items(request) for request in requests]
        users = [request.user for request, picks in zip(requests, picked, strict=True) for _ in picks]
        listed = iter(self._listed(users, [pick for picks in picked for pick in picks], {}))
        counts = state.users.rows["interactions"][
            state.users.slots(np.array([each.user for each in requests]))
        ]
        version, pages = state.head.model_version, []
        for request, picks, count in zip(requests, picked, counts.tolist(), strict=True):
            shown = [*request.shown, *[short_key(pick.item) for pick in picks]]
            cursor = write_cursor(shown) if len(picks) == request.n else None
            pages.append(Page(list(islice(listed, len(picks))), cursor, version, known_user=count > 0))
        return pages

    def _listed(self, users: list[int], picks: list[Pick], names: dict[int, str]) -> list[Listed]:
        """Each pick is for the user at its position. `names` has the ids of items that may be unknown."""
        items = np.array([pick.item for pick in picks], np.int64)
        ratings = self._pipeline.rating_model.predict_pairs(np.array(users, np.int64), items)
        listed = []
        for pick, label, stars in zip(
            picks, self._labels.of(items), ratings["expected"].tolist(), strict=True
        ):
            if label is None and pick.item not in names:
                raise Unavailable("the store lost its data while this list was made")
            item, title, available = label or (names[pick.item], None, True)
            listed.append(Listed(item, title, pick.score, stars, pick.source, available))
        return listed


def _keys(ids: Iterable[str]) -> Keys:
    return np.array([id_key(name) for name in ids], np.int64)


def _is_known(item: Records) -> bool:
    return bool(item["interactions"] or item["edition"])
