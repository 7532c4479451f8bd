"""Why an item may suit a user, from what the state and the profiles hold."""

from collections.abc import Sequence

import numpy as np

from features.text.markup import plain
from reviewcore.contract.answers import ExplainedAspect, Profile, Reason
from reviewcore.state.rows import Row
from trainers.scoring.cells import quote_cell
from trainers.scoring.history import liking_of
from trainers.scoring.listing import cards_of
from trainers.scoring.state import Rows, State

MOST_ASPECTS = 6
MOST_REASONS = 3
LEAST_LIKENESS = 0.1


def explained_aspects(
    state: State, item: int, names: Sequence[str], of_item: Profile | None, of_user: Profile | None
) -> list[ExplainedAspect]:
    """The aspects that the item's reviewers mention, those that the user writes most about first."""
    cares = {aspect.name: aspect.mentions for aspect in of_user.aspects} if of_user else {}
    mentioned = [a for a in of_item.aspects if a.mentions and a.name in names] if of_item else []
    chosen = sorted(mentioned, key=lambda a: (-cares.get(a.name, 0), -a.mentions))[:MOST_ASPECTS]
    cells = [quote_cell(item, 2 * names.index(aspect.name) + sign) for aspect in chosen for sign in (0, 1)]
    quotes = [plain(quote.decode()) if quote else None for quote in state.read(cells)]
    return [
        ExplainedAspect(
            name=aspect.name,
            mentions=aspect.mentions,
            sentiment=aspect.sentiment,
            user_mentions=cares.get(aspect.name, 0),
            quotes=[quote for quote in (praise, complaint) if quote],
            praise=praise,
            complaint=complaint,
        )
        for aspect, praise, complaint in zip(chosen, quotes[::2], quotes[1::2], strict=True)
    ]


def reasons(state: State, user: Row, item: int) -> list[Reason]:
    """The user's liked items that are linked to this one, or else most like it in words."""
    recent = user["recent"][["item", "stars"]].tolist()
    own = np.array([key for key, stars in recent if key not in (0, item) and liking_of(stars) > 0], np.int64)
    (target,), items, links = state.load(
        Rows(state.items, np.array([item])), Rows(state.items, own), Rows(state.links, own)
    )
    linked = (state.links.rows["weights"][links] * (state.links.rows["items"][links] == item)).sum(axis=1)
    claims = [
        (link > 0, link or _likeness(state.items.rows[slot], state.items.rows[target]), key)
        for key, slot, link in zip(own.tolist(), items, linked.tolist(), strict=True)
    ]
    best = sorted((claim for claim in claims if claim[0] or claim[1] >= LEAST_LIKENESS), reverse=True)
    cards = cards_of(state, [key for _, _, key in best[:MOST_REASONS]])
    return [
        Reason(card.item, card.title, "co-occurrence" if is_linked else "similar-text")
        for (is_linked, _, _), card in zip(best, cards, strict=False)
        if card
    ]


def _likeness(first: Row, second: Row) -> float:
    norm = first["keyword_norm"] * second["keyword_norm"]
    same = first["keywords"][:, None] == second["keywords"]
    return float(first["keyword_weights"] @ same @ second["keyword_weights"] / norm) if norm else 0.0
