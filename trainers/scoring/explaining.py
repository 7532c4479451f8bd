"""Why an item may suit a user, from what the state and the profiles hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reviewcore.contract.answers import ExplainedAspect, Profile, Reason
from reviewcore.formats.records import Records
from reviewcore.state.state import Rows, State
from trainers.pipeline.component import part_in
from trainers.pipeline.rows import DISLIKED_STARS
from trainers.profiles.catalogue import cards_of
from trainers.profiles.history import Latest
from trainers.profiles.keywords import Keywords
from trainers.profiles.links import Links

MOST_ASPECTS = 6
MOST_REASONS = 3
LEAST_COSINE = 0.1


def explained_aspects(
    names: Sequence[str], of_item: Profile | None, of_user: Profile | None
) -> list[ExplainedAspect]:
    """The aspects that the item's reviewers mention, those that the user writes most about first."""
    cares = {aspect.name: aspect.mentions for aspect in of_user.aspects} if of_user else {}
    mentioned = [a for a in of_item.aspects if a.mentions and a.name in names] if of_item else []
    chosen = sorted(mentioned, key=lambda a: (-cares.get(a.name, 0), -a.mentions))[:MOST_ASPECTS]
    return [
        ExplainedAspect(
            name=aspect.name,
            mentions=aspect.mentions,
            sentiment=aspect.sentiment,
            user_mentions=cares.get(aspect.name, 0),
            quotes=[],
            praise=None,
            complaint=None,
        )
        for aspect in chosen
    ]


class _Evidence(NamedTuple):
    is_linked: bool
    strength: float  # the link's weight, or else the cosine of keywords
    item: int


def reasons(state: State, user: Records, item: int) -> list[Reason]:
    """The user's liked items that are linked to this one, or else most like it in words."""
    recent = part_in(user, Latest)["interactions"][["item", "stars"]].tolist()
    liked = [key for key, stars in recent if key not in (0, item) and not 0 < stars <= DISLIKED_STARS]
    own, table = np.array(liked, np.int64), state.tables[Links.__name__]
    (target,), items, links = state.load(
        Rows(state.items, np.array([item])), Rows(state.items, own), Rows(table, own)
    )
    weights = (table.rows["weights"][links] * (table.rows["items"][links] == item)).sum(axis=1)
    keywords = part_in(state.items.rows, Keywords)
    found = [
        _Evidence(link > 0, link or _cosine(keywords[slot], keywords[target]), key)
        for key, slot, link in zip(liked, items, weights.tolist(), strict=True)
    ]
    best = sorted((each for each in found if each.is_linked or each.strength >= LEAST_COSINE), reverse=True)
    cards = cards_of(state, [each.item for each in best[:MOST_REASONS]])
    return [
        Reason(card.item, card.title, "co-occurrence" if each.is_linked else "similar-text")
        for each, card in zip(best, cards, strict=False)
        if card
    ]


def _cosine(first: Records, second: Records) -> float:
    norm = first["norm"] * second["norm"]
    same = first["words"][:, None] == second["words"]
    return float(first["weights"] @ same @ second["weights"] / norm) if norm else 0.0
