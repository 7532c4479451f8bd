"""The fields of item events, from the cells that catalogues hold."""

import ast
import re
from collections.abc import Iterator

from reviewcore.contract.events import MAX_CATEGORIES, MAX_ID_CHARS, MAX_TEXT_CHARS, MAX_TITLE_CHARS
from streams.files.layouts import Layout
from streams.files.rows import Cells

_TRUTHS = {
    "true": True,
    "yes": True,
    "y": True,
    "1": True,
    "false": False,
    "no": False,
    "n": False,
    "0": False,
}


def tidy_item(fields: Cells, layout: Layout) -> None:
    available, title = fields.get("available"), fields.get("title")
    if available is not None:
        spelled = str(available).strip().lower()
        fields["available"] = _TRUTHS.get(spelled, available) if spelled else None
    if isinstance(listing := fields.get("categories"), str):
        fields["categories"] = _split(listing, layout.comma_lists) or None
    if not layout.catalogue:
        return
    from features.text.markup import plain

    if isinstance(title, str):
        title = plain(title[:MAX_TEXT_CHARS])
        # A "title" of this length is a scraped script. The item's categories are still good.
        fields["title"] = title if 0 < len(title) <= MAX_TITLE_CHARS else None
    names = dict.fromkeys(plain(name[:MAX_TEXT_CHARS]) for name in _flattened(fields.get("categories")))
    fields["categories"] = [name for name in names if 0 < len(name) <= MAX_ID_CHARS][:MAX_CATEGORIES] or None


def _split(listing: str, at_commas: bool) -> object:
    """One cell holds a printed list, a path such as `Music > Amps`, or names between bars."""
    if listing.startswith("[") and len(listing) <= MAX_TEXT_CHARS:
        try:
            return ast.literal_eval(listing)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            pass
    names = re.split("," if at_commas else r"\|| > ", listing)
    return [name.strip() for name in names if name.strip()]


def _flattened(categories: object) -> Iterator[str]:
    """Amazon's 2014 files give a list of paths."""
    if isinstance(categories, str):
        yield categories
    elif isinstance(categories, list):
        for inner in categories:
            yield from _flattened(inner)
