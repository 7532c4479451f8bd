"""What the compiled code of a component is given."""

from typing import Any, NamedTuple

from reviewcore.formats.facts import Fact
from reviewcore.formats.records import Record, Vector
from reviewcore.state.table import Cached
from reviewcore.system.compiled import inlined
from trainers.pipeline.pool import Pool
from trainers.pipeline.rows import ItemRow, ModelRow, PairRow, SettingsRow, Step, UserRow
from trainers.pipeline.top_lists import ListRow


class Work(Record):
    """Scratch space, which is not stored."""

    pool: Pool


class Shop(NamedTuple):
    users: Cached[UserRow]
    pairs: Cached[PairRow]
    items: Cached[ItemRow]
    lists: Cached[ListRow]
    tables: Any  # those that components own; each has its getter
    model: ModelRow
    work: Work
    settings: SettingsRow


class Update(NamedTuple):
    """One accepted event, with its rows. A catalogue entry has no user, and it, a view and a cart no pair."""

    fact: Fact
    step: Step
    user: UserRow
    item: ItemRow
    pair: PairRow


class Memory(NamedTuple):
    """A shop as Python hands it over: each single record in an array, which Numba takes much faster."""

    users: Cached[UserRow]
    pairs: Cached[PairRow]
    items: Cached[ItemRow]
    lists: Cached[ListRow]
    tables: Any
    model: Vector[ModelRow]
    work: Vector[Work]
    settings: Vector[SettingsRow]


@inlined
def shop_in(memory: Memory) -> Shop:
    users, pairs, items, lists, tables, model, work, settings = memory
    return Shop(users, pairs, items, lists, tables, model[0], work[0], settings[0])
