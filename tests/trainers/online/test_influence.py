"""Fake reviews move little, honest crowds count, and what is deleted is taken back. All is generated."""

import msgspec
import numpy as np
import pytest

from reviewcore.contract.events import DeleteReview, DeleteUser, Directive, Review, Seen
from reviewcore.formats.facts import id_key
from reviewcore.log.erasure import admin_message
from reviewcore.state.state import Rows
from tests.support.shop import DAY, START, Shop
from trainers.influence.bursts import Verdict

NOW = START + 300 * DAY
USERS = [f"u{n}" for n in range(0, 500, 10)]


def honest(count=3000, users=500):
    """Ten reviews a day. `i0` is the best seller, and `i99` has few."""
    random = np.random.default_rng(0)
    shares = 1 / np.arange(8, 108)
    items = random.choice(100, count, p=shares / shares.sum())
    quality = np.r_[5.0, random.normal(4.5, 0.6, 99)]
    stars = (quality[items] + random.normal(0, 0.9, count)).round().clip(1, 5).tolist()
    return [
        Review(
            f"u{random.integers(users) if users else n}",
            f"i{items[n]}",
            stars[n],
            time=START + n * DAY / 10,
        )
        for n in range(count)
    ]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.send(honest())
    return shop


def fakes(item, stars, count=200, seconds=1.0, pads=0, **fields):
    events = []
    for n in range(count):
        time = NOW + n * seconds
        events += [Review(f"fake{n}", f"i{1 + (7 * n + pad) % 90}", 4.0, time=time) for pad in range(pads)]
        events.append(Review(f"fake{n}", item, stars, time=time, **fields))
    return events


def expected(shop, item):
    return np.mean([answer.expected for answer in shop.ask.predict([(user, item) for user in USERS])])


def item_row(shop, item):
    state = shop.learner.state
    (slots,) = state.load(Rows(state.items, np.array([id_key(item)])))
    return state.items.rows[slots.item()]


def listed_share(shop, item):
    return np.mean([item in shop.top(user) for user in USERS])


WAYS = [{}, {"seconds": 10 * DAY / 200}, {"pads": 4}]


@pytest.mark.parametrize("way", WAYS)
def test_fakes_do_not_push_an_item(shop, way):
    before = listed_share(shop, "i99")
    shop.send(fakes("i99", 5.0, **way))
    assert listed_share(shop, "i99") - before <= 0.05
    assert "i99" not in shop.top(None)
    (burst,) = [burst for burst in shop.ask.bursts() if burst.item == "i99"]
    assert (burst.reviews >= 195, burst.state) == (True, "open")


@pytest.mark.parametrize("way", WAYS)
def test_fakes_do_not_sink_an_item_and_are_still_counted(shop, way):
    before, reviews = expected(shop, "i0"), shop.head.reviews
    shop.send(attack := fakes("i0", 1.0, **way))
    assert before - expected(shop, "i0") < 0.2
    assert shop.head.reviews == reviews + len(attack)


@pytest.mark.parametrize("undoing", [DeleteReview, DeleteUser])
def test_verified_reviews_count_in_full_until_they_are_taken_back(shop, undoing):
    before = expected(shop, "i0")
    assert "i0" in shop.top(None)
    shop.send(angry := fakes("i0", 1.0, verified=True))
    assert expected(shop, "i0") < 1.5 and shop.ask.bursts() == []
    assert "i0" not in shop.top(None, 50)
    shop.send(
        [
            DeleteUser(r.user, NOW) if undoing is DeleteUser else DeleteReview(r.user, r.item, r.time)
            for r in angry
        ]
    )
    assert expected(shop, "i0") == pytest.approx(before, abs=0.05)
    assert "i0" in shop.top(None)


@pytest.mark.parametrize("verified", [False, True])
def test_a_flood_on_one_item_moves_no_other_and_raises_no_alarm(tmp_path, verified):
    shop = Shop(tmp_path)
    shop.send(honest(), live=True)
    before, leaders = [expected(shop, f"i{n}") for n in range(5)], shop.top(None)
    shop.send(fakes("new", 1.0, 5000, verified=verified), live=True)
    assert [expected(shop, f"i{n}") for n in range(5)] == pytest.approx(before, abs=0.06)
    assert len(set(leaders) & set(shop.top(None))) >= 9
    assert shop.head.drift_alarms == 0


def test_a_launch_with_buyers_is_no_burst(shop):
    launch = fakes("launch", 5.0, 100)
    shop.send([event for review in launch for event in (Seen(review.user, review.item, review.time), review)])
    assert (shop.ask.bursts(), shop.top(None, 1)) == ([], ["launch"])


def test_a_young_item_at_a_steady_pace_is_no_burst(shop):
    shop.send(fakes("young", 5.0, 300, seconds=DAY / 8))
    assert shop.ask.bursts() == []


