import json
import time
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.text.model import TextModel
from reviewcore.contract import wire
from reviewcore.contract.api import MAX_EVENTS
from reviewcore.contract.events import MAX_TEXT_CHARS, MAX_TITLE_CHARS
from reviewcore.formats.analysed import KEPT_BYTES, Analysed
from reviewcore.log import Message, fingerprint
from reviewcore.settings.text import TextSettings
from reviewcore.state.head import Checkpoint
from streams.workers import forwarding

KAFKA_LIMIT = 1_000_000


@pytest.fixture(scope="module")
def text():
    return TextModel.initial(TextSettings())


def forward(*arguments, **options):
    return list(forwarding.forward(*arguments, **options))


def message(offset, value, stamp=1.7e9):
    return Message(offset, stamp, json.dumps(value, ensure_ascii=False).encode())


def review(user="u", **fields):
    return {"user": user, "item": "i", "rating": 4} | fields


def places(parts):
    events = [place for part in parts for place in part.records()[["offset", "index"]].tolist()]
    return sorted(events + [(reject.offset, reject.index) for part in parts for reject in part.rejects])


def test_a_bad_element_costs_only_itself(text):
    bad = review("b", rating=9, text="x" * 70_000)
    (part,) = forward("t:0", (5, 0), [message(5, [review("a"), bad, review("c", time=7)])], text)
    assert [(event.user, event.time) for event in part.events] == [("a", 1.7e9), ("c", 7.0)]
    assert part.records()[["offset", "index", "logged"]].tolist() == [(5, 0, 1.7e9), (5, 2, 1.7e9)]
    (reject,) = part.rejects
    assert (reject.field, reject.offset, reject.index, reject.user) == ("rating", 5, 1, "b")
    assert reject.original == json.dumps(bad).encode()[:KEPT_BYTES]
    assert Analysed.decode(part.encode()).resume == (6, 0)


def test_a_part_holds_no_more_than_a_batch(text):
    parts = forward("t:0", (0, 0), [message(0, [review()] * 3), message(1, review())], text, 2)
    assert [(len(part.events), part.resume) for part in parts] == [(2, (0, 2)), (2, (2, 0))]


def test_the_position_moves_when_nothing_survives(text):
    (part,) = forward("t:0", (0, 0), [message(8, [])], text)
    assert (part.events, part.start, part.resume) == ([], (0, 0), (9, 0))


@pytest.mark.parametrize("stamp", [-0.001, 1e12])
def test_an_absurd_timestamp_becomes_now(text, stamp):
    (part,) = forward("t:0", (0, 0), [message(0, review(), stamp)], text)
    assert part.events[0].time == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(
    "elements",
    [
        [1] * 10_000,
        [review(text="😀" * MAX_TEXT_CHARS, title="😀" * MAX_TITLE_CHARS)] * 3,
        [review()] * 20_000,
        ["x" * 70_000] * 20,
    ],
    ids=["bad", "longest", "tiny", "long and bad"],
)
def test_parts_fit_kafka_and_resume_in_mid_array(text, elements):
    messages = [message(3, elements)]
    parts = forward("t:0", (3, 0), messages, text)
    assert max(len(part.encode()) for part in parts) <= wire.MESSAGE_BYTES + 1000 < KAFKA_LIMIT
    assert places(parts) == [(3, index) for index in range(len(elements))]
    assert [part.start for part in parts[1:]] == [part.resume for part in parts[:-1]]
    assert places(forward("t:0", parts[-1].start, messages, text)) == places(parts[-1:])


@given(
    st.lists(st.tuples(st.sampled_from(["lost", "new"]), st.integers(0, 5), st.integers(1, 3)), max_size=12)
)
def test_the_learner_takes_no_gap_no_repeat_and_no_mixture_of_two_histories(text, runs):
    histories = {name: [message(n, review(name)) for n in range(8)] for name in ("lost", "new")}
    sent = [
        part
        for name, at, length in runs
        for follows in [fingerprint(histories[name][:at], None)]
        for part in forward("t:0", (at, 0), histories[name][at : at + length], text, 2, follows)
    ]
    taken = list(forwarding.continuing(sent, Checkpoint()))
    assert places(taken) == [(offset, 0) for offset in range(len(places(taken)))]
    assert len({event.user for part in taken for event in part.events}) <= 1
    assert bool(taken) == any(at == 0 for _, at, _ in runs)


def test_a_flood_of_scraps_takes_little_memory_and_spares_its_neighbours(text):
    flood = Message(0, 1.7e9, b"[%b%b]" % (b"1," * 450_000, json.dumps(review()).encode()))
    tracemalloc.start()
    try:
        parts = forward("t:0", (0, 0), [flood], text)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20 * 2**20
    assert [event.user for part in parts for event in part.events] == ["u"]
    rejects = [reject for part in parts for reject in part.rejects]
    assert len(rejects) == MAX_EVENTS + 1
    assert "440,000 more elements" in rejects[-1].reason
