"""Stores the text of the quotes that the compiled loop chose, and deletes those that it withdrew."""

from collections.abc import Sequence

import numpy as np

from reviewcore.contract.events import Event
from reviewcore.formats.facts import QUOTES
from trainers.online.steps import Batch
from trainers.scoring.cells import quote_cell
from trainers.scoring.state import State


def keep_quotes(state: State, events: Sequence[Event], batch: Batch) -> None:
    items, won, lost = batch.facts["item"], batch.steps["quotes_won"], batch.steps["quotes_lost"]
    # Each change is (event, whether it adds, item, place, start, end).
    changes = [
        (n, False, int(items[n]), place, 0, 0)
        for n in np.flatnonzero(lost).tolist()
        for place in range(64)
        if int(lost[n]) >> place & 1
    ]
    if won.any():
        chosen = np.nonzero(won[:, None] >> np.arange(QUOTES) & 1)
        quotes = batch.facts["analysis"]["quotes"]
        starts, places = quotes["start"][chosen], (2 * quotes["aspect"] + (quotes["sentiment"] < 0))[chosen]
        columns = (
            chosen[0],
            starts >= 0,
            items[chosen[0]],
            places,
            starts,
            starts + quotes["length"][chosen],
        )
        changes += zip(*(column.tolist() for column in columns), strict=True)
    for n, adds, item, place, start, end in sorted(changes):
        words: str = getattr(events[n], "words", "") if adds else ""
        state.uncommitted[quote_cell(item, place)] = words[start:end].encode()
