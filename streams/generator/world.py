"""Who buys what, and what they think of it. Traits are hashed, so no table grows with the shop."""

import math
from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from streams.generator import phrases

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

ASPECTS = 2 + len(phrases.COMMON_ASPECTS)
_PRODUCTS = 4  # in each category
NICHES = _PRODUCTS * len(phrases.CATEGORIES)  # item n is a product of niche n % NICHES
_TRENDS = 16  # times that each niche's fashionable item changes over the stream
_FAULTY_SHARE = 0.07  # of the units sold, which gives the ratings their usual J shape
_ASPECT_WEIGHTS = np.array([0.26, 0.2, 0.2, 0.16, 0.1, 0.08])
_FIRST_USERS, _LATER_USERS = 0.3, 0.7  # the shares that are there from the start, and that join
# A uniform number to such a power favours the first users, niches, items and aspects.
_ACTIVITY_SKEW, _NICHE_SKEW, _POPULARITY_SKEW, _FOCUS_SKEW = 1.5, 1.3, 1.4, 1.5
# Cumulative chances of a user's favourite niche, another of its category, and their second interest.
_NICHE_CHANCES = (0.45, 0.65, 0.88)
_FASHION_CHANCE = 0.15
_INTEREST_CHANGES = 2
_ERA_KEYS, _ERAS_A_USER = 2**40, 4  # keeps the hashes of a user's eras apart from those of users
# In stars: what each cause adds to an opinion, or its standard deviation.
_USUAL_OPINION, _TASTE_BONUS, _FAULT_PENALTY = 0.7, 0.35, 2.4
_QUALITY_SPREAD, _DRIFT_SPREAD, _GENEROSITY_SPREAD, _ASPECT_SPREAD = 0.55, 0.8, 0.45, 0.9
_REVIEW_NOISE, _ASPECT_NOISE = 0.4, 0.5
_ALL_ASPECTS_WEIGHT, _FOCUS_WEIGHT = 0.7, 0.3
_NEUTRAL_STARS = 3.2  # of an opinion of 0, since people round up


def category_of(item: int) -> phrases.Category:
    return phrases.CATEGORIES[item % len(phrases.CATEGORIES)]


def product_of(item: int) -> str:
    return category_of(item).products[item % NICHES // len(phrases.CATEGORIES)]


class _Trait(IntEnum):
    FAVOURITE = auto()
    INTEREST = auto()
    FOCUS = auto()
    GENEROSITY = auto()
    QUALITY = auto()
    ASPECT_QUALITY = auto()
    QUALITY_DRIFT = auto()
    FASHION = auto()


class World:
    """`progress` runs from 0 at the first review to 1 at the last."""

    def __init__(self, random: np.random.Generator, users: int, items: int) -> None:
        self._random, self._users, self._items = random, users, items
        self._salts = random.integers(2**63, size=len(_Trait) + 1, dtype=np.uint64)

    def reviewers(self, progress: Floats) -> Integers:
        """Some users write far more than others, and new ones keep joining."""
        joined = self._users * (_FIRST_USERS + _LATER_USERS * progress)
        return (joined * self._random.random(len(progress)) ** _ACTIVITY_SKEW).astype(np.int64)

    def choices(self, users: Integers, progress: Floats) -> Integers:
        """The item that each user buys: by taste, then by popularity or the fashion of the moment."""
        count = len(users)
        favourite = self._favourite(users)
        # A second interest changes at moments of the user's own.
        era = (_INTEREST_CHANGES * progress + self._uniform(_Trait.INTEREST, users)).astype(np.int64)
        interest = (self._uniform(_Trait.INTEREST, _ERAS_A_USER * users + era + _ERA_KEYS) * NICHES).astype(
            np.int64
        )
        neighbour = (
            favourite + len(phrases.CATEGORIES) * self._random.integers(_PRODUCTS, size=count)
        ) % NICHES
        draw = self._random.random(count)
        anything = self._random.integers(NICHES, size=count)
        niches = np.select(
            [draw < chance for chance in _NICHE_CHANCES], [favourite, neighbour, interest], anything
        )
        niches %= self._items
        depth = (self._items - 1 - niches) // NICHES + 1
        zipf = (depth + 1.0) ** (self._random.random(count) ** _POPULARITY_SKEW) - 1
        season = (_TRENDS * progress + niches / NICHES).astype(np.int64)
        fashionable = depth * self._uniform(_Trait.FASHION, season * NICHES + niches)
        ranks = np.where(self._random.random(count) < _FASHION_CHANCE, fashionable, zipf).astype(np.int64)
        return np.asarray(np.minimum(ranks, depth - 1) * NICHES + niches)

    def focus(self, users: Integers) -> Integers:
        """The aspect that each user cares most about."""
        return (ASPECTS * self._uniform(_Trait.FOCUS, users) ** _FOCUS_SKEW).astype(np.int64)

    def opinions(self, users: Integers, items: Integers, progress: Floats) -> Floats:
        """For each review and aspect, in stars above a middling three."""
        drift = _DRIFT_SPREAD * self._spread(_Trait.QUALITY_DRIFT, items) * (progress - 0.5)
        favourite = self._favourite(users)
        taste = _TASTE_BONUS * (favourite == items % NICHES) + _TASTE_BONUS * (
            (favourite - items) % len(phrases.CATEGORIES) == 0
        )
        overall = _USUAL_OPINION + _QUALITY_SPREAD * self._spread(_Trait.QUALITY, items) + drift + taste
        generosity = _GENEROSITY_SPREAD * self._spread(_Trait.GENEROSITY, users)
        overall += generosity + self._random.normal(0, _REVIEW_NOISE, len(users))
        overall -= _FAULT_PENALTY * (self._random.random(len(users)) < _FAULTY_SHARE)
        by_aspect = self._spread(_Trait.ASPECT_QUALITY, items[:, None] * ASPECTS + np.arange(ASPECTS))
        noise = self._random.normal(0, _ASPECT_NOISE, by_aspect.shape)
        return np.asarray(overall[:, None] + _ASPECT_SPREAD * by_aspect + noise)

    def stars(self, opinions: Floats, focus: Integers) -> Integers:
        of_focus = opinions[np.arange(len(focus)), focus]
        overall = _ALL_ASPECTS_WEIGHT * opinions @ _ASPECT_WEIGHTS + _FOCUS_WEIGHT * of_focus
        return np.asarray(np.clip(np.rint(_NEUTRAL_STARS + overall), 1, 5), np.int64)

    def _favourite(self, users: Integers) -> Integers:
        return (NICHES * self._uniform(_Trait.FAVOURITE, users) ** _NICHE_SKEW).astype(np.int64)

    def _spread(self, trait: _Trait, numbers: Integers) -> Floats:
        """Mean 0 and variance 1."""
        return (self._uniform(trait, numbers) - 0.5) * math.sqrt(12)

    def _uniform(self, trait: _Trait, numbers: Integers) -> Floats:
        return np.asarray((mixed(numbers.astype(np.uint64) + self._salts[trait]) >> np.uint64(11)) / 2.0**53)


def mixed(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
