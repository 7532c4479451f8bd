"""Gives items that were listed lately a small share of the places, since popularity alone never would."""

import math

from pydantic import Field

from reviewcore.formats.records import Int64, Record
from reviewcore.settings.section import Section
from reviewcore.state.table import MISSING, find, slot_of
from reviewcore.system.compiled import brief, count_bits, inner, monomorphic
from trainers.filters.categories import asked_categories
from trainers.filters.indexed import IndexedFilter
from trainers.pipeline.component import Retriever, getter
from trainers.pipeline.pool import enter, offer
from trainers.pipeline.request import MAX_N, Request
from trainers.pipeline.rows import HOUR, ItemRow, ModelRow, SettingsRow, UserRow, popularity_of
from trainers.pipeline.shop import Memory, Shop, Work, shop_in
from trainers.pipeline.top_lists import LIST_LENGTH, MIXER
from trainers.profiles.arrivals import RING_ITEMS, arrivals_of, category_key, is_new, is_recent, ring_key
from trainers.profiles.catalogue import listing_of
from trainers.profiles.feast_sums import profile_of
from trainers.profiles.meanings import BITS, Meaning, cosine, meaning_of, ring_words_key
from trainers.profiles.seeds import seeds_of

_DRAWN = 4  # from each source, for one place
_SEEDS = 3  # the user's latest items, one of which a list's new items should fit
_FARTHEST = BITS // 2  # differing bits, at which two meanings are unrelated
_MEANING_WEIGHT = 6.0  # of the cosine, beside the ranker's logit
_TRIAL_POPULARITY = 20.0  # from which an item needs no help
_LEAST_STARS, _PRIOR_STARS, _PRIOR_REVIEWS = 3.0, 4.0, 2
_FIRST_LOGIT = 1e4  # above any that a ranker gives
_BURIED_SCORE = 1e-9  # or less, after an admin's rule
_LOT_SHIFT, _LOTS = 32, 1 << 16


class NewItemSettings(Section):
    share: float = Field(0.1, ge=0, le=0.5, description="Of a first page's places, those kept for new items.")


class Places(Record):
    page: Int64  # the size of the page that may hold some, or 0
    count: Int64  # that are kept for new items


_places = getter(Work, Places)
_settings = getter(SettingsRow, NewItemSettings)


@inner
def _is_on_trial(item: ItemRow, model: ModelRow) -> bool:
    if not is_new(item, model):
        return False
    profile = profile_of(item)
    stars = (profile.half_stars / 2 + _PRIOR_REVIEWS * _PRIOR_STARS) / (profile.rated + _PRIOR_REVIEWS)
    return stars >= _LEAST_STARS and popularity_of(item) < _TRIAL_POPULARITY


@inner
def _offer_some(shop: Shop, key: int, lot: int, most: int) -> bool:
    pool, slot = shop.work.pool, find(shop.lists, key)
    for n in range(0 if slot == MISSING else shop.lists.rows[slot].length):
        listed = shop.lists.rows[slot]
        at = (lot + n) % listed.length
        if most and is_recent(listed.scores[at], shop.model):
            offer(pool, enter(pool, listed.items[at]))
            most -= 1
    return slot != MISSING


@inner
def _offer_closest(shop: Shop, meaning: Meaning) -> bool:
    """The closest in each of a few parts of the ring, whose lists take turns."""
    lists, rows, ready = shop.lists, shop.lists.rows, True
    for part in range(_DRAWN):
        closest, least = 0, _FARTHEST
        for start in range(
            part * LIST_LENGTH, min(arrivals_of(shop.model).count, RING_ITEMS), _DRAWN * LIST_LENGTH
        ):
            page = find(lists, ring_key(start))
            first, second = find(lists, ring_words_key(start, 0)), find(lists, ring_words_key(start, 1))
            third, fourth = find(lists, ring_words_key(start, 2)), find(lists, ring_words_key(start, 3))
            ready &= min(page, first, second, third, fourth) != MISSING
            for at in range(rows[page].length if ready else 0):
                differing = 0
                for word, slot in enumerate((first, second, third, fourth)):
                    differing += count_bits(rows[slot].items[at] ^ meaning.words[word])
                if 0 < differing < least and is_recent(rows[page].scores[at], shop.model):
                    closest, least = rows[page].items[at], differing
        if closest:
            offer(shop.work.pool, enter(shop.work.pool, closest))
    return ready


@inner
def _closeness(shop: Shop, item: ItemRow) -> float:
    seeds, closest = seeds_of(shop.work), 0.0
    for s in range(min(seeds.count, _SEEDS)):
        seed = shop.items.rows[slot_of(shop.items, seeds.seeds[s].item)]
        closest = max(closest, cosine(meaning_of(seed), meaning_of(item)))
    return closest


@monomorphic
@brief
def _promote(memory: Memory) -> None:
    """The best new candidates are taken first. Their scores stay, and those set the page's order."""
    shop = shop_in(memory)
    pool, places = shop.work.pool, _places(shop.work)
    for _ in range(places.count):
        best, highest = -1, -math.inf
        for n in range(pool.count):
            item = shop.items.rows[pool.candidates[n].slot]
            is_open = -math.inf < pool.logits[n] < _FIRST_LOGIT and pool.candidates[n].score > _BURIED_SCORE
            if is_open and _is_on_trial(item, shop.model):
                fit = pool.logits[n] + _MEANING_WEIGHT * _closeness(shop, item)
                best, highest = (n, fit) if fit > highest else (best, highest)
        if best >= 0:
            pool.logits[best] = _FIRST_LOGIT


class NewItems(Retriever, IndexedFilter):
    """Draws some new items, by a lot of the user and the stream's hour, beside those that their words bring.

        places = ⌊share · n + lot⌋, with the lot uniform from 0 to 1

    The best of them get those places. One that earns a place by itself counts toward them.
    """

    name = "new"
    settings = NewItemSettings
    parts = {Work: Places}
    most_entries = 2 * MAX_N

    def warm_up(self) -> None:
        _promote(self.pipeline.memory)

    def configure(self, request: Request) -> None:
        has_places = len(request.shown) < request.n and not (request.similarity or request.plan.trending_only)
        self.work["page"] = request.n if has_places else 0

    def screen(self, request: Request) -> None:
        if self.work["count"]:
            _promote(self.pipeline.memory)

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        places, arrivals, seeds = _places(shop.work), arrivals_of(shop.model), seeds_of(shop.work)
        lot = ((user.key + int(shop.model.clock / HOUR)) * MIXER >> _LOT_SHIFT) % _LOTS
        due = places.page * _settings(shop.settings).share
        is_open = shop.work.pool.is_first_round and is_recent(arrivals.latest, shop.model)
        places.count = int(due + lot / _LOTS) if is_open else 0
        if not places.count:
            return True
        asked, category, ready, most = asked_categories(shop.work), 0, True, _DRAWN - 1 + places.count
        if seeds.count:
            slot = find(shop.items, seeds.seeds[lot % min(seeds.count, _SEEDS)].item)
            if slot == MISSING:
                return False
            category, meaning = (
                listing_of(shop.items.rows[slot]).category + 0,
                meaning_of(shop.items.rows[slot]),
            )
            ready &= not meaning.words[0] or _offer_closest(shop, meaning)
        category = asked.codes[lot % asked.count] if asked.count else category
        ready &= not category or _offer_some(shop, category_key(category), lot, most)
        ready &= _offer_some(shop, ring_key(lot % min(arrivals.count, RING_ITEMS)), lot // RING_ITEMS, most)
        return ready & _offer_some(shop, ring_key(arrivals.count - 1), lot, most)
