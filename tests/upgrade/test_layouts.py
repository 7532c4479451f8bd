"""Stored layouts change only with the format version, and what is unknown is refused.

After raising FORMAT, or while it is not released yet, record the layouts with

    python -m tests.upgrade.test_layouts
"""

import hashlib
import json
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.archive import Archive
from reviewcore.archive.rejects import REJECT_SCHEMA
from reviewcore.archive.rows import events_format
from reviewcore.archive.segments import Segment
from reviewcore.errors import NewerFormat
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import FACT, LAYOUTS
from reviewcore.formats.layouts import convert, describe
from reviewcore.formats.outbox import Outgoing
from reviewcore.formats.versions import FORMAT
from reviewcore.state import keys
from reviewcore.state.head import Head
from reviewcore.state.schema import StoredSchema
from reviewcore.state.weights import NamedWeights
from reviewcore.store import Changes
from streams.recovery import recover
from tests.support.outgoing import Entries, review
from tests.support.shop import Shop
from trainers.pipeline.schema import SCHEMA
from trainers.profiles.catalogue import Card

RECORDED = Path(__file__).with_name("layouts.json")


def without_descriptions(schema):
    if isinstance(schema, dict):
        return {key: without_descriptions(value) for key, value in schema.items() if key != "description"}
    return schema


def digests():
    structs = (Analysed, Outgoing, Head, Segment, Card)
    described = {
        **{kind.__name__: without_descriptions(msgspec.json.schema(kind)) for kind in structs},
        **LAYOUTS,
        **SCHEMA.stored.layouts,
        "components": SCHEMA.components,
        "archived events": events_format().layouts,
        "archived rejects": str(REJECT_SCHEMA),
    }
    return {
        name: hashlib.sha256(json.dumps(each).encode()).hexdigest()[:12] for name, each in described.items()
    }


def test_no_layout_changes_without_a_version():
    assert digests() == json.loads(RECORDED.read_text()).get(str(FORMAT)), "see docs/formats.md"


FIELDS = st.dictionaries(
    st.sampled_from("abcdef"), st.sampled_from(["u1", "<i4", "<f8", "(3,)<i2"]), min_size=1
)


@given(FIELDS, FIELDS, st.randoms())
def test_fields_are_found_by_name_wherever_others_are_inserted(old, added, random):
    new = list(({f"new {name}": kind for name, kind in added.items()} | old).items())
    random.shuffle(new)
    before, after = np.dtype([("side", list(old.items()))], align=True), np.dtype([("side", new)], align=True)
    stored = np.zeros(2, before)
    for value, name in enumerate(old, 1):
        stored["side"][name] = value
    read = np.frombuffer(convert(stored.tobytes(), {"row": describe(before)}, "row", after), after)["side"]
    assert all((read[name] == (stored["side"][name] if name in old else 0)).all() for name, _ in new)


@pytest.mark.parametrize("later", [[("a", "<i4"), ("b", "<i4")], [("a", "<i8")], [("a", "<i4", 2)]])
def test_a_field_that_would_be_lost_is_refused(later):
    stored = np.zeros(1, later)
    with pytest.raises(NewerFormat, match="does not know"):
        convert(stored.tobytes(), {"row": describe(stored.dtype)}, "row", np.dtype([("a", "<i4")]))


def test_an_unknown_kind_of_event_is_refused(tmp_path):
    entry = Entries()(review("ann"))
    facts = np.frombuffer(bytearray(entry.facts), FACT)
    facts["kind"] = 99
    entry.facts = facts.tobytes()
    with pytest.raises(NewerFormat, match="kind of event"):
        Analysed.decode(Analysed(entry.events, entry.facts).encode())
    Archive(tmp_path).append([entry])
    with pytest.raises(NewerFormat, match="kind of event"):
        list(Archive(tmp_path).replay())


def test_an_archive_is_read_by_the_names_of_its_columns():
    table = events_format()
    rows = pl.LazyFrame(schema=table.schema)
    assert table.conform(rows.drop("subject"), table.layouts).collect_schema() == table.schema
    with pytest.raises(NewerFormat, match="mood"):
        table.conform(rows.with_columns(mood=1), table.layouts)


def test_a_new_weight_migrates_nothing():
    def weights(*names):
        size = len(names)
        return NamedWeights(
            "m", dict.fromkeys(names, 9.0), np.ones(size), np.zeros(size), np.zeros((size, size))
        )

    old, new = weights("a", "b"), weights("b", "added", "a")
    old.values[:], old.covariance[:] = [1, 2], [[3, 4], [4, 5]]
    for cell, packed in old.dump().items():
        new.load(cell, packed)
    assert (new.values.tolist(), new.covariance.tolist()) == ([2, 9, 1], [[5, 0, 4], [0, 1, 0], [4, 0, 3]])
    with pytest.raises(NewerFormat, match="added"):
        old.load(old.weights_cell, new.dump()[new.weights_cell])


def test_a_state_with_an_unknown_component_is_refused(tmp_path):
    shop = Shop(tmp_path)
    shop.send([review("ann")])
    changes = Changes()
    changes.put(*keys.HEAD, msgspec.msgpack.encode(msgspec.structs.replace(shop.head, schema="another")))
    changes.put(*keys.LAYOUTS, msgspec.msgpack.encode(StoredSchema({}, {"horoscope": 1})))
    shop.store.commit(shop.store.claim(), changes)
    before = shop.state
    shop.restart()
    with pytest.raises(NewerFormat, match="horoscope"):
        recover(shop.learner, shop.store, shop.settings)
    assert shop.state == before


if __name__ == "__main__":
    recorded = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    RECORDED.write_text(json.dumps(recorded | {str(FORMAT): digests()}, indent=2) + "\n")
