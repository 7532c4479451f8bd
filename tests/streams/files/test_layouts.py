import io
import json
import zipfile

import pytest

from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Review, Seen
from reviewcore.errors import BadInput
from streams.files import ReadOptions, read

TIME = 1393545600
FULL = Review("A2X9", "0439023483", 4.0, "Café", '"Warm" tone', TIME)
STARS_ONLY = Review("A2X9", "0439023483", 4.0, time=TIME)
MOVIE = Review("7", "31", 4.0, time=TIME)
SNAP = (
    "product/productId: 0439023483\nproduct/title: Amp\nreview/userId: A2X9\nreview/profileName: a\nb\n"
    f'review/score: 4.0\nreview/time: {TIME}\nreview/summary: Café\nreview/text: "Warm" tone\n\n'
)


def line(**cells):
    return json.dumps(cells) + "\n"


AMAZON = {
    "reviewerID": "A2X9",
    "asin": "0439023483",
    "overall": 4,
    "summary": "Café",
    "reviewText": FULL.text,
}
DUMPS = {
    "2014": (line(**AMAZON, unixReviewTime=TIME, reviewTime="01 1, 2001"), FULL),
    "2014 with only a date": (line(**AMAZON, reviewTime="02 28, 2014"), FULL),
    "2014 ratings": (f"A2X9,0439023483,4.0,{TIME}\n", STARS_ONLY),
    "2018 ratings": (f"0439023483,A2X9,4.0,{TIME}\n", STARS_ONLY),
    "2023": (
        line(
            rating=4.0,
            title="Café",
            text=FULL.text,
            images=[{"a": 1}],
            asin="B1",
            parent_asin="0439023483",
            user_id="A2X9",
            timestamp=TIME * 1000,
        ),
        FULL,
    ),
    "snap": (SNAP.encode("latin-1"), FULL),
    "snap saved again": ("\ufeff" + SNAP.replace("\n", " \r\n"), FULL),
    "us": (
        "marketplace\tcustomer_id\tproduct_id\tproduct_title\tstar_rating\treview_headline\treview_body\t"
        'review_date\nUS\tA2X9\t0439023483\t"12 inch\t4\tCafé\t"Warm" tone\t2014-02-28\n',
        FULL,
    ),
    "kaggle": (
        "Id,ProductId,UserId,ProfileName,Score,Time,Summary,Text\n"
        f'1,0439023483,A2X9,x,4,{TIME},Café,"""Warm"" tone"',
        FULL,
    ),
    "yelp": (
        line(
            review_id="r",
            user_id="A2X9",
            business_id="0439023483",
            stars=4.0,
            text="",
            date="2014-02-28 00:00:00",
        ),
        STARS_ONLY,
    ),
    "movielens": (f"userId,movieId,rating,timestamp\n7,31,4.0,{TIME}\n", MOVIE),
    "movielens half star": (
        f"userId,movieId,rating,timestamp\n7,31,0.5,{TIME}\n",
        Review("7", "31", 1, time=TIME),
    ),
    "movielens 1m": (f"7::31::4::{TIME}\n", MOVIE),
    "movielens 100k": (f"7\t31\t4\t{TIME}\n", MOVIE),
    "2014 metadata": (
        "{'asin': '01', 'title': 'A &amp; B', 'categories': [['Music', 'Amps'], ['Music', 'Tubes']]}\n",
        Item("01", "A & B", ["Music", "Amps", "Tubes"], time=0),
    ),
    "2018 metadata": (
        line(category=["Arts &amp; Music", "</span>"], title='<span class="a-size"', date="May 1", asin="01"),
        Item("01", None, ["Arts & Music"], time=0),
    ),
    "2023 metadata": (
        line(
            main_category="Cards",
            title="<b>Card</b>",
            average_rating=4.8,
            categories=["Gifts"],
            parent_asin="01",
        ),
        Item("01", "Card", ["Gifts"], time=0),
    ),
    "yelp businesses": (
        line(business_id="b", name="Deli", stars=3.5, review_count=7, is_open=0, categories="Food, Delis"),
        Item("b", "Deli", ["Food", "Delis"], False, 0),
    ),
    "a comma in a category": (
        'item,title,category\nb,Pan,"Cooking, Food & Wine"\n',
        Item("b", "Pan", ["Cooking, Food & Wine"], time=0),
    ),
    "movies": (
        "movieId,title,genres\n1,Up (2009),Comedy|Drama\n",
        Item("1", "Up (2009)", ["Comedy", "Drama"], time=0),
    ),
    "movies 1m": ("1::Été (1995)::Drama\n".encode("latin-1"), Item("1", "Été (1995)", ["Drama"], time=0)),
}


