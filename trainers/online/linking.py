"""Links each item with those that its takers took just before and after it.

A link weighs the product of both likings, and less with each step between them. A disliked item therefore
neither leads anywhere nor is led to, and a change of liking is the same sum with the difference.
"""

from reviewcore.state.rows import LIST_LENGTH, RECENT, Row
from reviewcore.system.compiled import inner
from trainers.scoring.history import liking_of, place_by_time, place_of
from trainers.scoring.inputs import VISIT_SECONDS
from trainers.scoring.table import Cached, change, find

_REACH = 6  # steps in the user's history
_FADING = 0.9  # with each step
_WEAR = 0.999  # with each newcomer to a full list, so that old links give way


@inner
def _drop(links: Row, place: int) -> None:
    for n in range(place, LIST_LENGTH):
        last = n + 1 == LIST_LENGTH
        links.items[n] = 0 if last else links.items[n + 1]
        links.weights[n] = 0 if last else links.weights[n + 1]
        links.same_visit[n] = 0 if last else links.same_visit[n + 1]


@inner
def _link(links: Row, item: int, weight: float, same_visit: bool) -> None:
    place = 0
    for n in range(LIST_LENGTH):
        if links.items[n] == item or links.items[n] == 0:
            place = n
            break
        if links.weights[n] < links.weights[place]:
            place = n
    if links.items[place] != item:
        if weight < 0:
            return
        for n in range(LIST_LENGTH if links.items[place] else 0):
            links.weights[n] *= _WEAR
            links.same_visit[n] *= _WEAR
        links.items[place], links.weights[place], links.same_visit[place] = item, 0, 0
    links.weights[place] += weight
    links.same_visit[place] = min(max(links.same_visit[place] + weight * same_visit, 0), links.weights[place])
    # Steps may have closed up since the link was made, so what is taken back need not match exactly.
    if links.weights[place] < -0.2 * weight:
        _drop(links, place)


@inner
def link_items(links: Cached, user: Row, item: int, time: float, liking: float, act: bool) -> bool:
    """`liking` is by how much the user's has changed. See trainers.online.sources for `act`."""
    own_slot, own = find(links, item), place_of(user, item)
    older = own + 1 if own >= 0 else place_by_time(user, time)
    newer = own - 1 if own >= 0 else older - 1
    whole, nearness = own_slot >= 0, 1.0
    for steps in range(_REACH):
        for r in (older + steps, newer - steps):
            if not 0 <= r < RECENT or user.recent[r].item == 0 or liking_of(user.recent[r].stars) == 0:
                continue
            other = user.recent[r]
            slot = find(links, other.item)
            whole &= slot >= 0
            if act:
                weight, same_visit = (
                    nearness * liking * liking_of(other.stars),
                    abs(time - other.time) <= VISIT_SECONDS,
                )
                _link(change(links, slot), item, weight, same_visit)
                _link(change(links, own_slot), other.item, weight, same_visit)
        nearness *= _FADING
    return whole
