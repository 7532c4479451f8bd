"""The fields of item events, from the cells that catalogues hold."""

import ast
import re
from collections.abc import Iterable, Iterator

from reviewcore.contract.events import MAX_CATEGORIES, MAX_ID_CHARS, MAX_TEXT_CHARS, MAX_TITLE_CHARS
from streams.files.attributes import PREFIX, attributes_of
from streams.files.cells import Cells, is_blank, truth, word

BARS, COMMAS, SPACES = r"\|| >+ ", r",| > ", r"\s"
_STOCK_WORDS = {
    **dict.fromkeys(("instock", "available", "preorder", "backorder", "onbackorder"), True),
    **dict.fromkeys(("outofstock", "unavailable", "soldout", "discontinued"), False),
}
_COUNT = re.compile(r"-?\d+(?:\.0+)?")


def tidy_own_item(fields: Cells) -> None:
    """A table cannot hold a boolean or a list."""
    fields["available"] = _availability(fields.get("available"))
    if isinstance(listing := fields.get("categories"), str):
        fields["categories"] = _split(listing, BARS) or None


def tidy_item(fields: Cells, listings: Iterable[tuple[object, str]]) -> None:
    """`listings` has the row's cells of categories, best first, each with what separates its names."""
    from features.text.markup import plain

    fields["available"] = _availability(fields.get("available"))
    if type(title := fields.get("title")) in (str, int):
        title = plain(str(title)[:MAX_TEXT_CHARS])
        # A "title" of this length is a scraped script. The item's categories are still good.
        fields["title"] = title if 0 < len(title) <= MAX_TITLE_CHARS else None
    named = {field.removeprefix(PREFIX): cell for field, cell in fields.items() if field.startswith(PREFIX)}
    fields["attributes"] = attributes_of(named)
    if is_blank(parent := fields.get("parent")) or parent in (0, "0"):  # WordPress's 0 is no parent
        fields["parent"] = None
    fields["categories"] = None
    for listing, separator in listings:
        given = _flattened(_split(listing, separator) if isinstance(listing, str) else listing)
        names = dict.fromkeys(plain(name[:MAX_TEXT_CHARS]) for name in given if not is_blank(name))
        if kept := [name for name in names if 0 < len(name) <= MAX_ID_CHARS]:
            fields["categories"] = kept[:MAX_CATEGORIES]
            break


def _availability(cell: object) -> object:
    """A flag, a word or the number in stock. Anything else is left for the contract to refuse."""
    if is_blank(cell):
        return None
    if _COUNT.fullmatch(said := word(cell)):
        return float(said) > 0
    known = _STOCK_WORDS.get(re.sub(r"\W", "", said), truth(cell))
    return cell if known is None else known


def _split(listing: str, separator: str) -> object:
    """One cell holds a printed list, a path such as `Music > Amps`, or names between separators."""
    if listing.startswith("[") and len(listing) <= MAX_TEXT_CHARS:
        try:
            return ast.literal_eval(listing)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            pass
    return [name.strip() for name in re.split(separator, listing[:MAX_TEXT_CHARS]) if name.strip()]


def _flattened(categories: object) -> Iterator[str]:
    """Amazon's 2014 files give a list of paths."""
    if isinstance(categories, str):
        yield categories
    elif isinstance(categories, list):
        for inner in categories:
            yield from _flattened(inner)
