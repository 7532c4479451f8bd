"""Items whose reviews and titles use the same words as those of the user's own."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from reviewcore.formats.facts import KEYWORDS
from reviewcore.formats.records import Float32, Int64, Record, UInt8, UInt16, Vector
from reviewcore.settings.section import Section
from reviewcore.state.table import MISSING, Keys, expect, find, has
from reviewcore.system.compiled import compiled, inner
from trainers.pipeline.component import Retriever, getter
from trainers.pipeline.pool import enter, offer_strongest
from trainers.pipeline.rows import PERCENT, Action, ItemRow, PairRow, SettingsRow, UserRow, counts_review
from trainers.pipeline.shop import Shop, Update, Work
from trainers.pipeline.top_lists import LIST_LENGTH, family_of, list_key, post
from trainers.profiles.catalogue import new_listing_of
from trainers.profiles.keywords import (
    HEAVIEST,
    ITEM_KEYWORDS,
    Keywords,
    add_keywords,
    keywords_of,
    short_hash,
)
from trainers.profiles.seeds import MOST_SEEDS, Seed, seeds_of

TASTE_BUCKETS = 4096
LAST_ITEMS = 4
_QUERY_WORDS = 6  # of the user's, whose posting lists are read
_POSTED_WORDS = 4  # of an item's, in whose posting lists it is
_REPOST_EVERY = 64  # interactions, once an item has that many
_TITLE_EMPHASIS = 2.0
_USUAL_NORM = 2.0 * (HEAVIEST + 1)  # of one analysis's weights
_FAMILY = family_of("keywords")


class ContentSettings(Section):
    candidates: int = Field(40, ge=0, le=200, description="The most similar items that a list considers.")


class WordTaste(Record):
    """A word's weight in the user's liked items, or an item's cosine with those."""

    last: Annotated[Vector[Float32], LAST_ITEMS]  # in each of the latest alone
    recent: Float32
    ever: Float32


class Taste(Record):
    size: Int64  # the place of the last word
    first: Int64  # the candidates that it offered
    end: Int64
    query: Annotated[Vector[Int64], _QUERY_WORDS]  # the words with the highest `recent`
    query_weights: Annotated[Vector[Float32], _QUERY_WORDS]
    places: Annotated[Vector[UInt16], TASTE_BUCKETS]  # in `words`, by the word's hash
    words: Annotated[Vector[WordTaste], 1 + MOST_SEEDS * ITEM_KEYWORDS]  # the first stays blank
    cosines: WordTaste  # as `compare` left them


class ReviewWords(Record):
    """What a pair's review adds."""

    words: Annotated[Vector[UInt16], KEYWORDS]
    weights: Annotated[Vector[UInt8], KEYWORDS]


_review_words = getter(PairRow, ReviewWords)
taste_of = getter(Work, Taste)
_settings = getter(SettingsRow, ContentSettings)


@inner
def _posting_list(word: int) -> int:
    return list_key(_FAMILY, word, 0)


