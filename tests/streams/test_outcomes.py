"""Served lists and archived events, made by hand, through the counter."""

import time

import msgspec
import numpy as np
import pytest

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.archive.served import RequestIds, ServedList, ServedLists, Summary, TimedTable
from reviewcore.contract.events import Cart, DeleteUser, Identify, Purchase, View
from reviewcore.contract.steering import Experiment, Variant
from reviewcore.formats.facts import id_key
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint
from streams.outcomes import OutcomeCounter, erase_unfollowed
from tests.support.outgoing import Entries
from trainers.outcomes.experiments import result_of
from trainers.outcomes.reports import read_outcomes

HOUR, DAY = 3600, 86_400
NOW = time.time()
EXPERIMENT = Experiment("worth", {"a": Variant(0.5), "b": Variant(0.5)}, started=1.0)


class Shop:
    def __init__(self, folder):
        self.settings = Settings(data_dir=folder)
        self.text, self.ids = TextModel.initial(self.settings.text), RequestIds()
        self.archive, self.served, self.sequence = Archive(folder, durable=False), ServedLists(folder), 0
        self.counter, self.waiting = OutcomeCounter(self.settings), []

    def show(self, user, items="abc", ago=60, placement="home", variant=None, skipped=0):
        """The first item is from trending, and the others from content. The trending list is x, a, y."""
        request, sources = self.ids.next(NOW - ago), ["trending", *["content"] * len(items)][: len(items)]
        arm = (EXPERIMENT.number, variant, id_key(user)) if variant else ()
        self.waiting.append(
            ServedList(request, NOW - ago, placement, list(items), sources, skipped, not skipped, user, *arm)
        )
        return request

    def hand_over(self):
        lines, count = msgspec.json.Encoder().encode_lines(self.waiting), len(self.waiting)
        if count:
            self.served.incoming.write(lines, count, list("xay"))
        self.waiting = []

    def send(self, *events):
        events = [msgspec.structs.replace(event, time=event.time or NOW) for event in events]
        facts = facts_of(events, self.text)
        facts["sequence"], facts["logged"] = self.sequence + 1 + np.arange(len(events)), NOW
        self.sequence += len(events)
        entry = Entries()(*[View("u", "i", NOW)] * len(events))
        changed = {"checkpoint": Checkpoint(self.sequence), "events": events, "facts": facts.tobytes()}
        self.archive.append([msgspec.structs.replace(entry, **changed)])

    def count(self, *events):
        self.hand_over()
        if events:
            self.send(*events)
        self.counter.count(self.sequence)
        return read_outcomes(self.served, 10, 400)

    def result(self):
        return result_of(EXPERIMENT, self.served.units.read()[0])


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def rows_of(folder):
    served = ServedLists(folder)
    return str([table.after(0).collect().rows() for table in (served.lists, served.credits, served.visitors)])


def test_lists_and_what_they_earn_are_counted_by_placement_source_and_position(shop):
    home = shop.show("u1")
    shop.show("u2", "de", placement="cart", skipped=3)
    shop.show("u3", "")
    found = shop.count(View("u1", "b", request=home), Cart("u1", "b"), Purchase("u2", "d", value=19.9))
    assert (found.lists, found.items, found.clicks, found.carts, found.purchases) == (3, 5, 1, 1, 1)
    assert (found.value, found.click_through, found.conversion, found.coverage) == (19.9, 1 / 3, 1 / 3, 0.5)
    assert {name: (each.lists, each.clicks, each.value) for name, each in found.placements.items()} == {
        "cart": (1, 0, 19.9),
        "home": (2, 1, 0),
    }
    assert {name: each.click_through for name, each in found.sources.items()} == {
        "content": 1 / 3,
        "trending": 0,
    }
    assert [(each.clicks, each.purchases) for each in found.positions.values()] == [
        *((0, 0), (1, 0), (0, 0), (0, 1), (0, 0))
    ]
    assert read_outcomes(shop.served, 10, 400, "cart").lists == 1


def test_an_id_decides_whatever_the_time_and_the_user(shop):
    email = shop.show(None, ago=9 * DAY, placement="email")
    shop.show("u1")
    found = shop.count(View("u1", "a", request=email), View("u1", "b", request="not an id"))
    assert {name: each.clicks for name, each in found.placements.items()} == {"email": 1, "home": 1}


def test_without_an_id_only_a_list_shortly_before_counts(shop):
    shop.show("early", ago=25 * HOUR)
    shop.show("late", ago=10)
    shop.show("rounded", ago=10)
    events = View("early", "a"), View("late", "a", NOW - 20), View("other", "a"), View("late", "z")
    assert shop.count(*events).clicks == 0
    assert shop.count(View("rounded", "a", NOW - 10.9)).clicks == 1


def test_a_purchase_goes_to_the_list_that_was_clicked_and_not_to_a_later_one(shop):
    clicked = shop.show(None, ago=300, placement="similar")
    shop.count(View("u1", "a", NOW - 200, clicked))
    shop.show("u1", ago=100)
    assert shop.count(Purchase("u1", "a", value=5)).placements["similar"].value == 5