@pytest.mark.parametrize("name", DUMPS)
def test_a_dump_needs_no_options(load, name):
    content, expected = DUMPS[name]
    assert load(content)[0] == [expected]


def test_the_ratings_are_taken_from_a_movielens_zip(load):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("ml/movies.csv", DUMPS["movies"][0])
        archive.writestr("ml/ratings.csv", DUMPS["movielens"][0])
    assert load(file.getvalue())[0] == [MOVIE]


def test_own_events_of_every_type(load):
    events, _ = load(
        line(type="delete_user", user=7, time=4)
        + line(type="seen", user="u", item="i", time=2)
        + line(user="u", item="i", text="Fine", time=1)
        + line(type="delete_review", user="u", item="i", time=3)
        + line(type="item", item="i", title="a <b> c", available=False)
    )
    assert events == [
        Item("i", "a <b> c", None, False, 0),
        Review("u", "i", None, "", "Fine", 1),
        Seen("u", "i", 2),
        DeleteReview("u", "i", 3),
        DeleteUser("7", 4),
    ]


def test_a_column_may_first_show_late(load):
    content = "".join(line(user=n, item=1, rating=5) for n in range(500)) + line(user=1, item=2, text="Late")
    assert load(content)[0][-1].text == "Late"


def test_a_shops_own_type_column_is_not_an_event_type(load):
    assert load("user,item,rating,Type\nu,i,5,verified\n")[1].new == 1


def test_unknown_columns_are_listed_and_can_be_named(load):
    content = "Export\nWer;Was;Note;Wann;Meinung\nu;i;4,5;2014-02-28;gut, ja, doch, sehr, wirklich, echt\n"
    with pytest.raises(
        BadInput, match=r"user or item or rating.*'Wer', 'Was', 'Note'.*--columns user=COLUMN"
    ):
        load(content)
    with pytest.raises(BadInput, match=r"names 'Who', but the columns found are 'Wer'"):
        load(content, columns={"user": "Who"})
    events, summary = load(content, columns={"user": "wer", "item": "Was", "rating": "Note", "time": "Wann"})
    assert events == [Review("u", "i", 4.5, time=TIME)]
    assert "no text column among 'Meinung'" in str(summary)


def test_columns_go_by_number_without_a_header(load):
    events, _ = load("1,2,3\n", columns={"user": "3", "item": "1", "rating": "2"})
    assert (events[0].user, events[0].item, events[0].rating) == ("3", "1", 2)


def test_two_columns_of_one_name_are_refused(load):
    with pytest.raises(BadInput, match="two columns are called 'rating'"):
        load("user,item,rating,rating\nu,i,1,5\n")


def test_texts_without_ids_are_read_only_on_request(load):
    content = "text,polarity\nGood,1\nBad,-1\n"
    with pytest.raises(BadInput, match="user or item"):
        load(content)
    events, summary = load(content, ids_optional=True)
    assert [(event.text, event.rating) for event in events] == [("Good", 5), ("Bad", 1)]
    assert "count as 1 and 5 stars" in str(summary)


@pytest.mark.parametrize(
    ("name", "rows", "new"),
    [
        ("Musical_instruments_reviews.csv.zip", 10_261, 10_261),
        ("Magazine_Subscriptions_5.json.gz", 2_375, 2_302),
        ("meta_Magazine_Subscriptions.json.gz", 3_385, 2_320),
        ("formats/Appliances_5.json.gz", 2_277, 183),
        ("formats/amazon2023_meta_Gift_Cards.jsonl.gz", 1_137, 1_137),
        ("formats/amazon_us_reviews_sample.tsv.gz", 85, 85),
        ("formats/snap_finefoods_1000.txt.gz", 1_000, 975),
        ("labelled/arabic_restaurants.csv.gz", 8_364, 8_003),
        ("hotels.jsonl.gz", 121_571, 121_517),
    ],
)
def test_real_files(real_data, name, rows, new):
    summary = read(real_data(name), ReadOptions()).summary
    assert (summary.read, summary.new, summary.rejected) == (rows, new, 0)
