"""A file's first rows, and what they show of each column."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from streams.files import names
from streams.files.cells import Cells, flattened, is_blank
from streams.files.names import Fit, Names

_VALUES_TESTED = 50


class Sample:
    def __init__(self, rows: Iterable[Cells]) -> None:
        rows = list(rows)
        self.outer_columns = {column for cells in rows for column in cells}
        self.rows = [flattened(cells) for cells in rows]
        self._values: dict[str, list[Any]] = {}
        found = dict.fromkeys(column for cells in self.rows for column in cells)
        self.columns = list(islice(found, names.MOST_COLUMNS))
        self._names = names.without_shared_affixes(
            [column for column in self.columns if not any(type(row.get(column)) is dict for row in self.rows)]
        )

    def named(self, usual: Names) -> dict[str, Fit]:
        """The columns whose names fit, best first."""
        fits = {
            column: min(found)
            for column, short in self._names.items()
            if (found := [fit for name in {column, short} if (fit := names.fit(name, usual))])
        }
        return dict(sorted(fits.items(), key=lambda pair: pair[1]))

    def with_word(self, words: str) -> list[str]:
        return [column for column in self.columns if names.has_word(column, words)]

    def values(self, column: str) -> list[Any]:
        if column not in self._values:
            self._values[column] = [cell for cells in self.rows if not is_blank(cell := cells.get(column))]
        return self._values[column]

    def share(self, column: str, test: Callable[[Any], object]) -> float:
        """Of some filled cells from all over the sample. It is 0 where there is none."""
        values = self.values(column)
        tested = values[:: len(values) // _VALUES_TESTED + 1]
        return sum(bool(test(cell)) for cell in tested) / max(len(tested), 1)

    def by_item(self, column: str, item: str | None) -> list[set[str]]:
        """The column's distinct values for each item. Without a column of items, all rows are of one."""
        values = defaultdict(set)
        for cells in self.rows:
            if not is_blank(cell := cells.get(column)):
                values[str(cells.get(item or ""))].add(str(cell))
        return list(values.values())

    def varies_within_items(self, column: str, item: str | None) -> bool:
        return any(len(values) > 1 for values in self.by_item(column, item))

    def repeats(self, item: str | None) -> int:
        """How many distinct rows are of an item that has come before."""
        distinct = {str(cells): str(cells.get(item or "")) for cells in self.rows}
        return len(distinct) - len(set(distinct.values()))
