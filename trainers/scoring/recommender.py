"""Every answer that the server gives from the stored state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice

import msgspec
import numpy as np

from reviewcore.contract.answers import Explanation, Listed, Page, Prediction, Profile, Side, UserPage
from reviewcore.contract.cursors import read_cursor, short_key, write_cursor
from reviewcore.contract.steering import RANK, RECOMMEND, SIMILAR, Policy
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Records
from reviewcore.settings import Settings
from reviewcore.state.mirror import Mirror
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from reviewcore.store import Store
from reviewcore.store.scratch import scratch_store
from trainers.influence.bursts import BurstEdits, StoredBurst, read_bursts
from trainers.pipeline.component import part_in
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.request import MAX_N, NO_FILTERS, NO_KEYS, Filters, Pick, Request, Similarity
from trainers.pipeline.rows import pair_keys
from trainers.pipeline.schema import SCHEMA
from trainers.profiles.catalogue import cards_of
from trainers.profiles.history import Latest, add_viewed
from trainers.profiles.links import Links
from trainers.profiles.purchases import Purchases
from trainers.profiles.signals import LatestSignals
from trainers.ratings.pooling import pooled_profile, pooled_ratings
from trainers.retrievers.content import posting_lists
from trainers.retrievers.shelves import Shelves
from trainers.scoring.explaining import explained_aspects, reasons
from trainers.scoring.labels import Labels
from trainers.scoring.preloading import preload
from trainers.steering.debugging import describe
from trainers.steering.plan import Plan
from trainers.steering.plans import Plans
from trainers.steering.recording import Recording

# No event can have an empty id, so this user's row is always blank.
_ANONYMOUS = ""
_PRELOADED_SHARE = 0.75  # of the cache


class Recommender:
    """For one thread. Each answer reflects every commit made before it was asked for."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        aspect_names: Callable[[], Sequence[str]] = list,
        recording: Recording | None = None,
    ) -> None:
        """`aspect_names` gives the text model's, by place, for conditions on aspects.

        With a `recording`, each list gets a `request` id and is added to it.
        """
        self._state = Mirror(store, SCHEMA, settings.learning.cache_rows)
        self._pipeline, self._labels = Pipeline(self._state, settings.components), Labels(self._state)
        self._pipeline.only(Shelves).aspect_names = aspect_names
        self._plans, self._recording = Plans(self._pipeline, settings.components), recording
        own = [table for table in self._state.tables.values() if table.spec.field and not table.spec.shared]
        # Purchases are read with every user, but only once the shop is seen to have any.
        self._unread_tables = [self._state.tables[Purchases.__name__]]
        self._user_tables = [table for table in own if table not in self._unread_tables]
        self._bursts: tuple[tuple[int, int], list[StoredBurst]] = (-1, -1), []

    @classmethod
    def warm_up(cls) -> None:
        """Compiles or loads every kernel, so that no request waits for one."""
        with scratch_store() as store:
            empty = cls(store, Settings.model_construct())
            empty.rank(None, ["warm-up"], viewed=["warm-up"])
            empty.similar("warm-up", 1)
            for component in empty._pipeline.components:
                component.warm_up()
            empty._state.items.invalidate(NO_KEYS)
            posting_lists(empty._state.items.cached.rows, NO_KEYS)

    def sequence(self) -> int:
        """How many events the state has accepted."""
        self._state.begin()
        return self._state.head.checkpoint.sequence

    def check_policy(self, policy: Policy) -> None:
        self._plans.check(policy)

    def preload(self) -> Iterator[None]:
        return preload(self._pipeline, self._labels, int(_PRELOADED_SHARE * self._state.cache_rows))

    def predict(self, pairs: Sequence[tuple[str, str]]) -> list[Prediction]:
        state = self._state
        users, items = _keys(user for user, _ in pairs), _keys(item for _, item in pairs)
        state.begin(
            Rows(state.users, users), Rows(state.items, items), Rows(state.tables[Links.__name__], items)
        )
        ratings, version = pooled_ratings(self._pipeline.rating_model, users, items), state.head.model_version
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
        (page,) = self._pages([Request(key, n, filters, viewed, read_cursor(cursor))], [user], RECOMMEND)
        return page

    def preview(self, policy: Policy, user: str | None, n: int, placement: str | None) -> list[Listed]:
        """The first page that the user would get under another policy. It is not recorded."""
        standing, self._plans = self._plans, self._plans.supposing(policy)
        try:
            return self.recommend(
                user, n, filters=Filters(placement=placement, debug=True, record=False)
            ).items
        finally:
            self._plans = standing

    def recommend_many(self, asks: Sequence[tuple[str | None, int, Filters]]) -> list[Page]:
        """First pages for several users, at much less than the cost of each alone."""
        users = self._begin_all([user for user, _, _ in asks])
        return self._pages(
            [Request(key, n, filters) for key, (_, n, filters) in zip(users.tolist(), asks, strict=True)],
            [user for user, _, _ in asks],
            RECOMMEND,
        )

    def recommend_each(
        self, users: Sequence[str], n: int, filters: Filters, but_erased: bool = False
    ) -> list[UserPage]:
        """The same first page for each of many users."""
        table, keys = self._state.users, self._begin_all(users)
        if but_erased:
            kept = ~table.rows["erased"][table.slots(keys)]
            users, keys = list(compress(users, kept)), keys[kept]
        pages = self._pages([Request(key, n, filters) for key in keys.tolist()], users, RECOMMEND)
        return [
            UserPage(**msgspec.structs.asdict(page), user=user)
            for page, user in zip(pages, users, strict=True)
        ]

    def trending(self) -> list[str]:
        """The dull list, with no rules, beside which the hit rate of others is shown."""
        key, _ = self._begin(None)
        picks = self._pipeline.best_items(Request(key, MAX_N, plan=Plan(trending_only=True)))
        return [
            label[0] for label in self._labels.of(np.array([pick.item for pick in picks], np.int64)) if label
        ]

    def similar(
        self,
        item: str | Sequence[str],
        n: int,
        *,
        user: str | None = None,
        kind: Similarity = "like",
        filters: Filters = NO_FILTERS,
        cursor: str | None = None,
    ) -> Page:
        """To one item or several. A user's own items stay out, and `expected` is for them."""
        items = [item] if isinstance(item, str) else item
        key, row = self._begin(user)
        # The row is this answer's own copy. With its histories empty, the items are the only seeds.
        part_in(row, Latest)["interactions"] = part_in(row, LatestSignals)["latest"] = row["has_bought"] = 0
        self._add_viewed(key, items)
        (page,) = self._pages(
            [Request(key, n, filters, items, read_cursor(cursor), similarity=kind)], [user], SIMILAR
        )
        page.known_user = None if user is None else page.known_user
        page.known_item = any(_is_known(self._item(each)) for each in items)
        return page

    def rank(
        self,
        user: str | None,
        items: Sequence[str],
        *,
        viewed: Sequence[str] = (),
        filters: Filters = NO_FILTERS,
    ) -> Page:
        """Orders the caller's own candidates. Unknown and reviewed ones stay, and blocked ones do not."""
        key, _ = self._begin(user, viewed)
        names = {id_key(item): item for item in items}
        (page,) = self._pages([Request(key, len(names), filters)], [user], RANK, names)
        return page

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

    def family_profile(self, item: str) -> Profile | None:
        """Of all the reviews of the item's family, if it has a parent."""
        self._state.begin()
        return pooled_profile(self._state, id_key(item), self._pipeline.only(Shelves).aspect_names())

    def knows(self, side: Side, name: str) -> bool:
        _, user = self._begin(name if side == "user" else None)
        return _is_known(self._item(name)) if side == "item" else _is_active(user)

    def revised(self, item: str) -> int:
        """The sequence of the last event that was about the item, or that erased one of its users."""
        self._state.begin()
        return int(self._item(item)["revised"])

    def bursts(self) -> list[StoredBurst]:
        """Newest first."""
        self._state.begin()
        edition = self._state.generation, part_in(self._state.model, BurstEdits)["count"].item()
        if self._bursts[0] != edition:
            self._bursts = edition, read_bursts(self._state.store)
        return self._bursts[1]

    def muted(self, item: str, users: Sequence[int]) -> list[bool]:
        """Whether each user's review of the item stands, and has no influence. Give users' keys."""
        table, keys = self._state.pairs, np.array(users, np.int64)
        pairs = pair_keys(keys, np.full(len(keys), id_key(item)))
        self._state.begin(Rows(table, pairs, keys))
        rows = table.rows[["reviewed", "influence"]][table.slots(pairs)]
        return list((rows["reviewed"] & (rows["influence"] == 0)).tolist())

    def is_erased(self, user: str) -> bool:
        return self.erased([user]) == [True]

    def erased(self, users: Sequence[str]) -> list[bool]:
        table, keys = self._state.users, _keys(users)
        self._state.begin(Rows(table, keys))
        return list(table.rows["erased"][table.slots(keys)].tolist())

    def _begin(self, user: str | None, viewed: Sequence[str] = ()) -> tuple[int, Records]:
        """The user's key and row."""
        keys, users = self._begin_all([user]), self._state.users
        if viewed:
            self._add_viewed(keys.item(), viewed)
        return keys.item(), users.rows[users.slots(keys).item()]

    def _begin_all(self, users: Sequence[str | None]) -> Keys:
        """Their keys. An identified visitor has their user's."""
        state, keys = self._state, _keys(user or _ANONYMOUS for user in users)
        state.begin(*[Rows(table, keys) for table in self._user_tables])
        aliases = state.users.rows["alias"][slots := state.users.slots(keys)]
        if aliases.any():
            keys = np.where(aliases != 0, aliases, keys)
            slots, *_ = state.load(*[Rows(table, keys) for table in self._user_tables])
        if self._unread_tables and state.users.rows["has_bought"][slots].any():
            state.fetch([Rows(table, keys) for table in self._unread_tables])
            self._user_tables, self._unread_tables = self._user_tables + self._unread_tables, []
        return keys

    def _add_viewed(self, user: int, items: Sequence[str]) -> None:
        users, clock = self._state.users, self._state.model["clock"].item()
        add_viewed(users.cached.rows, users.slots(np.array([user])).item(), _keys(items), clock)

    def _item(self, item: str) -> Records:
        (slots,) = self._state.load(Rows(self._state.items, _keys([item])))
        row: Records = self._state.items.rows[slots.item()]
        return row

    def _pages(
        self,
        requests: list[Request],
        users: Sequence[str | None],
        call: str,
        given: dict[int, str] | None = None,
    ) -> list[Page]:
        """`given` has the ids of the caller's own candidates, by their keys."""
        pipeline, table = self._pipeline, self._state.users
        keys = np.array([request.user for request in requests], np.int64)
        slots = table.slots(keys)
        counts = (table.rows["interactions"][slots] + table.rows["signals"][slots]).tolist()
        erased, given_units = (table.rows[field][slots].tolist() for field in ("erased", "unit"))
        units = [unit or request.user for unit, request in zip(given_units, requests, strict=True)]
        picked = []
        for request, user, unit, slot in zip(requests, users, units, slots.tolist(), strict=True):
            request.slot = slot
            self._plans.steer(request, call, unit if user else None)
            picked.append(
                pipeline.best_items(request)
                if given is None
                else pipeline.rank(request, np.array(list(given), np.int64))
            )
        owners = [request.user for request, picks in zip(requests, picked, strict=True) for _ in picks]
        listed = iter(self._listed(owners, [pick for picks in picked for pick in picks], given or {}))
        version, pages = self._state.head.model_version, []
        for request, picks, count in zip(requests, picked, counts, strict=True):
            shown = [*request.shown, *[short_key(pick.family or pick.item) for pick in picks]]
            cursor = write_cursor(shown) if len(picks) == request.n and given is None else None
            items = list(islice(listed, len(picks)))
            pages.append(Page(items, cursor, version, known_user=count > 0, variant=request.plan.variant))
            if request.filters.debug:
                for each, debug in zip(items, describe(pipeline, request, picks), strict=True):
                    each.debug = debug
        # Last, since a store that is slow to answer makes all of the above run again.
        if self._recording is not None:
            for page, request, user, unit, is_erased in zip(
                pages, requests, users, units, erased, strict=True
            ):
                self._recording.add(page, request, call, *((None, None) if is_erased else (user, unit)))
        return pages

    def _listed(self, users: list[int], picks: list[Pick], names: dict[int, str]) -> list[Listed]:
        """Each pick is for the user at its position. `names` has the ids of items that may be unknown."""
        items = np.array([pick.item for pick in picks], np.int64)
        ratings = pooled_ratings(self._pipeline.rating_model, np.array(users, np.int64), items)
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
    return bool(item["interactions"] or item["edition"] or item["popularity"])


def _is_active(user: Records) -> bool:
    return bool(user["interactions"] or user["signals"])
