"""A catalogue's attributes. Only well-known columns are taken: others, such as a cost, may be private."""

import re
import unicodedata
from collections.abc import Mapping

from reviewcore.contract.events import MAX_ATTRIBUTE_VALUES, MAX_ID_CHARS
from streams.files.cells import is_blank
from streams.files.names import Names

PREFIX = "attributes."
USUAL = {
    "price": Names(
        "price variantprice regularprice unitprice retailprice listprice priceusd", "product item g"
    ),
    "brand": Names("brand brandname vendor manufacturer store", "product item g details"),
    "author": Names("author authors", "book"),
    "publisher": Names("publisher"),
    "year": Names("year releaseyear yearofpublication publicationyear"),
    "color": Names("color", "g"),
    "colour": Names("colour"),
    "size": Names("size", "g"),
    "material": Names("material", "g"),
    "gender": Names("gender", "g"),
    "tags": Names("tags"),
}
# The first amount, with any currency around it. Three digits after the last mark are thousands.
_AMOUNT = re.compile(
    r"(?:[A-Za-z]{1,4}\.? ?)?[^\w\s#<{.,-]? ?(\d{1,3}(?:[,. ']\d{3})+|\d{1,12})(?:[.,](\d+))?(?!\d)"
)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,11})(\.\d+(?:[eE][-+]?\d\d?)?)?")


def attributes_of(cells: Mapping[str, object]) -> dict[str, object]:
    """
    >>> attributes_of({"price": "1.299,50 €", "brand": "Visit the Acme Store", "year": "1995", "size": ""})
    {'price': 1299.5, 'brand': 'Acme', 'year': 1995}
    """
    values = {name: _value(name, cell) for name, cell in cells.items() if not is_blank(cell)}
    return {name: value for name, value in values.items() if value not in (None, "", [])}


def _value(name: str, cell: object) -> object:
    if type(cell) is list:
        return [text for each in cell[:MAX_ATTRIBUTE_VALUES] if type(each) is str and (text := _text(each))]
    if type(cell) is not str:
        return cell if type(cell) in (int, float, bool) else None
    if name == "price":
        return amount_in(cell)
    if name == "tags":
        return _value(name, cell.split(","))
    if name != "brand" and (number := _NUMBER.fullmatch(cell.strip())):
        return float(cell) if number[1] else int(cell)
    text = _text(cell)
    return re.sub(r"^Visit the (.+) Store$|^Brand: (.+)", r"\1\2", text) if name == "brand" else text


def amount_in(cell: str) -> float | None:
    text = unicodedata.normalize("NFKC", cell[:MAX_ID_CHARS]).strip()
    if _NUMBER.fullmatch(text):
        return float(text)
    amount = _AMOUNT.match(text)
    return float(f"{re.sub(r'[^0-9]', '', amount[1])}.{amount[2] or 0}") if amount else None


def _text(cell: str) -> str:
    """A longer one is a description or a scraped script."""
    from features.text.markup import plain

    return plain(cell) if len(cell) <= MAX_ID_CHARS else ""
