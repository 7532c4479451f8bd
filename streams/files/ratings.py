"""Ratings as files spell them, and the evidence that a whole file is on another scale."""

import math
import re
import unicodedata
from collections import Counter

from reviewcore.contract.events import STARS, BadEvent
from reviewcore.errors import BadInput
from streams.files.layouts import Layout

BLANKS = frozenset({"", "na", "n/a", "#n/a", "null", "none", "-", "\\n"})
_SPELLED = re.compile(r"([-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(?:(?:/|out of|of)\s*(\d+))?\s*(?:stars?|%)?")
_MOST_SPELLINGS = 10_000


class Ratings:
    def __init__(self, layout: Layout, scale: tuple[float, float] | None) -> None:
        self._layout, self._scale = layout, scale
        self._known: dict[object, float | None] = {}
        self._fitting = 0
        self._misfits: Counter[float] = Counter()
        self.recoded = False

    def stars(self, cell: object) -> float | None:
        if type(cell) not in (str, float, int):
            if cell is None:
                return None
            raise BadEvent("rating", "must be a number")
        stars = self._known.get(cell)
        if stars is None:
            number = self._number(cell)
            if number is None:
                return None
            stars = self._on_scale(number)
            if len(self._known) < _MOST_SPELLINGS:
                self._known[cell] = stars
        self._fitting += 1
        return stars

    def check_scale(self) -> None:
        """A few misfits are bad rows. Many mean that the rows that do fit are misread too."""
        misfits = self._misfits.total()
        share = misfits / max(misfits + self._fitting, 1)
        if (misfits >= 2 and share > 1 / 3) or (misfits >= 10 and share > 0.1) or share == 1:
            low, high = min(self._misfits), max(self._misfits)
            span = f"{low:g}" if low == high else f"from {low:g} to {high:g}"
            raise BadInput(
                f"the ratings are on another scale: {share:.0%} of them ({span}) are not "
                f"{self._expected()}; give the worst and the best rating, as in --scale 1-10"
            )

    def _number(self, cell: object) -> float | None:
        text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-")
        if text in BLANKS:
            return None
        if not text.strip("★⭐☆\ufe0f"):
            return text.count("★") + text.count("⭐")
        spelled = _SPELLED.fullmatch(text) if len(text) < 50 else None
        if not spelled:
            raise BadEvent("rating", "must be a number")
        number = float(spelled[1].replace(",", "."))
        if spelled[2] and int(spelled[2]) != (self._scale[1] if self._scale else 5):
            raise self._misfit(number)
        return number

    def _on_scale(self, number: float) -> float:
        if self._scale:
            worst, best = self._scale
            share = (number - worst) / (best - worst)
            if 0 <= share <= 1:
                return 1 + math.floor(8 * share + 0.5) / 2
        elif number in self._layout.recoded:
            self.recoded = True
            return self._layout.recoded[number]
        elif number in STARS and not self._layout.only_recoded:
            return number
        raise self._misfit(number)

    def _misfit(self, number: float) -> BadEvent:
        self._misfits[round(number, 1)] += 1
        return BadEvent("rating", f"must be {self._expected()}")

    def _expected(self) -> str:
        if self._scale:
            return "from {:g} to {:g}".format(*self._scale)
        return "-1 or +1" if self._layout.only_recoded else "from 1 to 5, in halves"
