"""The usual names of columns, and how well a column's name fits each.

Names are compared in lower case, without spaces or punctuation. Of a field's spellings, the earliest wins.
"""

import functools
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from reviewcore.errors import BadInput

MOST_COLUMNS = 1000  # any further ones are ignored
_MOST_WORDS = 8  # a longer "name" is a cell of data
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")

# Words that leave a name's meaning as it is.
_PREFIXES = "review reviews comment my is data node fields attributes properties"
_SUFFIXES = "value label raw ind flag gmt utc local iso ms token seq float int str string"
# Spellings that mean something else after any other word, as in "department name".
_ONLY_ALONE = (
    "id name at author handle type class state status published approved hidden deleted event action app rate"
)

_PEOPLE = "user reviewer author customer buyer member profile account"
_THINGS = "product item book movie app game hotel business place"
_OTHERS = "reply replies replied response responded answer owner seller merchant developer admin moderator"
TALLIES = "average avg mean total count num number min max weighted helpful helpfulness vote votes"
_NOT_TIMES = "birth birthday dob release released publication joined since expiry scraped crawled version"


class Names(NamedTuple):
    spellings: str
    prefixes: str = ""  # more words that leave the meaning as it is
    unless: str = ""  # words that show a column to be about something else


class Fit(NamedTuple):
    """The lowest is the best."""

    is_guess: bool  # an unknown prefix was dropped
    is_outside_review: bool  # "reviews.title" beats "title", which is then the product's
    is_of_comment: bool  # WordPress calls reviews comments, but review apps call replies so
    place: int
    is_local_time: bool
    affixes: int


_ITEM_IDS = """itemid item parentasin asin productid businessid movieid restaurantid hotelid bookid listingid
    appid sku productsku itemsku isbn productcode itemcode productnumber itemnumber articleid producthandle
    productproductid product article movie productexternalid stockcode handle commentpostid packagename asins
    isbn13 gameid recipeid placeid locationid offeringid courseid animeid songid trackid beerid wineid
    clothingid"""
_ITEM_NAMES = """productname itemname producttitle booktitle movietitle hotelname restaurantname businessname
    placename appname gamename drugname restaurant hotel book game app producturl"""
_NOT_THIS_ITEM = f"{_OTHERS} {_PEOPLE} parent related similar"

USER_IDS = Names(
    """userid user reviewerid customerid authorid memberid clientid buyerid shopperid accountid reviewuserid
    uid customernumber customerreference reviewerexternalid steamid profileid visitorid userpseudoid
    cookieid sessionid""",
    _PEOPLE,
    f"{_OTHERS} parent store shop",
)
USER_EMAILS = Names(
    "customeremail revieweremail useremail authoremail email emailaddress",
    _PEOPLE,
    f"{_OTHERS} {_THINGS} store shop support",
)
USER_NAMES = Names(
    """customer reviewer author username customername reviewername authorname buyername displayname
    profilename nickname usernickname fullname buyer name""",
    _PEOPLE,
    f"{_OTHERS} {_THINGS} store shop verified",
)
REVIEW_NAMES = {
    "item": Names(f"{_ITEM_IDS} {_ITEM_NAMES}", unless=_NOT_THIS_ITEM),
    "rating": Names(
        """rating overall stars starrating score reviewrating reviewscore reviewstars overallrating userrating
        ratings star ratingvalue ratingoverall numberofstars rate polarity""",
        "rating ratings user reviewer customer",
        f"{_OTHERS} {TALLIES} sentiment spam content age",
    ),
    "title": Names(
        "reviewtitle reviewsummary reviewheadline title summary headline subject heading",
        unless=f"{_OTHERS} {_PEOPLE} {_THINGS} job page",
    ),
    "text": Names(
        """text reviewtext reviewbody body review reviewcontent content comment comments reviewcomment
        feedback message sentence reviews reviewdescription productreview detail""",
        "user customer full",
        f"{_OTHERS} {_THINGS} {TALLIES} rating date alt positive negative since source",
    ),
    "time": Names(
        """time unixreviewtime timestamp unixtime unixtimestamp datetime reviewdate date reviewtime reviewedat
        createdat created createdon datecreated createddate creationdate submittedat submitted datesubmitted
        submissiondate submissiontime postedat posted dateposted publishedat published datepublished
        reviewedon ratedat ratingdate eventtime ts timestampcreated submitdateandtime dateadded at""",
        "event",
        f"{_OTHERS} {_PEOPLE} {_THINGS} {_NOT_TIMES}",
    ),
    "verified": Names(
        """verifiedpurchase verifiedbuyer verifiedpurchaser verified verifiedowner didpurchase steampurchase
        buyerverified reviewertype""",
        unless="email profile account",
    ),
    "event": Names("event eventtype eventname action behavior behaviortype behaviour interactiontype type"),
}
THUMBS = Names(
    "recommended recommend dorecommend wouldrecommend recommendation votedup liked thumbs thumbsup sentiment",
    unless=TALLIES,
)
CATALOGUE_NAMES = {
    "item": Names(f"{_ITEM_IDS} id variantsku {_ITEM_NAMES}", unless=_NOT_THIS_ITEM),
    "title": Names(
        "title producttitle itemtitle name productname itemname", _THINGS, f"{_PEOPLE} seo meta page"
    ),
    "categories": Names(
        """categories category genres genre class productcategory categoryname categorytree producttype
        maincategory maincat""",
        _THINGS,
    ),
    "parent": Names("parent parentid parentsku parentitemid parentproductid itemgroupid groupid", "g"),
    "available": Names(
        "available isopen instock availability stockstatus stock stockquantity inventory quantity",
        f"{_THINGS} g",
    ),
}
# Whether the shop shows a review: by a word, by a flag that must be set, and by one that must not.
STATUS = Names("status state curated moderationstatus approvalstatus")
SHOWN = Names("published approved visible", unless=f"{_OTHERS} {_PEOPLE} {_THINGS}")
HIDDEN = Names("spam hidden deleted commentparent", unless=f"{_OTHERS} {_PEOPLE} {_THINGS}")


