"""Exports as shops, review apps and scrapers write them. The headers are real, and the rows invented."""

import json
import shlex
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from reviewcore.contract.events import Cart, Item, Purchase, Review, View
from reviewcore.errors import BadInput
from reviewstream.cli import reviewstream

EXPORTS = Path(__file__).parent / "exports"
DAY = 1709251200  # 1 March 2024


@pytest.fixture
def export(load):
    return lambda name, **options: load((EXPORTS / name).read_bytes(), **options)


def column(events, field):
    return [getattr(event, field) for event in events]


def test_guests_and_namesakes_are_told_apart_by_e_mail(export):
    emails = [f"{name}@example.com" for name in "abcd"]
    events, _ = export("woocommerce.csv")
    assert column(events, "user") == column(export("shopify_reviews.csv")[0], "user") == emails
    assert events[0] == Review(emails[0], "MUG-1", 5, "", "Keeps tea hot.", DAY + 10 * 3600)
    assert column(events, "verified") == [False, False, False, True]
    assert column(export("judgeme_no_email.csv")[0], "user") == ["Buyer A", "Buyer B", "Buyer C"]


def test_a_row_without_an_id_falls_back_on_its_e_mail_and_then_its_name(load):
    rows = [f"{n},m{n}@x.org,M,i,5" for n in range(1, 30)] + ["0,g@x.org,G,i,4", ",,Sam,i,3", "0,,Guest,i,2"]
    events, _ = load("\n".join(["user_id,email,author,sku,rating", *rows]))
    assert column(events, "user")[-4:-1] == ["29", "g@x.org", "Sam"]
    assert events[-1].user.startswith("anonymous-")
    assert load("user_id,item,rating\n0,i,5\n")[0][0].user == "0"


def test_one_address_on_every_row_is_the_shops(load):
    rows = "".join(f"{name},shop@x.org,i,5\n" for name in ("Al", "Bo", "Cy"))
    assert column(load("reviewer_name,reviewer_email,sku,rating\n" + rows)[0], "user") == ["Al", "Bo", "Cy"]


def test_a_placeholder_is_a_user_of_its_own_and_the_same_one_in_the_next_export(load):
    header = "author,asin,rating,date\n"
    rows = ["Anonymous,i,5,2024-03-01\n"] * 2 + ["Amazon Customer,i,1,2024-03-02\n", ",i,2,2024-03-03\n"]
    events, summary = load(header + "".join(rows))
    assert len(set(column(events, "user"))) == summary.new == 4
    assert "4 rows name nobody" in str(summary)
    assert load(header + "Anonymous,i,3,2024-04-01\n" + "".join(rows))[0][:4] == events


def test_what_the_shop_does_not_show_is_left_out_and_counted(export, load):
    events, summary = export("judgeme_spam.csv")
    assert (column(events, "text"), summary.read, summary.left_out) == (["Soft wool."], 2, 1)
    assert "1 left out (1 marked as spam)" in str(summary)
    assert len(export("judgeme_spam.csv", columns={"status": "off"})[0]) == 2
    for name, shown, hidden in [
        ("comment_approved", "1", "0"),
        ("comment_approved", "1", "trash"),
        ("comment_parent", "0", "11"),
        ("Published", "true", "false"),
        ("is_spam", "no", "yes"),
        ("Review Status", "Published", "Rejected"),
    ]:
        assert column(load(f"user,item,rating,{name}\na,i,5,{shown}\nb,i,5,{hidden}")[0], "user") == ["a"]
    assert load("user,item,rating,state,order_status\na,i,5,Ohio,pending")[1].new == 1


def test_reviews_are_not_a_catalogue_nor_a_catalogue_reviews(export, load):
    assert column(export("datafiniti.csv")[0], "rating") == [5, 2, None]
    assert column(export("book_catalogue_author.csv")[0], "categories") == [
        ["Fiction"],
        ["Travel"],
        ["Fiction"],
    ]
    for content in (
        "product_id,name,rating,price\n1,Mug,4.3,5\n2,Cap,4,9\n",
        "id,title,author,rating,num_ratings\n1,Mug,Al,4,120\n2,Cap,Bo,5,3\n",
        "sku,title,body,price\n1,Mug,Holds tea well.,5\n2,Cap,Keeps the sun off.,9\n",
        "Handle,Title,Body (HTML),Type,Variant Price\n1,Mug,<p>Tea</p>,Cups,5\n2,Cap,,Hats,9\n",
    ):
        assert [(type(item), item.title) for item in load(content)[0]] == [(Item, "Mug"), (Item, "Cap")]


