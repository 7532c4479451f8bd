import random
from datetime import UTC, datetime

import pytest

from benchmarks.issues import Kind
from features.insights.issues import issues
from features.insights.opinions import comparison, standings, trend
from features.insights.reviews import reviews
from reviewcore.contract.events import DeleteReview, Item, Review
from reviewcore.contract.insights import (
    ComparisonQuery,
    IssuesQuery,
    ReviewsQuery,
    StandingsQuery,
    Tally,
    TrendQuery,
)
from reviewcore.errors import BadInput
from tests.support.insights import said
from tests.support.shop import DAY, START

DIED, LASTS = ("battery", -80, "The battery died."), ("battery", 60, "The battery lasts.")


def batteries(item, complaints, praise, day=0):
    return [
        said(f"u{day}-{n}", item, 1 if n < complaints else 5, DIED if n < complaints else LASTS, day=day)
        for n in range(complaints + praise)
    ]


def find(shop, view, names_writers=False, **query):
    return reviews(view, shop.insights.source, ReviewsQuery(**query), names_writers)


@pytest.fixture
def failing(shop):
    """From day 40 on, four in ten reviews of the amp fault its battery. The fuzz was always that bad."""
    chance = random.Random(0)
    shop.tell(Item("amp", "Tube amp", ["Amps"], time=START))
    for day in range(60):
        for item, rate in {"amp": 0.4 if day >= 40 else 0.05, "fuzz": 0.4, "capo": 0.05, "mic": 0.05}.items():
            complaints = sum(chance.random() < rate for _ in range(4))
            shop.tell(*batteries(item, complaints, 4 - complaints, day))
    return shop


def test_a_rise_is_an_issue_and_its_counts_lead_to_its_reviews(failing):
    view = failing.view()
    (issue,) = issues(view, IssuesQuery()).issues
    assert (issue.item, issue.title, issue.aspect) == ("amp", "Tube amp", "battery")
    assert issue.quotes == ["The battery died."]
    assert abs(issue.after.since - START - 40 * DAY) <= 4 * DAY
    for period, until in ((issue.before, str(issue.after.since)), (issue.after, None)):
        scope = {"item": "amp", "since": str(period.since), "until": until}
        assert find(failing, view, **scope).total == period.reviews
        assert find(failing, view, aspect="battery", sentiment="negative", **scope).total == period.complaints

    assert issues(view, IssuesQuery(category="Amps")).issues == [issue]
    assert issues(view, IssuesQuery(item="fuzz")).total == 0
    assert issues(view, IssuesQuery(until=str(START + 40 * DAY))).total == 0
    assert issues(failing.view(["sound", "", "price"]), IssuesQuery()).total == 0
    assert issues(failing.view(["sound", "power", "price"]), IssuesQuery()).issues[0].aspect == "power"
    # While history is read again, only an aspect that has changed must wait for that.
    assert issues(failing.view(first_revisions=[2, 4, 2]), IssuesQuery()).total == 0
    assert issues(failing.view(first_revisions=[4, 2, 4]), IssuesQuery()).issues == [issue]


def test_a_suspicious_burst_counts_nowhere(shop):
    shop.tell(*batteries("amp", 2, 98), *batteries("capo", 2, 98))
    honest = shop.view()

    def answers(view):
        return (
            issues(view, IssuesQuery()),
            trend(view, TrendQuery("battery")),
            standings(view, StandingsQuery("battery")),
            comparison(view, ComparisonQuery("amp")),
            find(shop, view),
        )

    before = answers(honest)
    fakes = batteries("amp", 40, 0, day=5)
    shop.tell(*fakes)
    assert all(now != then for now, then in zip(answers(shop.view()), before, strict=True))
    assert answers(shop.view(bursts={"amp": [(201, 240)], "unknown": [(1, 999)]})) == before
    shop.tell(*(DeleteReview(each.review.user, "amp", START + 6 * DAY) for each in fakes))
    assert answers(shop.view()) == before


@pytest.mark.parametrize("case", [{}, {"daily": 0.3}, {"rising": 8}], ids=["one", "slow", "many at once"])
def test_on_generated_data_rises_are_found(case):
    assert sum(map(bool, Kind(aspects=5).detections(runs=40, history=100, items=20, **case))) >= 35


def test_on_generated_data_steady_items_raise_no_issues():
    assert Kind(aspects=5).false_issues(seed=0, daily=1) <= 1


def tell_stretches(shop, *stretches):
    """A review a day. Each stretch is its days, and one in how many of its reviews complains."""
    complaints = [day % every == 0 for days, every in stretches for day in range(1, days + 1)]
    shop.tell(*(batteries("amp", bad, not bad, day)[0] for day, bad in enumerate(complaints)))


