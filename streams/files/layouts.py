"""The usual names of columns, and the published dumps that need more than a name."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from reviewcore.errors import BadInput

# Names are compared in lower case, without spaces or punctuation. The earliest that a file has wins.
_ITEM = """itemid item parentasin asin productid businessid movieid restaurantid hotelid bookid listingid
    appid sku productsku itemsku isbn productcode itemcode productnumber itemnumber articleid
    producthandle productproductid product article movie productname itemname"""
REVIEW_NAMES = {
    "user": """userid user reviewerid customerid authorid memberid clientid buyerid shopperid accountid
        reviewuserid uid customernumber customer reviewer author username customeremail revieweremail
        useremail email""",
    "item": _ITEM,
    "rating": """rating overall stars starrating score reviewrating reviewscore reviewstars overallrating
        userrating ratings star ratingvalue""",
    "title": "reviewtitle reviewsummary reviewheadline title summary headline subject",
    "text": """text reviewtext reviewbody body review reviewcontent content comment comments
        reviewcomment feedback message sentence""",
    "time": """time unixreviewtime timestamp unixtime unixtimestamp datetime reviewdate date reviewtime
        reviewedat createdat created createdon datecreated createddate creationdate submittedat submitted
        datesubmitted submissiondate submissiontime postedat posted dateposted publishedat published
        datepublished reviewedon ratedat ratingdate eventtime ts""",
    # Only in our own events, where a row says what it is.
    "type": "type",
    "categories": "categories",
    "available": "available",
}
CATALOGUE_NAMES = {
    "item": _ITEM,
    "title": "title producttitle itemtitle name productname itemname",
    "categories": "categories category genres productcategory maincategory maincat",
    "available": "available isopen instock",
}


@dataclass(frozen=True)
class Layout:
    name: str
    marks: str = ""  # it is this layout if the file has all these columns
    columns: Mapping[str, str] = field(default_factory=dict)  # those that the usual names miss
    catalogue: bool = False
    comma_lists: bool = False  # elsewhere a comma is part of a category's name
    recoded: Mapping[float, float] = field(default_factory=dict)  # ratings that stand for other stars
    only_recoded: bool = False
    note: str = ""  # said where a rating was recoded
    # For text that is known by its first line:
    first_line: str = ""
    header: tuple[str, ...] = ()  # where the file has none
    delimiter: str = ","
    quoted: bool = True
    encoding: str = "utf-8"


# The two editions of Amazon's ratings have no header, and differ in which id comes first.
_ASIN, _STARS_TIME = r"(B[0-9A-Z]{9}|\d{9}[\dX])", r"\d(\.\d)?,\d{8,}"
_REVIEWER = rf"(?!{_ASIN},)[A-Za-z#][\w-]*"
_USER_FIRST = ("user", "item", "rating", "time")
_HALF_STAR = "MovieLens's half star counts as 1 star"

SNAP = Layout("SNAP reviews", first_line=r"product/productId:.*", encoding="latin-1")
REVIEWS = Layout("reviews")
CATALOGUE = Layout("a catalogue", catalogue=True)
POLARITY = Layout(
    "reviews with a polarity",
    columns={"rating": "polarity"},
    recoded={-1: 1, 1: 5},
    only_recoded=True,
    note="polarity -1 and +1 count as 1 and 5 stars",
)
LAYOUTS = (
    SNAP,
    Layout("Amazon US reviews", first_line=r"marketplace\tcustomer_id\t.*", delimiter="\t", quoted=False),
    Layout("Amazon 2014 ratings", first_line=f"{_REVIEWER},{_ASIN},{_STARS_TIME}", header=_USER_FIRST),
    Layout(
        "Amazon 2018 ratings",
        first_line=f"{_ASIN},{_REVIEWER},{_STARS_TIME}",
        header=("item", "user", "rating", "time"),
    ),
    Layout("MovieLens ratings", first_line=r"\d+\t\d+\t\d\t\d{8,}", header=_USER_FIRST, delimiter="\t"),
    Layout(
        "MovieLens ratings",
        first_line=r"\d+::\d+::[\d.]+::\d+",
        header=_USER_FIRST,
        delimiter="::",
        quoted=False,
        recoded={0.5: 1},
        note=_HALF_STAR,
    ),
    Layout(
        "MovieLens movies",
        first_line=r"\d+::.* \(\d{4}\)::[^:]*",
        header=("item", "title", "genres"),
        delimiter="::",
        quoted=False,
        encoding="latin-1",
        catalogue=True,
    ),
    Layout("MovieLens ratings", "userid movieid rating", recoded={0.5: 1}, note=_HALF_STAR),
    Layout("Amazon 2014 or 2018 reviews", "reviewerid asin overall"),
    Layout("Amazon 2023 reviews", "userid parentasin rating"),
    Layout("Amazon 2023 item metadata", "parentasin averagerating maincategory", catalogue=True),
    Layout("Kaggle's Amazon reviews", "userid productid score time summary text"),
    Layout("Yelp reviews", "userid businessid stars"),
    Layout("Yelp businesses", "businessid name", catalogue=True, comma_lists=True),
)


def by_first_line(line: str) -> Layout | None:
    return next((one for one in LAYOUTS if one.first_line and re.fullmatch(one.first_line, line)), None)


def by_columns(columns: Collection[str], chosen: Mapping[str, str]) -> Layout:
    names = {plain_name(column) for column in columns}
    found = match(columns, REVIEW_NAMES).keys() | chosen.keys()
    for layout in LAYOUTS:
        if layout.marks and names >= set(layout.marks.split()) and not (layout.catalogue and "user" in found):
            return layout
    if "polarity" in names and "rating" not in found:
        return POLARITY
    describes_items = len(match(columns, CATALOGUE_NAMES).keys() | chosen.keys()) > 1
    return CATALOGUE if describes_items and not found & {"user", "rating", "text"} else REVIEWS


def match(columns: Iterable[str], usual: Mapping[str, str]) -> dict[str, str]:
    """The column of each field that has one under a usual name."""
    by_name = {plain_name(column): column for column in reversed(list(columns))}
    found = {}
    for name, spellings in usual.items():
        if spelling := next((one for one in spellings.split() if one in by_name), None):
            found[name] = by_name[spelling]
    return found


def find(columns: Collection[str], wanted: str) -> str:
    """The column that an option names."""
    if wanted in columns:
        return wanted
    for column in columns:
        if plain_name(column) == plain_name(wanted):
            return column
    raise BadInput(f"--columns names {wanted!r}, but the columns found are {listed(columns)}")


def listed(columns: Iterable[str]) -> str:
    return ", ".join(repr(column[:40]) for column in list(columns)[:60]) or "none"


@functools.lru_cache(maxsize=4096)
def plain_name(column: str) -> str:
    """'Rating (1-5)' and 'rating' are one name, as are 'User ID' and 'user_id'."""
    return re.sub(r"\([^()]*\)|[\W_]", "", column[:200].lower())
