"""The `where` and `most_per` expressions of a list."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reviewcore.errors import BadInput

MAX_CONDITIONS = 16
MAX_CAPS = 4
MAX_EXPRESSION_CHARS = 1024
# Beside the attributes, an expression may name these.
CATEGORY, PARENT = "category", "parent"

_ASPECT = "aspect."
_COMPARISON = re.compile(r"([^<>=!]*)(<=|>=|!=|=|<|>)(?!\s*[<>=])(.*)", re.DOTALL)
_CAP = re.compile(r"(.*):\s*([0-9]{1,6})\s*", re.DOTALL)
_QUOTED_CHARS = 60


class Condition(NamedTuple):
    name: str  # as `normalised` gives it
    operator: str
    value: str | float  # text for = and !=, and a number for the others

    @property
    def aspect(self) -> str | None:
        return self.name.removeprefix(_ASPECT) if self.name.startswith(_ASPECT) else None


class Cap(NamedTuple):
    name: str
    most: int  # items of a page that may share a value


Where = tuple[Condition, ...]  # all must hold


def normalised(text: str) -> str:
    """Names and values are compared without case and surrounding spaces."""
    return text.strip().casefold()


def parse_where(expressions: Sequence[str]) -> Where:
    """
    >>> parse_where(["price<=50", "Brand != Acme"])
    (Condition(name='price', operator='<=', value=50.0), Condition(name='brand', operator='!=', value='Acme'))
    """
    _check_size("where", expressions, MAX_CONDITIONS)
    return tuple(map(_condition, expressions))


def parse_caps(expressions: Sequence[str]) -> tuple[Cap, ...]:
    """
    >>> parse_caps(["brand:2"])
    (Cap(name='brand', most=2),)
    """
    _check_size("most_per", expressions, MAX_CAPS)
    return tuple(map(_cap, expressions))


def check_aspects(where: Where, names: Iterable[str]) -> None:
    """Refuses a condition on an aspect that the shop does not have."""
    known = [normalised(name) for name in names if name]
    for condition in where:
        if condition.aspect is not None and condition.aspect not in known:
            there_are = f"those are {', '.join(known)}" if known else "it has none yet"
            raise _bad("where", condition.name, f"is not one of the shop's aspects: {there_are}")


def _check_size(parameter: str, expressions: Sequence[str], most: int) -> None:
    if len(expressions) > most or any(len(each) > MAX_EXPRESSION_CHARS for each in expressions):
        raise BadInput(f"{parameter} takes at most {most} expressions of {MAX_EXPRESSION_CHARS:,} characters")


def _condition(expression: str) -> Condition:
    match = _COMPARISON.fullmatch(expression)
    if not (match and match[1].strip() and match[3].strip()):
        raise _bad("where", expression, "must be a name, one of = != < <= > >=, and a value, as in price<=50")
    condition = Condition(normalised(match[1]), match[2], match[3].strip())
    if condition.operator in ("=", "!="):
        if condition.aspect is not None:
            raise _bad("where", expression, "must compare an aspect's sentiment by < <= > or >=")
        return condition
    try:
        number = float(condition.value)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise _bad("where", expression, f"needs a number after {condition.operator}, such as 19.9")
    return condition._replace(value=number)


def _cap(expression: str) -> Cap:
    match = _CAP.fullmatch(expression)
    if not (match and match[1].strip() and int(match[2])):
        raise _bad("most_per", expression, "must be a name, a colon and a count from 1, as in brand:2")
    return Cap(normalised(match[1]), int(match[2]))


def _bad(parameter: str, expression: str, problem: str) -> BadInput:
    return BadInput(f"bad {parameter}: `{expression[:_QUOTED_CHARS]}` {problem}")
