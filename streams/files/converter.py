"""From a row's cells to an event: which column is which field, and how its values are spelled."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from reviewcore.contract.events import Event, to_event
from reviewcore.errors import BadInput
from streams.files import layouts
from streams.files.catalogue import tidy_item
from streams.files.dates import CLOCK, Dates
from streams.files.layouts import Layout
from streams.files.options import ReadOptions
from streams.files.ratings import Ratings
from streams.files.rows import Cells, Row

_TYPES = ("review", "item", "seen", "delete_review", "delete_user")
_MOST_COLUMNS = 1000
_UNIX_COLUMN = re.compile(r"unix|stamp|^(review)?time$|^ts$")


class Converter:
    def __init__(
        self,
        sample: Sequence[Cells],
        layout: Layout | None,
        options: ReadOptions,
        reread: Callable[[], Iterable[Row]],
    ) -> None:
        """`sample` holds the first rows, and `reread` goes through the file once more."""
        names = dict.fromkeys(name for cells in sample for name in cells)
        if unknown := options.columns.keys() - layouts.REVIEW_NAMES.keys():
            raise BadInput(f"--columns takes {', '.join(layouts.REVIEW_NAMES)}, and not {min(unknown)!r}")
        type_column = layouts.match(names, layouts.REVIEW_NAMES).get("type", "type")
        types = [cells[type_column] for cells in sample if cells.get(type_column)]
        own_events = any(kind in _TYPES and kind != "review" for kind in types)
        self.layout = layout or (
            Layout("events") if own_events else layouts.by_columns(names, options.columns)
        )
        self._usual = dict(layouts.CATALOGUE_NAMES if self.layout.catalogue else layouts.REVIEW_NAMES)
        if types and not any(kind in _TYPES for kind in types):
            self._usual.pop("type", None)  # the shop's own meaning of the word
        chosen = {**self.layout.columns, **options.columns}
        self.columns = {field: layouts.find(names, column) for field, column in chosen.items()}
        self._seen: set[str] = set()
        self._clock_column = self._find_clock(sample, names)
        self._adopt(names)
        self._absent_ids = [field for field in ("user", "item") if field not in self.columns]
        if self.layout.catalogue or own_events:
            self._absent_ids = []
        if sample and not own_events:
            self._require(names, options.ids_optional)
        self._reread = reread
        self._ratings = Ratings(self.layout, options.scale)
        self._dates = Dates(options.day_first, self._time_cells)
        self._now = time.time()
        self._rows = 0

    def event(self, cells: Cells) -> Event:
        if not self._seen.issuperset(cells) and len(self._seen) < _MOST_COLUMNS:
            self._adopt(cells)  # JSON rows leave out what they lack, so a column may first show late
        fields: Cells = {}
        for field, column in self._pairs:  # quicker than a comprehension
            fields[field] = cells.get(column)
        if self._absent_ids:
            self._rows += 1
            fields.update(dict.fromkeys(self._absent_ids, self._rows))
        kind = fields["type"] = "item" if self.layout.catalogue else fields.get("type") or None
        if kind == "item":
            tidy_item(fields, self.layout)
        elif kind is None or kind == "review":
            fields["rating"] = self._ratings.stars(fields.get("rating"))
        moment = fields.get("time")
        if moment is None:
            moment = cells.get("reviewTime")  # some of Amazon's rows have only this one
        elif self._clock_column and moment:
            moment = f"{str(moment).removesuffix(' 00:00:00')} {cells.get(self._clock_column) or ''}"
        if type(moment) is str or self._time_is_date:
            moment = self._dates.time(moment, self._time_is_date)
        fields["time"] = moment
        return to_event(fields, self._now)

    def finish(self) -> list[str]:
        """Refuses a file that is on another scale, and gives what a user should know about the reading."""
        self._ratings.check_scale()
        notes = [self._dates.note, self.layout.note if self._ratings.recoded else ""]
        if not self.layout.catalogue and (spare := sorted(self._seen - set(self.columns.values()))):
            if "rating" not in self.columns and "text" in self.columns:
                notes.append(f"no rating column among {layouts.listed(spare)}: --columns can name one")
            elif "text" not in self.columns and "rating" in self.columns:
                notes.append(f"no text column among {layouts.listed(spare)}: --columns can name one")
        return [note for note in notes if note]

    def _adopt(self, names: Iterable[str]) -> None:
        taken = {*self.columns.values(), self._clock_column}
        self.columns = (
            layouts.match((name for name in names if name not in taken), self._usual) | self.columns
        )
        self._seen.update(names)
        self._pairs = tuple(self.columns.items())
        self._time_is_date = not _UNIX_COLUMN.search(layouts.plain_name(self.columns.get("time", "")))

    def _find_clock(self, sample: Sequence[Cells], names: Iterable[str]) -> str | None:
        """A column called time may hold only the time of day, beside a column with the date."""
        column = layouts.match(names, {"clock": "time reviewtime"}).get("clock")
        values = [str(cells[column]) for cells in sample if column and cells.get(column)]
        return column if values and all(CLOCK.fullmatch(value.strip()) for value in values) else None

    def _require(self, names: Iterable[str], ids_optional: bool) -> None:
        if self.layout.catalogue:
            missing = [] if "item" in self.columns else ["item"]
        else:
            missing = [] if ids_optional else list(self._absent_ids)
            if not self.columns.keys() & {"rating", "text", "title"}:
                missing.append("rating")
        if missing:
            raise BadInput(
                f"no column is recognised as {' or '.join(missing)}. The columns found are "
                f"{layouts.listed(names)}. Name them with "
                f"--columns {','.join(f'{field}=COLUMN' for field in missing)} "
                "(by number, from 1, if there is no header)"
            )

    def _time_cells(self) -> Iterator[tuple[int, object]]:
        for line, cells, _ in self._reread():
            if not isinstance(cells, str):
                yield line, cells.get(self.columns.get("time", "reviewTime"))
