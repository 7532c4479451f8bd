import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.formats.records import dtype_of
from reviewcore.state.table import HEADER_WORDS, Row, Table, TableSpec

SPEC = TableSpec(
    "pairs", dtype_of(Row, digest=np.dtype("<i8"), rest=np.dtype(("<u8", 600))), b"u", None, False
)
WORDS = SPEC.dtype.itemsize // 8 - HEADER_WORDS
ROWS = st.dictionaries(
    st.integers(-(2**63), 2**63 - 1).filter(bool),
    st.dictionaries(st.integers(0, WORDS - 1), st.integers(1, 2**64 - 1)),
    min_size=1,
)


def words_of(table):
    return table.rows.view(np.uint64).reshape(len(table.rows), -1)[:, HEADER_WORDS:]


@given(ROWS)
def test_rows_come_back_as_they_were_stored(rows):
    keys, first, second = (
        np.array(list(rows)),
        Table(SPEC, room=1),
        Table(SPEC, room=1),
    )
    first.put(keys, keys, [None] * len(keys))
    for slot, words in zip(first.slots(keys), rows.values(), strict=True):
        words_of(first)[slot, list(words)] = np.array(list(words.values()), np.uint64)
    first.mark_changed(first.slots(keys))
    changed, homes, values = first.take_changed()
    second.put(changed, homes, values)
    assert (words_of(second)[second.slots(keys)] == words_of(first)[first.slots(keys)]).all()
    assert sum(value == b"" for value in values) == sum(not words for words in rows.values())
    assert first.take_changed()[2] == []


@given(st.binary(max_size=2000))
def test_the_bytes_of_any_other_layout_touch_no_other_row(stored):
    table, keys = Table(SPEC, room=1), np.array([1, 2, 3])
    table.put(keys, keys, [None] * 3)
    table.put(keys[1:2], keys[1:2], [stored])
    assert table.rows["key"][:3].tolist() == [1, 2, 3] and not words_of(table)[[0, 2]].any()


def test_growing_keeps_slots_and_changes():
    table, keys = Table(SPEC, room=1), np.arange(1, 5001)
    table.put(keys[:10], keys[:10], [None] * 10)
    table.rows["digest"][table.slots(keys[:10])] = 7
    table.mark_changed(table.slots(keys[:10]))
    table.put(keys[10:], keys[10:], [None] * 4990)
    assert table.slots(keys).tolist() == list(range(5000))
    assert table.take_changed()[0].tolist() == keys[:10].tolist()