def test_where_it_is_unclear_the_candidates_are_named(load):
    content = "product_id,name,rating\n1,Mug,4\n2,Cap,5\n"
    with pytest.raises(BadInput, match=r"may be a catalogue \(.*title='name'\) or reviews.*--holds"):
        load(content)
    assert load(content, holds="catalogue")[0][0].title == "Mug"
    with pytest.raises(BadInput, match="rating may be in any of 'food_rating', 'service_score'"):
        load("user,item,food_rating,service_score\nu,i,4,2\n")
    with pytest.raises(BadInput, match="rating may be in any of 'Note', 'recommended'"):
        load("user,item,Note,recommended\nu,i,4,yes\n")
    with pytest.raises(BadInput, match="time may be in any of 'from', 'until'"):
        load("user,item,rating,from,until\nu,i,4,2024-03-01,2024-03-09\n")
    with pytest.raises(BadInput, match="recognised as rating"):
        load("user_id,product_id,title\nu,i,Blue mug\n")


def test_a_books_author_is_not_its_reviewer_nor_its_title_the_reviews(export):
    with pytest.raises(BadInput, match="recognised as user"):
        export("goodreads_export.csv")
    events, summary = export("goodreads_export.csv", columns={"user": "all:me"})
    assert events[0] == Review("me", "101", 5, "", "Gripping to the end.", DAY)
    assert (summary.new, summary.left_out) == (2, 1)


def test_a_nought_is_no_rating(export, load):
    with pytest.raises(BadInput, match="another scale"):
        export("bookcrossing.csv")
    for scale in ((1, 10), (0, 10)):
        assert len(export("bookcrossing.csv", scale=scale)[0]) == 2
    assert column(load("user,item,rating,text\na,i,5,x\nb,i,0,y\nc,i,0,z\n")[0], "rating") == [5, None, None]


def test_ones_that_only_mark_interactions_are_not_stars(export, load):
    with pytest.raises(BadInput, match=r"every rating is 1.*--holds"):
        export("all_ones.csv")
    assert column(export("all_ones.csv", scale=(1, 5))[0], "rating") == [1] * 4
    assert list(map(type, export("all_ones.csv", holds="purchases")[0])) == [Purchase] * 4
    assert load("".join(f'{{"user": {n}, "item": 1, "rating": 1}}\n' for n in range(5)))[1].new == 5


@pytest.mark.parametrize(
    ("name", "up", "down"),
    [
        ("Recommended IND", 1, 0),
        ("voted_up", True, False),
        ("recommendation", "Recommended", "Not Recommended"),
        ("rating", "👍", "👎"),
        ("review_score", 1, -1),
    ],
)
def test_thumbs_are_ratings(load, name, up, down):
    rows = [{"user_id": n, "app_id": 7, name: cell} for n, cell in enumerate((up, down), 1)]
    assert column(load(json.dumps(rows))[0], "rating") == [5, 1]


def test_nan_is_an_empty_cell(export, load):
    assert column(export("pandas_nan.csv")[0], "rating") == [None, 4]
    assert column(export("pandas_nan.jsonl")[0], "text") == ["", "Fine."]
    assert load("user,item,rating,text,date\nu,i,4,NaN,NaT\n")[0][0].text == ""
    assert load('[{"user_id": 7.0, "item": "i", "rating": 4, "time": NaN}]')[0][0].user == "7"


def test_ids_that_pandas_made_floats_are_whole_again(load):
    rows = "".join(f"{n}.0,7001.0,5\n" for n in range(1200))
    events, _ = load("user_id,product_id,rating\n" + rows)
    assert [(event.user, event.item) for event in events] == [(str(n), "7001") for n in range(1200)]


def test_dates_are_found_by_their_values(export, load):
    assert column(export("amazon_scrape_values.csv")[0], "time") == [1614729600, 1618358400]
    for header, row in [
        ("Wann,version", "2024-03-01,2.1.10"),
        ("date,x", f"2 months ago,{DAY}"),
        ("phone,updated,written,replied", "1555123456,2024-04-01,2024-03-01,2024-05-01"),
        ("date,created_at", ",2024-03-01"),
    ]:
        assert load(f"user,item,rating,{header}\nu,i,5,{row}\n")[0][0].time == DAY


def test_dates_that_cannot_be_read_can_be_switched_off(load):
    content = "user,item,rating,date\nu,i,5,2 months ago\n"
    with pytest.raises(BadInput, match=r"'date' cannot be read.*--columns time=off"):
        load(content)
    assert load(content, columns={"time": "off"})[1].new == 1