def test_an_item_of_a_list_is_clicked_once_but_may_be_bought_twice(shop):
    request = shop.show("u1")
    shop.count(View("u1", "a", NOW - 9, request), View("u1", "a", NOW - 8), Purchase("u1", "a", value=2))
    found = shop.count(View("u1", "a", request=request), Purchase("u1", "a", NOW + 1, value=3))
    assert (found.clicks, found.purchases, found.value) == (1, 2, 5)


def test_absurd_values_leave_the_sums_finite(shop):
    shop.show("u1", variant="a")
    found = shop.count(Purchase("u1", "a", value=1e308), Purchase("u1", "b", value=1e308))
    assert np.isfinite([found.value, shop.result().variants["a"].value.high]).all()


def test_a_visitor_is_followed_through_signing_in_and_erased_with_the_user(shop, tmp_path):
    shop.show("cookie-9", variant="a")
    shop.show("stays", variant="a")
    found = shop.count(Identify("leaves", "cookie-9"), Purchase("leaves", "a", value=7), View("stays", "a"))
    assert found.value == 7 and shop.result().variants["a"].value.mean == 3.5
    shop.show("leaves")
    shop.send(View("leaves", "b"), DeleteUser("leaves"))

    shop.served.copy_to(tmp_path / "backup")
    shop.archive.copy_to(tmp_path / "backup")
    erase_unfollowed(tmp_path / "backup")
    assert shop.count().value == 7 and shop.result().variants["a"].users == 1
    for rows in (rows_of(tmp_path), rows_of(tmp_path / "backup")):
        assert "stays" in rows and "leaves" not in rows and "cookie-9" not in rows


def test_the_hit_rate_is_of_each_users_next_item_beside_trending(shop):
    for user in ("both", "served", "trending", "neither", "idle"):
        shop.show(user, "ab")
    shop.count(View("both", "a"), View("served", "b"), View("trending", "x"), View("neither", "y"))
    rate = shop.count(View("neither", "a", NOW + 1)).hit_rate
    assert (rate.lists, rate.served, rate.trending) == (4, 0.5, 0.5)


def test_old_lists_leave_and_their_totals_stay(shop, tmp_path):
    old = shop.show("old", ago=31 * DAY)
    shop.show("new")
    assert shop.count(View("old", "a", request=old)).lists == 2
    assert "old" not in rows_of(tmp_path) and "new" in rows_of(tmp_path)
    assert read_outcomes(shop.served, 10, 30).lists == 1


@pytest.mark.parametrize("writes", range(1, 7))
def test_a_crash_after_any_write_counts_nothing_twice(shop, monkeypatch, writes):
    done = []

    def crashing(write):
        def wrapped(*arguments):
            done.append(write(*arguments))
            if len(done) == writes:
                raise KeyboardInterrupt

        return wrapped

    monkeypatch.setattr(TimedTable, "add", crashing(TimedTable.add))
    monkeypatch.setattr(Summary, "write", crashing(Summary.write))
    shop.show("cookie", variant="a")
    with pytest.raises(KeyboardInterrupt):
        shop.count(Identify("u1", "cookie"), View("u1", "a"), Purchase("u1", "a", value=2))
    shop.counter = OutcomeCounter(shop.settings)
    found = shop.count()
    assert (found.lists, found.clicks, found.value, shop.result().variants["a"].value.mean) == (1, 1, 2, 2)


def test_a_damaged_file_costs_only_its_own_lists(shop):
    shop.show("u1")
    shop.hand_over()
    (path,) = shop.served.incoming.folder.location.iterdir()
    path.write_bytes(path.read_bytes()[:-20])
    shop.show("u2")
    assert shop.count().lists == 1 and not shop.served.incoming.waiting()


def test_callers_cannot_make_placements_without_end(shop):
    for n in range(150):
        shop.show(None, placement=f"p{n}")
    found = shop.count()
    assert len(found.placements) == 101 and found.placements["other"].lists == 50


def test_one_busy_user_does_not_decide_an_experiment_and_many_do(shop):
    assert shop.result().variants["a"].click_through is None
    for n in range(1000):
        shop.show(f"u{n}", variant="ab"[n % 2])
    shop.count(*[View("u1", "a", request=shop.show("u1", variant="b")) for _ in range(500)])
    result = shop.result()
    assert result.winner is None and result.verdict.startswith("There is no winner yet")
    assert result.variants["b"].click_through.mean == pytest.approx(1 / 501)

    shop.count(*[View(f"u{n}", "a") for n in range(0, 400, 2)], Purchase("u0", "unlisted", value=50))
    result = shop.result()
    assert result.winner == "a" and result.verdict.startswith("a wins: its click-through is 40.00%")
    assert result.variants["b"].difference.high < 0 and result.variants["a"].value.mean == 0.1

    for n in range(1000):
        shop.show(f"late{n}", variant="b")
    shop.count()
    assert shop.result().winner is None and "a has 25.0% of the users" in shop.result().warnings[0]
