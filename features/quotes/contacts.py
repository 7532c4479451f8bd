"""Finds the ways to reach someone in a text: links, e-mail addresses, phone numbers and street addresses."""

import re
from collections.abc import Iterator

from linkify_it import LinkifyIt
from phonenumbers import PhoneNumberMatcher

from features.quotes.wordlists import STREET_TYPES

Span = tuple[int, int]

# A number without a country code is read by each of these numbering plans.
PHONE_REGIONS = ("US", "GB", "DE", "FR", "ES", "IN", "AU", "EG", "SA")

_LINKS = LinkifyIt({"fuzzy_link": True})
_MARKED_WORD = re.compile(r"(?<!\S)[^\s.@:/=]*[.@:/=]\S+")
# What the link parser passes over: handles, other top-level domains, and what is left of a link that was cut.
_PIECE_OF_LINK = re.compile(
    r"(?i:\w@\w|^\W?@[a-z]\w\w|://|\bwww\.|\bhttps?:|\w\.[a-z]{2,5}[/?]\w|[?&/]\w+=)"
    r"|\w\.(?:store|online|site|xyz|app|blog|club|link|html?)\b"
)
_SPELLED_OUT = re.compile(
    r"(?:\bat\b|@) ?[)\]]? ?(?:gmail|hotmail|yahoo|outlook|icloud|aol)\b"
    r"|\w ?[(\[]dot[)\]] ?\w|\w(?: dot | ?\. | \.)(?:com|org)\b|\w dot (?:net|co|de)\b",
    re.IGNORECASE,
)
_SENTENCES_RUN_TOGETHER = re.compile(r"\.(?:[A-Z][a-z]|is|so|to|as|my|no|do|by|am)$")

_SEVEN_DIGITS = re.compile(r"(?:\d\D{0,3}){7}")
# Numbers that no plan knows: without their area, spelled with letters, or made up. "100-1000" is a range.
_PHONE_SHAPE = re.compile(
    r"\b(?:\d{3}[-.]\d\d(?!00)\d\d|8\d\d-[A-Z\d-]{7,}|\d{3}\W{1,2}\d{3}\W{1,2}\d{4}|0\d{2,4}[ /-]?\d{6,8})\b"
)

_STREET_NAME = r"(?:[A-Z][\w']*\.?|\d+(?:st|nd|rd|th))"
_STREET = re.compile(
    rf"(?<![\w$/.-])\d{{1,5}}[A-Za-z]?,? (?:{_STREET_NAME} ){{1,4}}(?:{'|'.join(STREET_TYPES.split())})\b"
    rf"|\b\d{{2,5}} (?:[NSEW]\.?|North|South|East|West) {_STREET_NAME}"
    r"|\b(?:at|to) (?!19\d\d|20\d\d)\d{3,5} [A-Z][a-z]{3}"
    r"|, [A-Z]{2} \d{5}\b|\b[A-Z]{1,2}\d\w? \d[A-Z]{2}\b"  # postcodes
    r"|(?i:\b\d{1,5} (?:(?!on |in |at |the )[\w.]+ ){1,3}(?:street|st|avenue|ave|road|rd|blvd|boulevard)\b"
    r"|\bp\.? ?o\.? box \d|(?:stra(?:ß|ss)e|\wstr\.|gasse|allee|\wplatz) \d"
    r"|\b(?:calle|avenida) (?:\w+,? ){1,4}\d|\b\d+,? (?:rue|avenue|boulevard) \w)"
)


def links(text: str) -> Iterator[Span]:
    """Web and e-mail addresses, whole or in part."""
    yield from (found.span() for found in _SPELLED_OUT.finditer(text))
    for word in _MARKED_WORD.finditer(text):
        if _PIECE_OF_LINK.search(word[0]) or any(
            not _SENTENCES_RUN_TOGETHER.search(link.raw) for link in _LINKS.match(word[0]) or ()
        ):
            yield word.span()


def phone_numbers(text: str) -> Iterator[Span]:
    yield from (found.span() for found in _PHONE_SHAPE.finditer(text))
    if _SEVEN_DIGITS.search(text):
        for region in PHONE_REGIONS:
            yield from ((found.start, found.end) for found in PhoneNumberMatcher(text, region))


def street_addresses(text: str) -> Iterator[Span]:
    return (found.span() for found in _STREET.finditer(text))
