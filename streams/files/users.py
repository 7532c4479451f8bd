"""Who wrote a row, where a file's columns may hold a placeholder or nothing."""

from collections.abc import Sequence

import mmh3

from streams.files import names
from streams.files.cells import BLANKS, NOT_A_NUMBER, Cells, exact

_PLACEHOLDERS = """anonymous|anonymous user|anonymous customer|anonym|anonyme|anónimo|anonimo|guest|unknown
|[deleted]|deleted user|Amazon Customer|Kindle Customer|Amazon Kunde|Cliente Amazon|Client d'Amazon
|A Google user|Google user|A TripAdvisor Member|verified buyer|verified customer|verified purchaser"""
# These may be real ids, so they are placeholders only among names, or where another column can stand in.
_DOUBTFUL = {*BLANKS - {"nan", "nat"}, "0", "0.0", "-1", "anon", "customer", "a customer", "user", "buyer"}
_MOST_COUNTED = 500_000


def _in_any_case(words: Sequence[str] | set[str]) -> set[str]:
    return {case(word) for word in words for case in (str, str.lower, str.upper, str.title, str.capitalize)}


EMPTY = frozenset({None, "", *NOT_A_NUMBER})
NOBODY = EMPTY | _in_any_case(_PLACEHOLDERS.replace("\n", "").split("|"))
PROBABLY_NOBODY = NOBODY | _in_any_case(_DOUBTFUL) | {0, -1}


def is_somebody(cell: object, has_stand_in: bool) -> bool:
    return type(cell) not in (list, dict) and cell not in (PROBABLY_NOBODY if has_stand_in else NOBODY)


def is_name(cell: object) -> bool:
    return not any(map(str.isdigit, str(cell)))


class Users:
    """With no columns, each row is by a user of its own."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        others = (names.USER_EMAILS, names.USER_NAMES)
        self._has_only_ids = len(columns) == 1 and not any(names.fit(columns[0], usual) for usual in others)
        self.nobody = NOBODY if self._has_only_ids else PROBABLY_NOBODY
        self._counts: dict[int, int] = {}
        self.anonymous = 0

    def of(self, cells: Cells, fields: Cells) -> object:
        """`fields` holds the rest of the row's event."""
        cell = None
        for column in self._columns:
            cell = exact(cells.get(column))
            if type(cell) in (list, dict) or cell not in self.nobody:
                return cell
        return None if self._has_only_ids and cell in EMPTY else self._made_up(fields)

    def _made_up(self, fields: Cells) -> str:
        """From what the row says, so that it is the same in the next export, whatever comes above it."""
        said = (fields.get(name) or "" for name in ("item", "time", "rating", "title", "text"))
        digest, _ = mmh3.hash64("\t".join(map(str, said)).encode(errors="replace"), signed=False)
        self.anonymous += 1
        if digest in self._counts or len(self._counts) < _MOST_COUNTED:
            number = self._counts[digest] = self._counts.get(digest, 0) + 1
        else:
            number = self.anonymous
        return f"anonymous-{digest:016x}-{number}"