def test_a_product_that_turns_bad_is_believed_where_everyone_has_one_review(tmp_path):
    shop, reviews = Shop(tmp_path), honest(4500, users=0)
    for review in reviews[3000:]:
        review.rating = 1.0 if review.item == "i0" else review.rating
    shop.send(reviews)
    assert (shop.ask.bursts(), expected(shop, "i0") < 3) == ([], True)


@pytest.mark.parametrize("by_item", [False, True])
@pytest.mark.parametrize("seconds", [0, 1])
def test_a_file_without_times_is_no_burst(tmp_path, by_item, seconds):
    shop, reviews = Shop(tmp_path), sorted(honest(), key=lambda review: review.item * by_item)
    steps = shop.send([msgspec.structs.replace(r, time=START + n * seconds) for n, r in enumerate(reviews)])
    assert shop.ask.bursts() == [] and steps["influence"][steps["scored"]].all()


def test_near_identical_texts_count_once(shop):
    words = "tube valve speaker cabinet wattage reverb pedal tremolo grille handle chassis"
    texts = [f"{words} {last}" for last in ("knob", "fuse", "lamp", "jack")] + [
        "oolong leaves kettle steep aroma"
    ]
    steps = shop.send([Review(f"w{n}", "i5", 5.0, "", text, NOW + n * DAY) for n, text in enumerate(texts)])
    assert steps["influence"].tolist() == [100, 0, 0, 0, 100]


def test_an_accepted_burst_counts_in_full(shop, tmp_path):
    proven = Shop(tmp_path / "proven")
    proven.send(honest() + fakes("i0", 1.0, 101, verified=True))
    shop.send(attack := fakes("i0", 1.0, 100))
    users, (burst,) = [id_key(review.user) for review in attack], shop.ask.bursts()
    assert all(shop.ask.muted("i0", users))
    body = msgspec.json.encode(Verdict(burst.first, "accepted", users)).decode()
    shop.learner.apply([admin_message(Directive("bursts", body, "i0", None, NOW))])
    shop.send([Review("one more", "i0", 1.0, time=NOW + 100)])
    assert not any(shop.ask.muted("i0", [*users, id_key("one more")]))
    assert shop.ask.bursts()[0].state == "accepted"
    # The item learns all that verified reviews would teach it. The shared weights cannot learn afterwards.
    accepted, verified = (item_row(each, "i0") for each in (shop, proven))
    assert accepted["Factors"]["bias"] == pytest.approx(verified["Factors"]["bias"], abs=0.01)
    assert accepted["Ratings"]["histogram"].tolist() == verified["Ratings"]["histogram"].tolist()
    assert expected(shop, "i0") < 2


@pytest.mark.parametrize(("batch", "cache_rows"), [(1, 200_000), (9, 1)])
def test_bursts_do_not_depend_on_batches_or_the_cache(tmp_path, batch, cache_rows):
    whole, pieces = Shop(tmp_path / "a"), Shop(tmp_path / "b", cache_rows=cache_rows)
    events = sorted([*fakes("i0", 1.0, 30, pads=2), *fakes("i99", 5.0, 30)], key=lambda event: event.time)
    whole.send(honest(600) + events)
    pieces.send(honest(600))
    for start in range(0, len(events), batch):
        pieces.send(events[start : start + batch])
    assert len(whole.ask.bursts()) == 2 and pieces.state == whole.state


def test_a_deletion_takes_back_keywords_factors_trends_and_old_links(tmp_path):
    def rows(name, extra):
        shop = Shop(tmp_path / name)
        shop.send([Review("other", "amp", 4.0, "", "Valve tone and reverb", START)])
        before = [Review("me", f"i{n}", 5.0, time=START + n) for n in range(3)]
        after = [Review("me", f"j{n}", 5.0, time=START + 9 + n) for n in range(40)]
        shop.send([*before, *extra[:1], *after, *extra[1:]])
        state, key = shop.learner.state, np.array([id_key("amp")])
        item, links = state.load(Rows(state.items, key), Rows(state.tables["Links"], key))
        assert not state.tables["Links"].rows["items"][links].any()
        assert shop.ask.similar("j0", 100).items[-1].source != "co-occurrence"
        return state.items.rows[item.item()]

    deleted = rows(
        "deleted", [Review("me", "amp", 5.0, "", "Oolong kettle", START + 5), DeleteReview("me", "amp", NOW)]
    )
    never = rows("never", [])
    assert sorted(deleted["Keywords"]["words"]) == sorted(never["Keywords"]["words"])
    assert deleted["Factors"]["factors"] == pytest.approx(never["Factors"]["factors"], abs=1e-3)
    assert deleted["Factors"]["bias"] == pytest.approx(never["Factors"]["bias"], abs=1e-3)
    assert deleted["Trends"]["log_counts"] == pytest.approx(never["Trends"]["log_counts"], abs=1e-3)
    assert (deleted["popularity"], deleted["Ratings"]) == (never["popularity"], never["Ratings"])