# In each header a mark shows the user, item, rating, text and time. The other cells are as given after `=`.
HEADERS = {
    "Yotpo": "ID=9,@Review Creation Date,Review Type=product_review,Review Status=Published,*Review Score,"
    "Review Title=,#Review Content,Sentiment Score=0.9,Thumbs Up=0,Reviewer Display Name=Sam,!Reviewer Email,"
    "$Product ID,Product Title=Mug,Comment Content=Thanks,Comment Date=2024-04-01",
    "Okendo": "name=Sam,#body,handle=,$productId,*rating,sku=,@dateCreated,!email,isApproved=true",
    "Loox": "$product_handle,*rating,author=Sam,!email,#body,@created_at,photo_url=,verified_purchase=false",
    "Stamped": "$productId,productTitle=Mug,*reviewRating,#reviewMessage,author=Sam,!email,@dateCreated",
    "Magento": "review_id=9,@created_at,$sku,nickname=Sam,#detail,!customer_id,*rating",
    "Google Play": "reviewId=9,!userName,userImage=x,#content,*score,thumbsUpCount=3,"
    "reviewCreatedVersion=2.1.10,@at,replyContent=Thanks,repliedAt=2024-04-01,$appId",
    "Steam": "$app_id,app_name=Game,#review,@timestamp_created,timestamp_updated=1712000000,*rating,"
    "weighted_vote_score=0.5,!author.steamid,author.num_reviews=3,author.last_played=1712000000",
    "Sephora": "!author_id,*rating,is_recommended=1,helpfulness=1,@submission_time,#review_text,$product_id,"
    "product_name=Mug,brand_name=Acme,price_usd=9",
    "Amazon books": "$Id,Title=A book,Price=9,!User_id,profileName=Sam,review/helpfulness=1/2,*review/score,"
    "@review/time,#review/text",
    "Google Maps": "$place_id,name=Cafe,rating=4.3,!author_id,author_title=Sam,#review_text,"
    "owner_answer=Thanks,*review_rating,@review_datetime_utc",
    "affixes": "!c_user_raw,$c_item_raw,*c_stars_raw,#c_text_raw,@c_at_raw",
    "types": "!user_id:token,$item_id:token,*rating:float,#review:token_seq,@timestamp:float",
}
MARKED = {"!": "u7", "$": "i7", "*": "4", "#": "Works well.", "@": "2024-03-01T00:00:00Z"}


@pytest.mark.parametrize("source", HEADERS)
def test_the_headers_of_common_sources(load, source):
    parts = [
        (part[1:], MARKED[part[0]]) if part[0] in MARKED else part.split("=")
        for part in HEADERS[source].split(",")
    ]
    content = "\n".join(map(",".join, zip(*parts, strict=True)))
    assert load(content)[0] == [Review("u7", "i7", 4, "", "Works well.", DAY)]


def test_nesting_makes_no_difference(load):
    row = {
        "id": 9,
        "reviewer": {"id": 7, "name": "Sam", "created_at": "2020-01-01"},
        "product": {"id": "i", "title": "Mug", "rating": 4.3},
        "review": {"rating": 4, "body": "Works well.", "created_at": "2024-03-01"},
    }
    for content in (json.dumps(row), json.dumps([{"node": row}])):
        assert load(content)[0] == [Review("7", "i", 4, "", "Works well.", DAY)]


def test_recbole_and_olist(export):
    assert column(export("recbole.inter")[0], "time") == [881250949, 891717742]
    assert export("recbole.item")[0][0].categories == ["Animation", "Comedy"]
    events, _ = export("olist.csv", columns={"user": "review_id", "item": "order_id"})
    assert events[1] == Review("r2", "o2", 1, "Ruim", "Veio quebrado.", 1520640000)


def test_each_sources_words_for_interactions(export, load):
    assert export("personalize_interactions.csv")[0] == [
        View("4", "22", 828124615),
        View("4", "27", 828124715),
    ]
    for name, words in [
        ("event", "view addtocart transaction"),
        ("event_name", "view_item add_to_cart purchase"),
        ("behavior_type", "pv cart buy"),
        ("type", "click cart purchase"),
    ]:
        rows = [f"7,i,{word},{n}" for n, word in enumerate([*words.split(), "remove_from_cart"] * 400)]
        events, summary = load("\n".join([f"visitorid,itemid,{name},timestamp", *rows]))
        assert list(map(type, events)) == [View, Cart, Purchase] * 400
        assert summary.left_out_because == "400 with the event 'remove from cart'"


