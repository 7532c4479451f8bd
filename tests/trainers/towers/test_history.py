import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from trainers.towers.history import NONE, History, Visibility


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=20), st.data())
def test_lookups_agree_with_a_plain_scan(ids, data):
    before, without = data.draw(st.integers(0, len(ids))), data.draw(st.integers(NONE, len(ids) - 1))
    history, values = History(pl.Series(ids)), np.arange(len(ids))[:, None] ** 2 + 1.0
    owners, visible = (
        history.find(pl.Series(list("abcz"))),
        Visibility(np.full(4, before), np.full(4, without)),
    )
    latest, totals = (
        history.latest(owners, visible, 3),
        history.total(history.running(values), owners, visible),
    )
    for at, name in enumerate("abcz"):
        visible = [row for row in range(before) if ids[row] == name and row != without]
        assert latest[at].tolist() == ([NONE] * 3 + visible)[-3:]
        assert totals[at, 0] == values[visible].sum()
