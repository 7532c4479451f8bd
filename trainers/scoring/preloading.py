"""Fills a server's cache while it has time, since a list from cold rows takes several round trips."""

from collections.abc import Iterator

import numpy as np

from reviewcore.formats.facts import Records
from reviewcore.system.compiled import compiled
from trainers.scoring.listing import on_shelves
from trainers.scoring.lists import EVER_TAKEN, POSTED_KEYWORDS, WHOLE_SHOP, keyword_key
from trainers.scoring.mirror import Mirror
from trainers.scoring.state import Rows
from trainers.scoring.table import Keys

_AT_ONCE = 128  # items, which take a millisecond or two


@compiled
def keyword_lists(items: Records, slots: Keys) -> Keys:
    keys = np.empty(len(slots) * POSTED_KEYWORDS, np.int64)
    for n in range(len(keys)):
        keys[n] = keyword_key(items[slots[n // POSTED_KEYWORDS]].keywords[n % POSTED_KEYWORDS])
    return keys


def preload(state: Mirror, most: int) -> Iterator[None]:
    """Each step is short, and answers may be given between steps. Reviewed items come first."""
    for shelf in (EVER_TAKEN, WHOLE_SHOP):
        for items in on_shelves(state, [shelf], most, _AT_ONCE):
            if max(table.size for table in state.shared) >= most:
                return
            slots, _ = state.load(Rows(state.items, items), Rows(state.links, items))
            state.load(Rows(state.lists, np.unique(keyword_lists(state.items.rows, slots))))
            state.labels(items)
            yield