def test_orders_are_purchases_but_not_their_returns(load):
    rows = ["InvoiceNo,StockCode,Quantity,InvoiceDate,Amount,CustomerID", "1,a,2,2024-03-01,5.10,7"]
    events, summary = load("\n".join([*rows, "C2,a,-1,2024-03-02,-2.55,7"]))
    assert (events, summary.left_out) == ([Purchase("7", "a", DAY, value=5.1)], 1)


def test_a_review_that_came_from_a_purchase_is_a_review(load):
    assert load("user,item,rating,type\nu,i,5,purchase\n")[0][0].rating == 5


def test_a_catalogues_stock_and_main_category(load):
    rows = [
        {"parent_asin": "a", "title": "A", "categories": [], "main_category": "Cards", "stock": 0},
        {
            "parent_asin": "b",
            "title": "B",
            "categories": ["Gifts"],
            "main_category": "Cards",
            "stock": "In stock",
        },
    ]
    events, _ = load(json.dumps(rows))
    assert [(item.categories, item.available) for item in events] == [(["Cards"], False), (["Gifts"], True)]


def test_text_and_stars_alone_ask_for_nothing_else(export, load):
    assert column(export("womens_clothing.csv", ids_optional=True)[0], "rating") == [4, 2]
    content = "user,item,rating,text,date\n,i,5,Good,01/02/2024\nb,,1,Bad,last week\n"
    assert load(content, ids_optional=True)[1].new == 2


def inspect(*arguments):
    return CliRunner().invoke(reviewstream, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("content", "shown", "events"),
    [
        ("one_product_scrape.csv", "--columns item=all:my-shop", 2),
        ("womens_clothing.csv", "--columns user=each-row", 2),
        ("goodreads_export.csv", "--columns user=all:me", 2),
        ("bookcrossing.csv", "--scale 1-10", 2),
        ("all_ones.csv", "--holds purchases", 4),
        (
            "Name;Score;Date;Text\nZoë;9;01.02.2024;x\nAl;7;03.02.2024;y\n".encode("cp1252"),
            "--columns item=all:my-shop --scale 1-10 --day-first --encoding cp1252",
            2,
        ),
    ],
)
def test_a_refusal_shows_a_command_that_works(tmp_path, content, shown, events):
    path = tmp_path / "my shop.csv"
    path.write_bytes(content if isinstance(content, bytes) else (EXPORTS / content).read_bytes())
    with pytest.raises(BadInput) as refusal:
        inspect("inspect", path, "--events")
    command = str(refusal.value).partition("this would read it: ")[2]
    assert command.endswith(shown)
    assert len(inspect(*shlex.split(command)[1:]).stdout.splitlines()) == events


def test_a_refusal_shows_what_was_chosen_and_never_a_key():
    with socket.create_server(("127.0.0.1", 0)) as unused, pytest.raises(BadInput) as refusal:
        url = "http://{}:{}".format(*unused.getsockname())
        inspect("produce", EXPORTS / "one_product_scrape.csv", "--url", url, "--api-key=s3cret")
    assert refusal.match(r"It chose rating='Rating', text='Review Text'.*--api-key KEY")
    assert "s3cret" not in str(refusal.value)


def test_a_catalogues_attributes_and_parents(export, load):
    assert export("book_catalogue_author.csv")[0][0].attributes == {"author": "Writer One"}
    content = "id,item_group_id,title,price,brand,Cost,Volts\n1,g,Mug,19.90 USD,Acme,4,220\n2,,Cap,,,3,\n"
    mug, cap = load(content, columns={"attributes.volts": "Volts"})[0]
    assert (mug.parent, mug.attributes) == ("g", {"price": 19.9, "brand": "Acme", "volts": 220})
    assert (cap.parent, cap.attributes) == (None, None)
    rows = [{"item": "a", "attributes": {"colours": ["red"], "price": 3}}]
    assert load(json.dumps(rows))[0][0].attributes == rows[0]["attributes"]


@pytest.mark.parametrize(
    ("cell", "price"),
    [
        ("$1,299.00", 1299),
        ("19,90 €", 19.9),
        ("$5.50 - $9", 5.5),
        ("₹1,099", 1099),
        (".a-box{margin:0}", None),
        ("#DIV/0!", None),
        ("1.2995E+03", 1299.5),
        ("Rs. 450", 450),
    ],
)
def test_prices(load, cell, price):
    (item,), _ = load(json.dumps({"asin": "a", "title": "Mug", "brand": "Acme", "price": cell}))
    assert item.attributes.get("price") == price
