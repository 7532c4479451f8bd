"""Says whether a sentence of a review may be published."""

import unicodedata
from collections.abc import Iterator
from typing import Literal

from features.text.markup import plain

Hazard = Literal["link", "phone", "address", "obscenity", "accusation"]

# Characters on either side of a sentence that are enough to see what it was cut out of.
CONTEXT = 32


def hazard(before: str, sentence: str, after: str, is_complaint: bool = False) -> Hazard | None:
    """Why the sentence must not be published, if it must not. In doubt it finds a reason.

    `before` and `after` are the text around it, since a full stop or a comma may lie inside an address.

    >>> hazard("", "The tone is warm and clear.", "")
    >>> hazard("Write to sam@example.", "com for a much better price.", "")
    'link'
    >>> hazard("", "Jessica never came back with our drinks.", "", is_complaint=True)
    'accusation'
    """
    from features.quotes import contacts, language  # their lists are too slow to load at a server's start

    before, sentence, after = map(_readable, (before, sentence, after))
    text, start, end = before + sentence + after, len(before), len(before) + len(sentence)
    found: dict[Hazard, Iterator[contacts.Span]] = {
        "link": contacts.links(text),
        "phone": contacts.phone_numbers(text),
        "address": contacts.street_addresses(text),
    }
    for kind, spans in found.items():
        if any(first < end and last > start for first, last in spans):
            return kind
    if language.is_obscene(sentence):
        return "obscenity"
    return "accusation" if language.is_accusation(sentence, is_complaint) else None


def _readable(text: str) -> str:
    """As it would be shown. It keeps a space at either end, which tells whether a word was cut."""
    return unicodedata.normalize("NFKC", plain(f"|{text}|")[1:-1])
