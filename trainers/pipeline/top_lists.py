"""Bounded lists of items, which any retriever may keep under names of its own."""

from typing import Annotated

from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Float64, Int64, Vector
from reviewcore.state.table import Cached, Row, change, slot_of
from reviewcore.system.compiled import inner

LIST_LENGTH = 64
# Odd, so that multiplying by it keeps distinct numbers distinct and spreads them over a hash table.
MIXER = 0x2545F4914F6CDD1D


class ListRow(Row):
    """The best items by some score, in no order."""

    items: Annotated[Vector[Int64], LIST_LENGTH]
    scores: Annotated[Vector[Float64], LIST_LENGTH]
    length: Int64


def family_of(name: str) -> int:
    """Keeps one component's lists apart from another's."""
    return id_key(name)


@inner
def list_key(family: int, subject: int, number: int) -> int:
    """`subject`, such as a category, and `number`, such as a page, have 32 bits each."""
    return family ^ (((number << 32) | subject) * MIXER)


@inner
def post(lists: Cached[ListRow], key: int, item: int, score: float) -> None:
    """Gives the item its score in the list, in place of the weakest if the list is full."""
    slot = slot_of(lists, key)
    listed, place = lists.rows[slot], 0
    for n in range(listed.length):
        if listed.items[n] == item:
            place = n
            break
        if listed.scores[n] < listed.scores[place]:
            place = n
    if listed.items[place] != item:
        if listed.length < LIST_LENGTH:
            place = listed.length
            listed.length += 1
        elif score < listed.scores[place]:
            return
    change(lists, slot)
    listed.items[place], listed.scores[place] = item, score


@inner
def withdraw(lists: Cached[ListRow], key: int, item: int) -> None:
    slot = slot_of(lists, key)
    listed = lists.rows[slot]
    for n in range(listed.length):
        if listed.items[n] == item:
            last = change(lists, slot).length = listed.length - 1
            listed.items[n], listed.scores[n] = listed.items[last], listed.scores[last]
            listed.items[last], listed.scores[last] = 0, 0.0
            return
