"""The published dumps that need more than the names of their columns."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from streams.files.names import plain_name


@dataclass(frozen=True)
class Layout:
    name: str
    marks: str = ""  # it is this layout if the file has all these columns
    catalogue: bool = False
    comma_lists: bool = False  # elsewhere a comma is part of a category's name
    recoded: Mapping[float, float] = field(default_factory=dict)  # ratings that stand for other stars
    zero_is_unrated: bool = False  # on whatever scale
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
UNKNOWN = Layout("")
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
    Layout("Yelp businesses", "businessid name categories", catalogue=True, comma_lists=True),
    Layout("Book-Crossing ratings", "userid isbn bookrating", zero_is_unrated=True),
    Layout("a Goodreads library", "bookid myrating", zero_is_unrated=True),
    Layout("Shopify products", "handle title variantprice", catalogue=True),
    Layout("WooCommerce products", "name regularprice instock", catalogue=True, comma_lists=True),
)


def by_first_line(line: str) -> Layout | None:
    return next((one for one in LAYOUTS if one.first_line and re.fullmatch(one.first_line, line)), None)


def by_columns(columns: Collection[str], is_of_reviews: bool) -> Layout:
    names = {plain_name(column) for column in columns}
    marked = (layout for layout in LAYOUTS if layout.marks and names >= set(layout.marks.split()))
    return next((layout for layout in marked if not (layout.catalogue and is_of_reviews)), UNKNOWN)
