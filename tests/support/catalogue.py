"""Short forms of item events and of a list's filters."""

from reviewcore.contract.conditions import parse_caps, parse_where
from reviewcore.contract.events import Item
from tests.support.shop import START
from trainers.pipeline.request import Filters


def entry(item, time=START, categories=None, available=None, parent=None, title=None, **attributes):
    return Item(item, title, categories, available, time, parent, attributes)


def where(*expressions, most_per=(), **others):
    return Filters(where=parse_where(expressions), most_per=parse_caps(most_per), **others)
