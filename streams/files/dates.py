"""Times as files spell them, turned into the numbers and ISO 8601 that an event may hold."""

import functools
import re
import time
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta

from reviewcore.contract.events import BadEvent, to_time
from streams.files.cells import is_blank
from streams.files.options import NeedsOptions

_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\b\.?)?")
_UNIX_TIME = re.compile(r"[0-9]{9,13}(?:\.[0-9]+)?")
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?|\d\.\d{8,}[eE]\+?\d+")
_GROUPED = re.compile(r"\d{1,3}([,. '\u00a0\u202f])\d{3}(?:\1\d{3}){1,3}")
_COMPACT = re.compile(r"(?:19[7-9]|20\d)\d(?:0[1-9]|1[0-2])[0-3]\d")
_EITHER_ORDER = re.compile(r"(?<![\d:./-])(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_AMAZON = re.compile(r"\d\d \d\d?, \d{4}")  # month first
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS = (25_569, 73_050)  # 1970 to 2099
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}
_LONGEST = 100
# What scraped pages say before a date, as in "Reviewed in India on 14 April 2021".
_LEAD_IN = re.compile(r"^(?:\D*\bon|reviewed|written|posted|published|updated):?\s+", re.IGNORECASE)
_WHOLE_YEAR = re.compile(r"(?:19|20)\d\d|\d[/-]\w+[/-]\d\d")  # without one, "2.1.10" is a version
_NO_DATE = "0000-00-00"  # MySQL's
_FIRST_LIKELY_TIME = 800_000_000  # 1995; a smaller number in an unnamed column is not taken for a time


class Dates:
    def __init__(self, day_first: bool | None, column: Callable[[], Iterable[tuple[int, object]]]) -> None:
        """`column` reads the file's time cells afresh, with their lines, if day and month need settling."""
        self._day_first, self._column = day_first, column
        self.note = ""

    def time(self, cell: object, is_date: bool) -> object:
        """`is_date` says that a small number in this column counts days, as in a spreadsheet."""
        if type(cell) is not str:
            return _day_number(cell) if is_date and isinstance(cell, int | float) else cell
        if _UNIX_TIME.fullmatch(cell):
            return float(cell)
        text = cell.strip()
        if len(text) > _LONGEST:
            raise _unreadable()
        if _NUMBER.fullmatch(text):
            number = float(text.replace(",", "."))
            return _day_number(number) if is_date or _COMPACT.fullmatch(text) else number
        try:
            datetime.fromisoformat(text)
        except ValueError:
            return self._spelled(text)
        return text

    def _spelled(self, text: str) -> float | None:
        if is_blank(text) or text.startswith(_NO_DATE):
            return None
        text = _LEAD_IN.sub("", text)
        if _GROUPED.fullmatch(text):
            return float(re.sub(r"\D", "", text))
        if found := _EITHER_ORDER.search(text):
            first, second = int(found[1]), int(found[3])
            if self._day_first is None and first != second and max(first, second) <= 12:
                self._day_first = self._settle()
            day_first = first > 12 if self._day_first is None else self._day_first
            day, month = (first, second) if day_first else (second, first)
            year = int(found[4]) + (0 if len(found[4]) == 4 else 1900 if found[4] >= "70" else 2000)
            text = f"{text[: found.start()]}{year:04}-{month:02}-{day:02}{text[found.end() :]}"
        elif _AMAZON.fullmatch(text):
            text = f"{text[-4:]}-{text[:2]}-{text[3:-6]:0>2}"
        clock = _CLOCK.search(text)
        if not clock:
            return _parsed(text)
        # Days and clock readings each recur, so parsing them apart lets the cache do most of the work.
        midnight = _parsed(f"{text[: clock.start()]}00:00{text[clock.end() :]}")
        return midnight + _parsed(f"1970-01-01 {clock[0]}")

    def _settle(self) -> bool:
        witnesses: dict[bool, str] = {}
        doubtful = ""
        for line, cell in self._column():
            if isinstance(cell, str) and (found := _EITHER_ORDER.search(cell[:_LONGEST])):
                first, second = int(found[1]), int(found[3])
                if min(first, second) <= 12 < max(first, second) <= 31:
                    witnesses.setdefault(first > 12, f"{found[0]} on line {line:,}")
                elif not doubtful and first != second:
                    doubtful = f"{found[0]} on line {line:,}"
        if len(witnesses) != 1:
            mixed = f", and the file has both {' and '.join(witnesses.values())}" if witnesses else ""
            raise NeedsOptions(
                f"day and month are ambiguous in {doubtful}{mixed}: give --day-first or --month-first",
                day_first="/" not in doubtful,
            )
        ((day_first, witness),) = witnesses.items()
        self.note = f"dates have the {'day' if day_first else 'month'} first, as {witness} shows"
        return day_first


def is_clock(cell: object) -> bool:
    return bool(_CLOCK.fullmatch(str(cell).strip()))


def is_time(cell: object) -> bool:
    """Whether it can be read, in a column that is named as one of times."""
    return _seconds(cell) is not None or str(cell).startswith(_NO_DATE)


def is_spelled_date(cell: object) -> bool:
    return (
        type(cell) is str
        and not _NUMBER.fullmatch(cell)
        and bool(_WHOLE_YEAR.search(cell) and _seconds(cell))
    )


def is_date(cell: object) -> bool:
    """Whether it shows by itself that it is one."""
    if _UNIX_TIME.fullmatch(str(cell)):
        return (_seconds(cell) or 0) >= _FIRST_LIKELY_TIME
    return is_spelled_date(cell)


def _seconds(cell: object) -> float | None:
    for day_first in (False, True):
        try:
            return to_time(Dates(day_first, list).time(cell, is_date=True), time.time())
        except BadEvent:
            pass
    return None


def _day_number(number: float) -> object:
    if _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]:
        return round((_SPREADSHEET_EPOCH + timedelta(days=number)).timestamp())
    if 1e7 < number < 1e8 and _COMPACT.fullmatch(digits := str(int(number))):
        return digits  # which is ISO 8601
    return number


@functools.lru_cache(maxsize=200_000)
def _parsed(text: str) -> float:
    from dateutil import parser

    # The parser reads GMT+2 the POSIX way, as two hours behind, and would swap a month of 13 with the day.
    text = re.sub(r"(?:UTC|GMT)(?=[-+]\d)", "", text)
    try:
        if iso := re.search(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
            date(*map(int, iso.groups()))
        # Two defaults show whether the text leaves out the year, the month or the day.
        one, other = (
            parser.parse(text, default=datetime(2000 + n, n, n), tzinfos=_zone_seconds) for n in (1, 3)
        )
        if one == other:
            return float((one if one.tzinfo else one.replace(tzinfo=UTC)).timestamp())
    except (ValueError, ArithmeticError, KeyError):
        pass
    raise _unreadable()


def _zone_seconds(name: str | None, offset: int | None) -> int:
    return offset if offset is not None else 3600 * _ZONE_HOURS[name or "UTC"]


def _unreadable() -> BadEvent:
    return BadEvent("time", "must be a whole date, or Unix seconds or milliseconds")
