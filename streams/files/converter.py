"""From a row's cells to an event, by a plan."""

import functools
import re
import time
from collections.abc import Callable, Iterable, Iterator

from reviewcore.contract.events import BadEvent, Event, to_event, to_time
from streams.files import catalogue, interactions, names
from streams.files.attributes import amount_in
from streams.files.cells import (
    NOT_A_NUMBER,
    Cells,
    LeftOut,
    exact,
    first_filled,
    flattened,
    is_blank,
    truth,
    word,
)
from streams.files.columns import ITEM_FIELDS
from streams.files.dates import Dates
from streams.files.moderation import why_not_shown
from streams.files.options import EACH_ROW, ReadOptions
from streams.files.plan import CATALOGUE, REVIEWS, Plan, main_columns
from streams.files.ratings import UNRATED, Ratings, number_in
from streams.files.rows import Row
from streams.files.sample import Sample
from streams.files.users import Users

_UNIX_COLUMN = re.compile(r"unix|stamp|^(review)?time$|^ts$")
_WHOLE_FLOAT = re.compile(r"[0-9]+\.0")
_LATE_NAMES = names.REVIEW_NAMES | {"user": names.USER_IDS, "type": names.Names("type")}
_BOUGHT = ("verified", "verified buyer", "verified purchase", "verified-purchase", "buyer")


def is_verified(cell: object) -> bool:
    return truth(cell) or word(cell) in _BOUGHT


def without_point(cell: object) -> object:
    return cell.removesuffix(".0") if type(cell) is str else cell


def _are_floats(ids: list[object]) -> bool:
    """pandas writes a column of whole numbers as 7001.0 if it has a gap. A lone "1.0" shows nothing."""
    return all(_WHOLE_FLOAT.fullmatch(str(cell)) for cell in ids) and sum(map(len, set(map(str, ids)))) > len(
        "10.0"
    )


