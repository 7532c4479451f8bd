"""Text as a reader would see it, without the HTML that shops leave in it."""

import html
import re

LONGEST_TAG = 400
# A whole tag, or one that was cut off. Words inside need an equals sign, so that "a<b and c>d" stays.
_TAG = re.compile(
    rf"</?[a-zA-Z][a-zA-Z0-9]*(?:\s?/?|\s[^<>=]{{1,40}}=[^<>]{{0,{LONGEST_TAG}}})>"
    rf"|<[a-zA-Z]\w*\s+[\w-]+=[^<>]{{0,{LONGEST_TAG}}}$|\"\s*/>"
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,8});")


def plain(text: str) -> str:
    """Drops tags, decodes entities and evens out white space. The result is text, not safe HTML.

    >>> plain("Tom &amp; Jerry<br />forever")
    'Tom & Jerry forever'
    """
    return " ".join(_ENTITY.sub(lambda entity: html.unescape(entity[0]), _TAG.sub(" ", text)).split())
