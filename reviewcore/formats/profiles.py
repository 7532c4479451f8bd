"""A profile's exact sums as the features that Feast serves, the same online and offline."""

from typing import NamedTuple

import numpy as np

from reviewcore.formats.facts import SENTIMENT_SCALE, Records


class Features(NamedTuple):
    """One row for each profile. A mean of nothing is NaN, except that an unmentioned aspect has 0."""

    reviews: Records
    mean_rating: Records
    sentiment: Records
    aspect_mentions: Records
    aspect_sentiment: Records


def features_of(profiles: Records, aspects: int) -> Features:
    mentions = np.ascontiguousarray(profiles["mentions"][:, :aspects])
    opinions = profiles["aspect_sentiment"][:, :aspects] / (np.maximum(mentions, 1) * float(SENTIMENT_SCALE))
    return Features(
        np.ascontiguousarray(profiles["reviews"], np.int64),
        _mean(profiles["half_stars"] / 2, profiles["rated"]),
        _mean(profiles["sentiment"] / SENTIMENT_SCALE, profiles["written"]),
        mentions,
        opinions.astype("<f4"),
    )


def _mean(total: Records, count: Records) -> Records:
    return np.where(count > 0, total / np.maximum(count, 1), np.nan)
