"""Fills a server's cache while it has time, since a list from cold rows takes several round trips."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from reviewcore.state.state import Rows
from trainers.index.pages import ItemPage
from trainers.pipeline.pipeline import Pipeline
from trainers.retrievers.content import posting_lists
from trainers.retrievers.shelves import Shelves
from trainers.scoring.labels import Labels

_AT_ONCE = 128  # items, which take a millisecond or two


def preload(pipeline: Pipeline, labels: Labels, most: int) -> Iterator[None]:
    """Each step is short, and answers may be given between steps. Reviewed items come first."""
    state, shelves = pipeline.state, pipeline.only(Shelves)
    of_items = [table for table in state.shared if table.spec.name not in ("lists", ItemPage.__name__)]
    for items in chain(shelves.chosen(most, _AT_ONCE), shelves.everything(_AT_ONCE)):
        if max(table.size for table in state.shared) >= most:
            return
        state.fetch([Rows(table, items) for table in of_items])
        postings = posting_lists(state.items.cached.rows, state.items.slots(items))
        state.fetch([Rows(state.lists, np.unique(postings))])
        labels.of(items)
        yield
