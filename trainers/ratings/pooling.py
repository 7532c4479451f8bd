"""Answers about an item with a parent, from the reviews of its whole family."""

from collections.abc import Sequence

import numpy as np

from reviewcore.contract.answers import AspectOpinion, Profile
from reviewcore.formats.facts import PROFILE, ProfileSums
from reviewcore.formats.profiles import features_of
from reviewcore.formats.records import Records
from reviewcore.state.state import Rows, State
from reviewcore.state.table import Keys
from trainers.pipeline.component import RatingModel, part_in
from trainers.pipeline.rows import STARS
from trainers.profiles.families import FamilyCounts, Kin, members_of, with_own_reviews

_MOST_MIXED = 16  # of a family's items, for one prediction


def pooled_ratings(model: RatingModel, users: Keys, items: Keys) -> Records:
    """As `predict_pairs`. A family's rating is its items' ratings, mixed by their numbers of reviews."""
    ratings, state = model.predict_pairs(users, items), model.state
    sources = {n: slots[:_MOST_MIXED] for n, slots in _reviewed_kin(state, items).items()}
    if not sources:
        return ratings
    pooled, sizes = np.array(list(sources)), np.array([len(slots) for slots in sources.values()])
    rows = state.items.rows[["key", "interactions"]][np.concatenate(list(sources.values()))]
    each = model.predict_pairs(users[pooled].repeat(sizes), rows["key"].copy())["probabilities"]
    mixed = np.add.reduceat(each * rows["interactions"][:, None], np.cumsum(sizes) - sizes)
    mixed /= mixed.sum(axis=1, keepdims=True)
    ratings["probabilities"][pooled], ratings["expected"][pooled] = mixed, mixed @ np.arange(1, STARS + 1)
    ratings["stars"][pooled] = 1 + (mixed.cumsum(axis=1) < 0.5).sum(axis=1)
    return ratings


def pooled_profile(state: State, item: int, aspect_names: Sequence[str]) -> Profile | None:
    """None for an item without a parent, or whose family has no reviews."""
    for slots in _reviewed_kin(state, np.array([item])).values():
        each, total = part_in(state.items.rows, ProfileSums)[slots], np.zeros(1, PROFILE)
        for name in PROFILE.names or ():
            total[name] = each[name].sum(axis=0)
        reviews, *means, mentions, opinions = (
            row[0].tolist() for row in features_of(total, len(aspect_names))
        )
        mean_rating, sentiment = (None if np.isnan(mean) else mean for mean in means)
        aspects = [
            AspectOpinion(name, count, round(opinion, 4))
            for name, count, opinion in zip(aspect_names, mentions, opinions, strict=True)
            if count and name
        ]
        return Profile(reviews, mean_rating, sentiment, aspects)
    return None


def _reviewed_kin(state: State, items: Keys) -> dict[int, Keys]:
    """By an item's position, the slots of its family's items that have reviews of their own.

    Items that are a family by carrying the same reviews have nothing to pool.
    """
    if not part_in(state.model, FamilyCounts)["declared"].item():
        return {}
    (slots,) = state.load(Rows(state.items, items))
    kin = part_in(state.items.rows, Kin)[slots]
    positions = np.flatnonzero(kin["is_declared"])
    members = members_of(state, kin["family"][positions])
    reviewed = (with_own_reviews(state.items.cached.rows, each) for each in members)
    return {n: each for n, each in zip(positions.tolist(), reviewed, strict=True) if len(each)}
