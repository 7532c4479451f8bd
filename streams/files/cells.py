"""What a cell says, however its program spells nothing, yes and no."""

from collections.abc import Iterable
from typing import Any

Cells = dict[str, Any]

NOT_A_NUMBER = ("NaN", "nan")  # how pandas prints an empty cell, even among ids and texts
BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "\\n", "[]"})
_LONGEST_WORD = 30
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def word(cell: object) -> str:
    """A short cell, in lower case and with spaces between its words."""
    return str(cell)[:_LONGEST_WORD].replace("_", " ").strip().lower()


def is_blank(cell: object) -> bool:
    return cell is None or cell == [] or (type(cell) is str and word(cell) in BLANKS)


def truth(cell: object) -> bool | None:
    return _TRUTHS.get(word(cell))


def exact(cell: Any) -> Any:
    """pandas makes floats of whole numbers where a column has a gap. A large one has lost digits by then."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell


def first_filled(cells: Cells, columns: Iterable[str]) -> Any:
    return next((cell for column in columns if not is_blank(cell := cells.get(column))), None)


def flattened(cells: Cells, prefix: str = "") -> Cells:
    """Gives each field of an inner object a column of its own, beside the object's.

    >>> flattened({"reviewer": {"id": 7}})
    {'reviewer': {'id': 7}, 'reviewer.id': 7}
    """
    flat: Cells = {}
    for name, cell in cells.items():
        flat[f"{prefix}{name}"] = cell
        if type(cell) is dict:
            flat |= flattened(cell, f"{prefix}{name}.")
    return flat


class LeftOut(Exception):
    """A sound row that is not to be learned from. The message says why, in words that can follow a count."""