class Converter:
    def __init__(
        self, plan: Plan, sample: Sample, options: ReadOptions, reread: Callable[[], Iterable[Row]]
    ) -> None:
        """`reread` goes through the file once more."""
        self.plan, self._sample, self._reread = plan, sample, reread
        self.ids_optional = options.ids_optional
        self.columns = dict(plan.columns)
        self.seen = set(sample.columns)
        inner = self.seen - sample.outer_columns
        self.is_nested = any(column in inner for columns in self.columns.values() for column in columns)
        ids = (column for side in ("user", "item") for column in self.columns.get(side, ()))
        self.float_ids = (
            [] if plan.is_own else [column for column in ids if _are_floats(sample.values(column))]
        )
        has_users = self.columns.get("user") and not plan.is_own
        self.users = (
            Users(self.columns["user"]) if has_users or options.columns.get("user") == EACH_ROW else None
        )
        rating = self.columns.get("rating", [])[-1:]
        cells = [cell for column in rating for cell in sample.values(column)]
        self.ratings = Ratings("".join(rating), cells, plan.layout, options.scale)
        # The order of days hardly matters to a command that needs only text and stars.
        day_first = bool(options.day_first) if options.ids_optional else options.day_first
        self._dates = Dates(day_first, self._time_cells)
        self.why_not_shown = functools.lru_cache(maxsize=1000)(why_not_shown)
        self.now = time.time()
        self._rows = 0
        self._index()

    def event(self, cells: Cells) -> Event:
        """Raises BadEvent or LeftOut."""
        plan = self.plan
        if not self.seen.issuperset(cells) and len(self.seen) < names.MOST_COLUMNS:
            self._adopt([column for column in cells if column not in self.seen])
        if self.is_nested:
            cells = flattened(cells)
        for column in self.float_ids:
            cells = cells | {column: without_point(cells.get(column))}
        for column in self.columns.get("status", ()):
            if reason := self.why_not_shown(column, word(cells.get(column))):
                raise LeftOut(reason)
        fields: Cells = {}
        for field, column, others in self._sources:
            cell = cells.get(column)
            if others and is_blank(cell):
                cell = first_filled(cells, others)
            fields[field] = None if cell in NOT_A_NUMBER and not plan.is_own else exact(cell)
        fields |= plan.constants
        if plan.holds == CATALOGUE:
            if word(fields.get("item")) == "total" and is_blank(fields.get("title")):
                raise LeftOut("with totals")
            catalogue.tidy_item(fields, ((cells.get(column), marks) for column, marks in self._listings))
            return to_event(fields | {"type": "item"}, self.now)
        kind = fields["type"] = self._kind(fields)
        if kind == "review":
            self._rate(fields)
        else:  # any other fields go by the names that they have in our own events
            fields = {name: cell for name, cell in cells.items() if cell != ""} | fields
            if kind == "item":
                catalogue.tidy_own_item(fields)
            elif type(fields.get("value")) is str:
                fields["value"] = amount_in(fields["value"])
        if plan.clock and fields.get("time"):
            fields["time"] = f"{str(fields['time']).removesuffix(' 00:00:00')} {cells.get(plan.clock) or ''}"
        fields["time"] = self.time(fields.get("time"))
        if self.users:
            fields["user"] = self.users.of(cells, fields)
        if self.ids_optional:
            self._rows += 1
            fields |= {side: self._rows for side in ("user", "item") if fields.get(side) in (None, "")}
        return to_event(fields, self.now)

    def time(self, cell: object) -> float | None:
        try:
            return to_time(self._dates.time(cell, self._time_is_date), self.now)
        except BadEvent:
            if self.ids_optional:
                return None
            raise

    def check(self) -> None:
        """Refuses a file whose ratings, taken together, are not what they seemed."""
        self.ratings.check_scale()
        texts = (column for field in ("title", "text") for column in self.columns.get(field, ()))
        if not self.plan.is_own and not any(map(self._sample.values, texts)):
            self.ratings.check_not_marks()

    def chosen(self) -> dict[str, str]:
        return main_columns(self.columns, self._sample)

    def notes(self) -> list[str]:
        """What a user should know about the reading."""
        chosen, notes = self.chosen(), [self._dates.note, *self.ratings.notes()]
        if self.users and self.users.anonymous and "user" in chosen:
            notes.append(f"{self.users.anonymous:,} rows name nobody, and each has a user of its own")
        spare = sorted(self.seen - {column for columns in self.columns.values() for column in columns})
        missing = [field for field in ("rating", "text") if field not in self.columns]
        if self.plan.holds == REVIEWS and spare and len(missing) == 1:
            notes.append(f"no {missing[0]} column among {names.listed(spare)}: --columns can name one")
        return [note for note in notes if note]

    def _kind(self, fields: Cells) -> object:
        if "event" not in fields:
            return fields.get("type") or "review"
        if (number_in(fields.get("quantity")) or 0) < 0:
            raise LeftOut("that are returns")
        if is_blank(fields["event"]):
            raise BadEvent("event", "is missing")
        if not (kind := interactions.kind_of(fields["event"])):
            raise LeftOut(f"with the event {word(fields['event'])!r}")
        return kind

    def _rate(self, fields: Cells) -> None:
        stars = self.ratings.stars(fields.get("rating"))
        if stars == UNRATED and is_blank(fields.get("text")) and is_blank(fields.get("title")):
            raise LeftOut("with a rating of 0 and no text")
        fields["rating"] = stars or None
        if "verified" in fields:
            fields["verified"] = is_verified(fields["verified"])

    def _adopt(self, columns: list[str]) -> None:
        """JSON rows leave out what they lack, so a column may first show late."""
        self.seen.update(columns)
        usual_names = ITEM_FIELDS if self.plan.holds == CATALOGUE else _LATE_NAMES
        for field, usual in usual_names.items():
            fits = {column: names.fit(column, usual) for column in columns}
            found = [
                c
                for c, fit in fits.items()
                if fit and not (fit.is_guess or (field == "type" and fit.affixes))
            ]
            is_wanted = field not in self.columns or (field in ("time", "categories") and self.columns[field])
            if found and is_wanted and field != "event":
                self.columns[field] = [*self.columns.get(field, ()), *found]
        self._index()

    def _index(self) -> None:
        sources = {field: each for field, each in self.columns.items() if each and field != "status"}
        self._sources = [(field, first, others) for field, (first, *others) in sources.items()]
        self._time_is_date = not _UNIX_COLUMN.search(names.plain_name(self.chosen().get("time", "")))
        usual = catalogue.COMMAS if self.plan.layout.comma_lists else catalogue.BARS
        self._listings = [
            (column, catalogue.SPACES if column.endswith(":token_seq") else usual)  # as RecBole writes them
            for column in self.columns.get("categories", ())
        ]

    def _time_cells(self) -> Iterator[tuple[int, object]]:
        for line, cells, _ in self._reread():
            if not isinstance(cells, str):
                yield line, first_filled(flattened(cells) if self.is_nested else cells, self.columns["time"])
