"""Who takes what, and what they think of it. Traits are hashed, so no table grows with the shop."""

import math
from enum import IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from streams.generator import phrases

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

ASPECTS = 2 + len(phrases.COMMON_ASPECTS)
NICHES = 4 * len(phrases.CATEGORIES)  # item n is a product of niche n % NICHES
_TRENDS = 16  # times that each niche's fashionable item changes over the stream
_FAULTY_SHARE = 0.07  # of the units sold, which gives the ratings their usual J shape
_ASPECT_WEIGHTS = np.array([0.26, 0.2, 0.2, 0.16, 0.1, 0.08])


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
        joined = self._users * (0.3 + 0.7 * progress)
        return (joined * self._random.random(len(progress)) ** 1.5).astype(np.int64)

    def choices(self, users: Integers, progress: Floats) -> Integers:
        """The item that each user takes: by taste, then by popularity or the fashion of the moment."""
        count = len(users)
        favourite = self._favourite(users)
        # A second interest changes twice or so, at moments of the user's own.
        era = (2 * progress + self._uniform(_Trait.INTEREST, users)).astype(np.int64)
        interest = (self._uniform(_Trait.INTEREST, 4 * users + era + 2**40) * NICHES).astype(np.int64)
        neighbour = (favourite + len(phrases.CATEGORIES) * self._random.integers(4, size=count)) % NICHES
        draw = self._random.random(count)
        anything = self._random.integers(NICHES, size=count)
        niches = np.select(
            [draw < 0.45, draw < 0.65, draw < 0.88], [favourite, neighbour, interest], anything
        )
        niches %= self._items
        depth = (self._items - 1 - niches) // NICHES + 1
        zipf = (depth + 1.0) ** (self._random.random(count) ** 1.4) - 1
        season = (_TRENDS * progress + niches / NICHES).astype(np.int64)
        fashionable = depth * self._uniform(_Trait.FASHION, season * NICHES + niches)
        ranks = np.where(self._random.random(count) < 0.15, fashionable, zipf).astype(np.int64)
        return np.asarray(np.minimum(ranks, depth - 1) * NICHES + niches)

    def focus(self, users: Integers) -> Integers:
        """The aspect that each user cares most about."""
        return (ASPECTS * self._uniform(_Trait.FOCUS, users) ** 1.5).astype(np.int64)

    def opinions(self, users: Integers, items: Integers, progress: Floats) -> Floats:
        """For each review and aspect, in stars above a middling three."""
        drift = 0.8 * self._spread(_Trait.QUALITY_DRIFT, items) * (progress - 0.5)
        favourite = self._favourite(users)
        taste = 0.35 * (favourite == items % NICHES) + 0.35 * (
            (favourite - items) % len(phrases.CATEGORIES) == 0
        )
        overall = 0.7 + 0.55 * self._spread(_Trait.QUALITY, items) + drift + taste
        overall += 0.45 * self._spread(_Trait.GENEROSITY, users) + self._random.normal(0, 0.4, len(users))
        overall -= 2.4 * (self._random.random(len(users)) < _FAULTY_SHARE)
        by_aspect = self._spread(_Trait.ASPECT_QUALITY, items[:, None] * ASPECTS + np.arange(ASPECTS))
        return np.asarray(overall[:, None] + 0.9 * by_aspect + self._random.normal(0, 0.5, by_aspect.shape))

    def stars(self, opinions: Floats, focus: Integers) -> Integers:
        overall = 0.7 * opinions @ _ASPECT_WEIGHTS + 0.3 * opinions[np.arange(len(focus)), focus]
        return np.asarray(np.clip(np.rint(3.2 + overall), 1, 5), np.int64)

    def _favourite(self, users: Integers) -> Integers:
        return (NICHES * self._uniform(_Trait.FAVOURITE, users) ** 1.3).astype(np.int64)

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