@compiled
def posting_lists(items: Vector[ItemRow], slots: Keys) -> Keys:
    keys = np.empty(len(slots) * _POSTED_WORDS, np.int64)
    for n in range(len(keys)):
        keys[n] = _posting_list(keywords_of(items[slots[n // _POSTED_WORDS]]).words[n % _POSTED_WORDS])
    return keys


@inner
def _emphasis(update: Update) -> float:
    if update.step.action == Action.LIST_ITEM:
        return _TITLE_EMPHASIS * new_listing_of(update.step).reworded
    return update.step.influence / PERCENT * counts_review(update.step)


@inner
def _posting(update: Update, earlier: int, rank: int) -> tuple[int, float]:
    """The word to post the item under, or 0, and its score. `earlier` counts its interactions so far.

    An item is posted when it is new, and then ever more rarely. An edit posts nothing.
    """
    keywords, analysis = keywords_of(update.item), update.fact.analysis
    if update.step.replaces or not _emphasis(update) or (earlier & (earlier - 1) and earlier % _REPOST_EVERY):
        return 0, 0.0
    popularity = math.log(3 + earlier)
    if earlier and keywords.words[rank]:
        return short_hash(keywords.words[rank]), popularity * keywords.weights[rank] / keywords.norm
    return short_hash(analysis.keywords[rank]), popularity * analysis.keyword_weights[rank] / _USUAL_NORM


@inner
def _add_seed(taste: Taste, keywords: Keywords, seed: Seed) -> None:
    lightest = 0.0
    for k in range(ITEM_KEYWORDS):
        word = keywords.words[k]
        if word == 0:
            break
        if not taste.places[word % TASTE_BUCKETS]:
            taste.places[word % TASTE_BUCKETS] = taste.size = taste.size + 1
            taste.words[taste.size] = taste.words[0]
        share, weights = keywords.weights[k] / keywords.norm, taste.words[taste.places[word % TASTE_BUCKETS]]
        weights.recent += seed.weight * share
        weights.ever += seed.liking * share
        if seed.position < LAST_ITEMS:
            weights.last[seed.position] += seed.weight * share
        if weights.recent <= lightest:
            continue
        at = 0
        for n in range(_QUERY_WORDS):
            if taste.query[n] == word:
                at = n
                break
            if taste.query_weights[n] < taste.query_weights[at]:
                at = n
        else:
            lightest = taste.query_weights[at]
        if weights.recent > taste.query_weights[at]:
            taste.query[at], taste.query_weights[at] = word, weights.recent


@inner
def compare(taste: Taste, item: ItemRow) -> WordTaste:
    """The item's cosine with each of the user's tastes. It is good until the next call."""
    keywords, cosines = keywords_of(item), taste.cosines
    # Sums in plain variables stay in the processor's registers.
    first = second = third = fourth = recent = ever = np.float32(0)
    for k in range(ITEM_KEYWORDS):
        if keywords.words[k] == 0:
            break
        word, weight = taste.words[taste.places[keywords.words[k] & TASTE_BUCKETS - 1]], keywords.weights[k]
        first, second = first + weight * word.last[0], second + weight * word.last[1]
        third, fourth = third + weight * word.last[2], fourth + weight * word.last[3]
        recent, ever = recent + weight * word.recent, ever + weight * word.ever
    scale = np.float32(1 / (keywords.norm or 1.0))
    for n, total in enumerate((first, second, third, fourth)):
        cosines.last[n] = float(total * scale)
    cosines.recent, cosines.ever = float(recent * scale), float(ever * scale)
    return cosines


class Content(Retriever):
    """The vector space model (Salton, Wong and Yang 1975) on items' keywords, with an inverted index:

        taste = Σ_seeds weight(s) · keywords(s) / ‖keywords(s)‖
        strength(j) = Σ_heaviest words taste(word) · share(j, word) · log(3 + interactions(j))

    >>> from trainers.online.example import after_learning
    >>> amps = ("u1", "amp", 5, "Valve amplifier"), ("u2", "combo", 5, "Small valve amplifier")
    >>> with after_learning(*amps, ("u3", "drum", 5, "Maple snare")) as shop:
    ...     [(listed.item, listed.source) for listed in shop.recommend("u1", 2).items]
    [('combo', 'similar-text'), ('drum', 'trending')]
    """

    name = "similar-text"
    settings = ContentSettings
    parts = {ItemRow: Keywords, PairRow: ReviewWords, Work: Taste}
    most_entries = _QUERY_WORDS * LIST_LENGTH

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        ready = True
        for rank in range(_POSTED_WORDS):
            word, _ = _posting(update, int(update.item.interactions), rank)
            ready &= word == 0 or has(shop.lists, _posting_list(word))
        return ready

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        review = _review_words(update.pair)
        if update.pair.influence:
            add_keywords(
                keywords_of(update.item), review.words, review.weights, -1.0 * update.pair.influence / PERCENT
            )

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        emphasis, analysis, review = _emphasis(update), update.fact.analysis, _review_words(update.pair)
        for k in range(KEYWORDS if update.step.action in (Action.ADD, Action.DELETE) else 0):
            review.words[k], review.weights[k] = short_hash(analysis.keywords[k]), analysis.keyword_weights[k]
        if emphasis:
            for rank in range(_POSTED_WORDS):
                word, score = _posting(update, update.item.interactions - update.step.is_first, rank)
                if word:
                    post(shop.lists, _posting_list(word), update.item.key, score)
            if counts_review(update.step):
                add_keywords(keywords_of(update.item), review.words, review.weights, emphasis)
            else:
                add_keywords(keywords_of(update.item), analysis.keywords, analysis.keyword_weights, emphasis)

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        pool, seeds, taste, ready = shop.work.pool, seeds_of(shop.work), taste_of(shop.work), True
        for bucket in range(TASTE_BUCKETS if taste.size else 0):
            taste.places[bucket] = 0
        taste.size = 0
        for n in range(_QUERY_WORDS):
            taste.query[n], taste.query_weights[n] = 0, 0.0
        for s in range(seeds.count):
            slot = find(shop.items, seeds.seeds[s].item)
            ready &= slot != MISSING
            if slot != MISSING:
                _add_seed(taste, keywords_of(shop.items.rows[slot]), seeds.seeds[s])
        for word in taste.query:
            expect(shop.lists, _posting_list(word))
        for n in range(_QUERY_WORDS):
            if taste.query[n]:
                slot = find(shop.lists, _posting_list(taste.query[n]))
                ready &= slot != MISSING
                for at in range(0 if slot == MISSING else shop.lists.rows[slot].length):
                    posted = shop.lists.rows[slot]
                    entry = pool.entries[enter(pool, posted.items[at])]
                    entry.strength += taste.query_weights[n] * posted.scores[at]
        taste.first = pool.count
        offer_strongest(pool, _settings(shop.settings).candidates)
        taste.end = pool.count
        return ready
