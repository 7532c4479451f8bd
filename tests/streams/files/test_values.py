"""Ratings and times as people write them."""

import pytest

from reviewcore.errors import BadInput

MIDNIGHT = 1393545600  # 28 February 2014


def column(name, values):
    return f"user\titem\ttext\t{name}\n" + "".join(f"u{n}\ti\tFine\t{v}\n" for n, v in enumerate(values))


@pytest.mark.parametrize(
    ("spelled", "seconds"),
    [
        *((day, 0) for day in ["2014-02-28", "2014/2/28", "20140228", "28.02.2014", "2/28/14", "28-Feb-14"]),
        *(
            (day, 0)
            for day in ["February 28th, 2014", "02 28, 2014", "41698", "1,393,545,600", "1393545600000"]
        ),
        ("2014-02-28T02:00:00+01:00", 3600),
        ("2014-02-28 01:00:00 UTC", 3600),
        ("Fri, 28 Feb 2014 03:00:00 +0200", 3600),
        ("Fri Feb 28 2014 02:00:00 GMT+0100", 3600),
        ("2/28/2014 12:30 AM", 1800),
        ("28 Feb 2014 12:30 p.m.", 45_000),
        ("28/02/2014 13:00:05", 46_805),
        ("41698,5", 43_200),
    ],
)
def test_date_spellings(load, spelled, seconds):
    assert load(column("date", [spelled]))[0][0].time == MIDNIGHT + seconds


@pytest.mark.parametrize(
    "spelled", ["soon", "March 2014", "10:30 UTC", "2014-13-01", "31/02/2014", "1.39E+09", "2999-01-01", "-5"]
)
def test_a_time_is_never_guessed(load, spelled):
    events, summary = load(column("date", [MIDNIGHT, spelled]))
    assert len(events) == 1
    assert summary.problems[0].startswith("line 3: time ")


def test_ambiguous_dates_need_an_option(load):
    content = column("date", ["05/05/2014", "01/02/2014"])
    with pytest.raises(
        BadInput, match=r"ambiguous in 01/02/2014 on line 3: give --day-first or --month-first"
    ):
        load(content)
    assert load(content, day_first=True)[0][0].time == MIDNIGHT - 27 * 86_400
    assert load(content, day_first=False)[0][0].time == MIDNIGHT - 57 * 86_400


def test_any_row_can_settle_day_and_month(load):
    events, summary = load(column("date", ["01/02/2014"] * 500 + ["28/02/2014"]))
    assert events[0].time == MIDNIGHT - 27 * 86_400
    assert "day first, as 28/02/2014 on line 502 shows" in str(summary)
    with pytest.raises(BadInput, match="has both 28/02/2014 on line 2 and 02/28/2014 on line 4"):
        load(column("date", ["28/02/2014", "01/02/2014", "02/28/2014"]))


def test_date_and_time_in_two_columns(load):
    assert load("user,item,rating,Date,Time\nu,i,5,2014-02-28,1:30\n")[0][0].time == MIDNIGHT + 5400


@pytest.mark.parametrize("spelled", ["4", " 4.0", "4,0", "4/5", "4.0 out of 5 stars", "★★★★☆", "４"])
def test_rating_spellings(load, spelled):
    assert load(column("rating", [spelled]))[0][0].rating == 4


@pytest.mark.parametrize(
    "ratings",
    [
        [2, 9, 10, 4],
        [80],
        [0, 1, 2, 3, 4] * 20,
        [0, 1, 0, 1],
        ["4/10", "5/10"],
        [3.7, 4.2, 4],
        [*range(1, 7)] * 20,
    ],
)
def test_another_scale_is_refused_whole(load, ratings):
    with pytest.raises(BadInput, match=r"another scale.*--scale"):
        load(column("rating", ratings))


def test_a_polarity_of_other_values_is_not_guessed(load):
    with pytest.raises(BadInput, match=r"not -1 or \+1"):
        load(column("polarity", [1, 2, 1, 2]))


def test_a_few_wild_ratings_are_only_bad_rows(load):
    _, summary = load(column("rating", [5, 4, 3, 5, 1, -2, 11, "five"]))
    assert (summary.new, summary.rejected) == (5, 3)


def test_a_given_scale_maps_to_half_stars(load):
    events, summary = load(column("rating", [1, 4, "8/10", 10, 11]), scale=(1, 10))
    assert [event.rating for event in events] == [1, 2.5, 4, 5]
    assert summary.problems == ["line 6: rating must be from 1 to 10"]


@pytest.mark.parametrize("shape", ["{}\n", "[{}]"])
def test_half_an_emoji_costs_only_itself(load, shape):
    (review,), _ = load(shape.format(r'{"user": "u", "item": "i", "title": "\ud83d", "text": "cut \ud83d"}'))
    assert (review.title, review.text) == ("\ufffd", "cut \ufffd")
