"""The reviews that are evaluated, and random splits of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from features.text.model import TextModel
from reviewcore.contract.events import DeleteReview, DeleteUser, Event, Review
from reviewcore.errors import BadInput
from reviewcore.settings import Settings

Stars = NDArray[np.float64]
LEAST_TRAINING = 20  # reviews with stars; every model can be fitted to so many


def final_reviews(batches: Iterable[list[Event]]) -> list[Review]:
    """One review a pair: its last version, unless deleted. Events come, and reviews go, in time order."""
    reviews: dict[tuple[str, str], Review] = {}
    erased = set()
    for batch in batches:
        for event in batch:
            if isinstance(event, Review | DeleteReview):
                reviews.pop((event.user, event.item), None)
            if isinstance(event, Review):
                reviews[event.user, event.item] = event
            elif isinstance(event, DeleteUser):
                erased.add(event.user)
    return [review for review in reviews.values() if review.user not in erased]


def with_least(reviews: list[Review], user: int, item: int) -> list[Review]:
    """Drops users and items with fewer reviews, again and again until all that remain have enough."""
    frame, size = as_frame(reviews).select("user", "item").with_row_index(), -1
    while len(frame) != size:
        size = len(frame)
        frame = frame.filter(pl.len().over("user") >= user, pl.len().over("item") >= item)
    return [reviews[row] for row in frame["index"]]


def as_frame(reviews: list[Review]) -> pl.DataFrame:
    types = {
        "user": pl.String,
        "item": pl.String,
        "rating": pl.Float64,
        "words": pl.String,
        "time": pl.Float64,
    }
    return pl.DataFrame({name: [getattr(review, name) for review in reviews] for name in types}, types)


@dataclass(frozen=True)
class Split:
    """All that a model is given. The test side has ids and times, but neither stars nor text."""

    train: list[Review]
    test: list[Review]
    settings: Settings
    seed: int
    steps: int = field(kw_only=True)

    @classmethod
    def of(
        cls, reviews: list[Review], share: float, settings: Settings, seed: int, steps: int
    ) -> tuple[Self, Stars]:
        """Also gives the test side's stars. One user's reviews with the same words stay together."""
        groups: dict[object, int] = {}
        keys = [(review.user, review.words) if review.words else row for row, review in enumerate(reviews)]
        group = np.array([groups.setdefault(key, len(groups)) for key in keys], np.int64)
        trains = np.random.default_rng(seed).permutation(len(groups))[group] < round(share * len(groups))
        train = [reviews[row] for row in np.flatnonzero(trains)]
        test = [reviews[row] for row in np.flatnonzero(~trains) if reviews[row].rating is not None]
        rated = sum(review.rating is not None for review in train)
        if rated < LEAST_TRAINING or not test:
            raise BadInput(
                f"too few reviews with stars: a share of {share:g} leaves {rated} to train on and "
                f"{len(test)} to test on, and at least {LEAST_TRAINING} and 1 are needed"
            )
        questions = [Review(review.user, review.item, time=review.time) for review in test]
        return cls(train, questions, settings, seed, steps=steps), np.array(
            [review.rating for review in test]
        )

    @cached_property
    def frame(self) -> pl.DataFrame:
        return as_frame(self.train)

    @cached_property
    def rated(self) -> pl.DataFrame:
        return self.frame.drop_nulls("rating")

    @cached_property
    def asked(self) -> pl.DataFrame:
        return as_frame(self.test)

    @cached_property
    def text(self) -> TextModel:
        return TextModel.learned(self.settings.text, [list(self.train)])

    def numbered(self, side: str) -> tuple[NDArray[np.int64], NDArray[np.int64], int]:
        """Users or items as numbers from 0: in `rated`, in the test, and how many there are."""
        numbers = pl.concat([self.rated[side], self.asked[side]]).rank("dense").cast(pl.Int64).to_numpy() - 1
        return numbers[: len(self.rated)], numbers[len(self.rated) :], int(numbers.max()) + 1