@functools.lru_cache(maxsize=4096)
def words_of(column: str) -> tuple[str, ...]:
    """
    >>> words_of("reviews.doRecommend"), words_of("Rating (1-5)")
    (('reviews', 'do', 'recommend'), ('rating',))
    """
    name = _CAMEL_HUMP.sub(" ", re.sub(r"\([^()]*\)", "", column[:200]))
    return tuple(re.findall(r"[^\W_]+", name.lower()))


def plain_name(column: str) -> str:
    return "".join(words_of(column))


def has_word(column: str, words: str) -> bool:
    return not _listed(words).keys().isdisjoint(words_of(column))


def is_code(column: str) -> bool:
    """Whether its numbers, however like times, are something else."""
    return has_word(column, "id ids code number no phone isbn sku ean upc count key")


def is_inside_review(column: str) -> bool:
    return column.lower().startswith(("review.", "reviews.", "review/"))


@functools.lru_cache(maxsize=16_384)
def fit(column: str, names: Names) -> Fit | None:
    """
    >>> [bool(fit(name, REVIEW_NAMES["rating"])) for name in ("Book-Rating", "rating:float", "avg_rating")]
    [True, True, False]
    """
    words, places = words_of(column), _listed(names.spellings)
    if len(words) > _MOST_WORDS:
        return None
    fits = []
    for start in range(len(words)):
        unknown = set(words[:start]) - _listed(f"{_PREFIXES} {names.prefixes}").keys()
        if not unknown.isdisjoint(_listed(names.unless)):
            break
        for end in range(start + 1, len(words) + 1):
            core, suffixes = "".join(words[start:end]), words[end:]
            if core not in places or set(suffixes) - _listed(_SUFFIXES).keys():
                continue
            if not (unknown and core in _listed(_ONLY_ALONE)):
                about = not is_inside_review(column), words[:start] == ("comment",)
                is_local, affixes = not has_word(column, "gmt utc"), start + len(suffixes)
                fits.append(Fit(bool(unknown), *about, places[core], is_local, affixes))
    return min(fits, key=lambda how: (how.is_guess, how.affixes), default=None)


def without_shared_affixes(columns: Collection[str]) -> dict[str, str]:
    """Each column's name, less the first and last words that all of them have.

    >>> list(without_shared_affixes(["x_user_c", "x_item_c", "x_stars_c"]).values())
    ['user', 'item', 'stars']
    """
    names = {column: list(words_of(column)) for column in columns}
    before = sum(map(len, names.values()))
    for end in (0, -1):
        while len(names) > 2 and all(len(words) > 1 for words in names.values()):
            if len({words[end] for words in names.values()}) > 1:
                break
            for words in names.values():
                del words[end]
    is_shorter = sum(map(len, names.values())) < before
    return {column: " ".join(words) if is_shorter else column for column, words in names.items()}


def recognised(columns: Collection[str]) -> dict[str, list[str]]:
    """By their names alone: the columns that may hold each field."""
    fields = [("user", names) for names in (USER_IDS, USER_EMAILS, USER_NAMES)]
    found: dict[str, list[str]] = {}
    for column in list(columns)[:MOST_COLUMNS]:
        for field, names in (*REVIEW_NAMES.items(), *fields, *CATALOGUE_NAMES.items()):
            if (how := fit(column, names)) and not how.is_guess:
                found.setdefault(field, []).append(column)
                break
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


@functools.cache
def _listed(words: str) -> dict[str, int]:
    return {word: place for place, word in enumerate(words.split())}
