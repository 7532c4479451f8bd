"""The items' ids, titles and categories, by the numbers under which the table of reviews knows them."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from features.insights.numbering import Keys, Numbering, Numbers
from reviewcore.formats.facts import Kind, id_key


class Catalogue:
    def __init__(self) -> None:
        self.numbering = Numbering()
        self.ids: list[str] = []
        self.members: defaultdict[str, set[int]] = defaultdict(set)  # of each category
        self._titles: dict[int, tuple[float, str]] = {}  # each with the time at which it was given
        self._categories: dict[int, tuple[float, list[str]]] = {}

    def add(self, events: pl.DataFrame, keys: Keys) -> Numbers:
        """Gives the number of each event's item."""
        numbers = self.numbering.add(keys)
        new = np.flatnonzero(numbers >= len(self.ids))
        self.ids += events["item"].gather(new[np.unique(numbers[new], return_index=True)[1]]).to_list()
        entries = events.select("kind", "time", "title", "categories", number=numbers)
        for _, time, title, categories, number in entries.filter(kind=Kind.ITEM.value).iter_rows():
            _keep_later(self._titles, number, time, title)
            for category in self.categories(number):
                self.members[category].discard(number)
            _keep_later(self._categories, number, time, categories)
            for category in self.categories(number):
                self.members[category].add(number)
        return numbers

    def number(self, item: str) -> int:
        """-1 for an unknown item."""
        return int(self.numbering.find(np.array([id_key(item)]))[0])

    def title(self, number: int) -> str | None:
        return self._titles[number][1] if number in self._titles else None

    def categories(self, number: int) -> list[str]:
        return self._categories[number][1] if number in self._categories else []


def _keep_later(values: dict[int, tuple[float, Any]], number: int, time: float, value: object) -> None:
    if value is not None and (number not in values or time >= values[number][0]):
        values[number] = time, value