@pytest.mark.parametrize(
    ("stretches", "began"),
    [
        ([(200, 20), (80, 3)], 200),
        ([(200, 20), (250, 3)], None),
        ([(200, 20), (60, 2), (40, 20)], None),
        ([(200, 100), (300, 4), (30, 1)], 500),
    ],
    ids=["before the days", "long ago", "over", "a second rise"],
)
def test_a_rise_is_an_issue_while_it_is_new_and_lasts(shop, stretches, began):
    tell_stretches(shop, *stretches)
    found = [(issue.after.since - START) / DAY for issue in issues(shop.view(), IssuesQuery()).issues]
    assert found == ([pytest.approx(began, abs=10)] if began else [])


@pytest.mark.parametrize(
    ("every", "starts", "counts"),
    [
        ("year", ["2014-01-01"], [6]),
        ("month", ["2014-05-01", "2014-06-01"], [4, 2]),
        ("week", ["2014-05-12", "2014-05-19", "2014-05-26", "2014-06-02"], [4, 0, 0, 2]),
    ],
)
def test_a_trend_follows_the_calendar(shop, every, starts, counts):
    shop.tell(*batteries("amp", 1, 3), *batteries("amp", 2, 0, day=20), *batteries("capo", 9, 0))
    points = trend(shop.view(), TrendQuery("battery", "amp", every=every)).points
    assert [f"{datetime.fromtimestamp(point.since, UTC):%F}" for point in points] == starts
    assert [point.reviews for point in points] == counts
    assert [point.until for point in points[:-1]] == [point.since for point in points[1:]]
    assert sum(point.complaints for point in points) == 3
    assert all((point.sentiment is None) == (point.reviews == 0) for point in points)


def test_standings_weigh_the_evidence_and_a_comparison_takes_the_narrowest_category(shop):
    shop.tell(
        *batteries("proven", 1, 39),
        *batteries("lucky", 0, 3),
        *batteries("bad", 30, 10),
        *batteries("lone", 1, 0),
        Item("proven", categories=["All", "Amps", "Only this"], time=START),
        Item("bad", categories=["All", "Amps"], time=START + 1),
        Item("bad", "Old title", ["Older"], time=START),
        Item("lucky", categories=["Amps"], time=START),
        Item("lucky", categories=["All"], time=START + 1),
    )
    view = shop.view()
    ranked = standings(view, StandingsQuery("battery"))
    assert [each.item for each in ranked.best] == ["proven", "lucky"]
    assert [(each.item, each.title, each.sentiment) for each in ranked.worst] == [("bad", "Old title", -0.45)]
    assert standings(view, StandingsQuery("battery", "Amps")).overall.reviews == 80

    compared = comparison(view, ComparisonQuery("proven"))
    (battery,) = compared.aspects
    assert (compared.category, battery.verdict, battery.others) == (
        "Amps",
        "better",
        Tally(40, 40, -0.45, 10, 30),
    )
    alone = comparison(view, ComparisonQuery("lone"))
    assert (alone.category, alone.aspects[0].verdict, alone.aspects[0].others.reviews) == (
        None,
        "unclear",
        83,
    )
    assert comparison(view, ComparisonQuery("unknown")) is None


def test_pages_give_each_review_once_while_others_arrive(shop):
    shop.tell(*batteries("amp", 7, 5), Review("mute", "amp", 1, time=START - 1))
    users, cursor = [], None
    for day in range(1, 4):
        page = find(shop, shop.view(), True, sentiment="negative", aspect="battery", n=3, cursor=cursor)
        users, cursor = users + [review.user for review in page.reviews], page.cursor
        shop.tell(*batteries("amp", 1, 0, day))
        shop.archive_outbox()
    assert (users, cursor) == ([f"u0-{n}" for n in reversed(range(7))], None)
    oldest = find(shop, shop.view(), sentiment="negative").reviews[-1]
    assert (oldest.text, oldest.rating, oldest.user) == ("", 1, None)


def test_bad_questions_name_their_fault(shop):
    shop.tell(*batteries("amp", 1, 0), *batteries("amp", 1, 0, day=3000))
    view = shop.view()
    for query, cause in (
        (TrendQuery("colour"), "The aspects are sound, battery, price"),
        (TrendQuery("battery", since="lately"), "`since` must be Unix"),
        (TrendQuery("battery", every="day"), "over 2,000 points"),
    ):
        with pytest.raises(BadInput, match=cause):
            trend(view, query)
    for cursor in ("x", "1_2_3", f"1_{10**30}"):
        with pytest.raises(BadInput, match="`cursor`"):
            find(shop, view, cursor=cursor)
