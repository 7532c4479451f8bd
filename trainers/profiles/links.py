"""An item's strongest links to others, which the co-occurrence retriever learns."""

from typing import Annotated

from reviewcore.formats.records import Float32, Int64, Vector
from reviewcore.state.table import Cached, Row, change, slot_of
from reviewcore.system.compiled import inner
from trainers.pipeline.component import table_getter

MOST_LINKS = 64
WINDOW = 6  # steps in a user's history, each way
_STEP_DECAY = 0.9
_AGEING = 0.999  # of a full row's links with each newcomer, so that old ones give way
# Steps may have closed up since a link was made, so what is taken back need not match exactly.
_NEGLIGIBLE_SHARE = 0.2

PerLink = Annotated[Vector[Float32], MOST_LINKS]


class Links(Row):
    """In no order."""

    items: Annotated[Vector[Int64], MOST_LINKS]  # 0 past the last
    weights: PerLink
    same_visit: PerLink  # the part of the weight that came within one visit
    together: PerLink  # and the part of that which came from no mere view
    after: PerLink  # where the other came later, by one over the steps between


links_table = table_getter(Links)


@inner
def _set(links: Links, at: int, source: int) -> None:
    """Copies the link at `source`, or empties this one if that is past the end."""
    links.items[at] = links.items[source] if source < MOST_LINKS else 0
    for part in (links.weights, links.same_visit, links.together, links.after):
        part[at] = part[source] if source < MOST_LINKS else 0


@inner
def _add(links: Links, item: int, weight: float, same_visit: bool, together: bool, after: float) -> None:
    """A newcomer to a full row replaces its weakest link."""
    at = 0
    for n in range(MOST_LINKS):
        if links.items[n] == item or links.items[n] == 0:
            at = n
            break
        if links.weights[n] < links.weights[at]:
            at = n
    if links.items[at] != item:
        if weight < 0:
            return
        for part in (links.weights, links.same_visit, links.together, links.after):
            part[at] = 0
            for n in range(MOST_LINKS if links.items[at] else 0):
                part[n] *= _AGEING
        links.items[at] = item
    total = links.weights[at] = links.weights[at] + weight
    links.same_visit[at] = min(max(links.same_visit[at] + weight * same_visit, 0), total)
    links.together[at] = min(max(links.together[at] + weight * together, 0), total)
    links.after[at] = min(max(links.after[at] + after, 0), total)
    for n in range(at, MOST_LINKS if total < -_NEGLIGIBLE_SHARE * weight else at):
        _set(links, n, n + 1)


@inner
def link(
    table: Cached[Links],
    earlier: int,
    later: int,
    liking: float,
    steps: int,
    same_visit: bool,
    together: bool,
) -> None:
    """Both ways. `liking` is the product of the user's for both, and takes back if it is negative."""
    weight = liking * _STEP_DECAY ** (steps - 1)
    _add(change(table, slot_of(table, earlier)), later, weight, same_visit, together, liking / steps)
    _add(change(table, slot_of(table, later)), earlier, weight, same_visit, together, 0.0)
