"""Ratings as files spell them, and the evidence that a whole file is on another scale."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from reviewcore.contract.events import STARS, BadEvent
from streams.files import names
from streams.files.cells import is_blank, truth, word
from streams.files.layouts import Layout
from streams.files.options import NeedsOptions

UNRATED = 0.0
_SPELLED = re.compile(
    r"(?:rated\s*)?([-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(?:stars?\s*)?(?:(?:/|out of|of)\s*(\d+)(?:\.0)?)?"
    r"\s*(?:stars?|bubbles|%)?"
)
_LONGEST_SPELLING = 50
_MOST_SPELLINGS = 10_000
_THUMBS = {
    **dict.fromkeys(("recommended", "up", "thumbs up", "like", "liked", "positive", "👍", "+1"), True),
    **dict.fromkeys(
        ("not recommended", "down", "thumbs down", "dislike", "disliked", "negative", "👎"), False
    ),
    **dict.fromkeys(("-1", "-1.0"), False),
}
_USUAL_SCALES = ((0, 1), (0, 4), (1, 5), (1, 10), (1, 20), (0, 100))
_LEAST_ONES = 3  # fewer may well be real one-star ratings


def thumb(cell: object) -> bool | None:
    return _THUMBS.get(word(cell), truth(cell))


def number_in(cell: object) -> float | None:
    spelled = _spelled(cell)
    return spelled and spelled[0]


def is_stars(cell: object) -> bool:
    return number_in(cell) in STARS


def is_between_halves(cell: object) -> bool:
    return 1 < (number_in(cell) or 0) < 5 and not is_stars(cell)


def _spelled(cell: object) -> tuple[float, int | None] | None:
    """The number, and what it is out of if the cell says."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().lower().replace("−", "-")
    if not text.strip("★⭐☆\ufe0f"):
        return text.count("★") + text.count("⭐"), None
    if found := len(text) < _LONGEST_SPELLING and _SPELLED.fullmatch(text):
        number, out_of = found.groups()
        return float(number.replace(",", ".")), int(out_of) if out_of else None
    return None


class Ratings:
    def __init__(
        self, column: str, sample: Sequence[object], layout: Layout, scale: tuple[float, float] | None
    ) -> None:
        """`sample` holds the column's first filled cells, which tell thumbs from stars."""
        self._layout, self._scale = layout, scale
        self._is_polarity = names.has_word(column, "polarity") and not scale
        # Bare noughts and ones may as well mark an interaction, so only the column's name makes them thumbs.
        are_thumbs = all(thumb(cell) is not None for cell in sample) and any(
            number_in(cell) not in (0, 1) for cell in sample
        )
        is_named = names.fit(column, names.THUMBS) and all(
            number_in(cell) in (None, -1, 0, 1) for cell in sample
        )
        self._are_thumbs = bool(not scale and (are_thumbs or is_named)) or self._is_polarity
        self.known: dict[object, float] = {}  # the stars of each spelling so far
        self.tally: Counter[float] = Counter()
        self._misfits: Counter[float] = Counter()
        self._is_recoded = False

    def stars(self, cell: object) -> float | None:
        """UNRATED for a 0 below the scale."""
        if type(cell) not in (str, float, int) and not (self._are_thumbs and type(cell) is bool):
            if cell is None:
                return None
            raise BadEvent("rating", "must be a number")
        stars = self.known.get(cell)
        if stars is None:
            if is_blank(cell):
                return None
            stars = self._of_thumb(cell) if self._are_thumbs else self._of_number(cell)
            if len(self.known) < _MOST_SPELLINGS:
                self.known[cell] = stars
        self.tally[stars] += 1
        return stars

    def check_scale(self) -> None:
        """A few misfits are bad rows. Many mean that the rows that do fit are misread too."""
        misfits, best = self._misfits.copy(), max(self.tally, default=0)
        # Without any rating above 4, noughts are more likely the bottom of another scale than no rating.
        is_known = self._layout.zero_is_unrated and not misfits
        if self.tally[UNRATED] and not (best > 4 or self._scale or is_known):
            misfits[0] = self.tally[UNRATED]
        count = misfits.total()
        share = count / max(count + self.tally.total() - self.tally[UNRATED], 1)
        if (count >= 2 and share > 1 / 3) or (count >= 10 and share > 0.1) or share == 1:
            low, high = min(misfits), max(misfits)
            span = f"{low:g}" if low == high else f"from {low:g} to {high:g}"
            least, most = min(low, 1), max(high, best)
            usual = (
                (a, b) for a, b in _USUAL_SCALES if least >= 0 and most <= b and (a or not least or b > 5)
            )
            raise NeedsOptions(
                f"the ratings are on another scale: {share:.0%} of them ({span}) are not "
                f"{self._expected()}; give the worst and the best rating, as in --scale 1-10",
                scale=next(usual, (least, most)),
            )

    def check_not_marks(self) -> None:
        """For a file without text."""
        if not (self._scale or self._are_thumbs) and self.tally.total() == self.tally[1] >= _LEAST_ONES:
            raise NeedsOptions(
                "every rating is 1, as when a 1 only marks an interaction: give --holds views, carts or "
                "purchases, or --scale 1-5 if they are all one star",
                holds="purchases",
            )

    def notes(self) -> list[str]:
        notes = [self._layout.note] if self._is_recoded else []
        if self._are_thumbs and self.tally:
            what = "polarity -1 and +1" if self._is_polarity else "thumbs down and up"
            notes.append(f"{what} count as 1 and 5 stars")
        return notes + (["a rating of 0 counts as none"] if self.tally[UNRATED] else [])

    def _of_thumb(self, cell: object) -> float:
        is_up, number = thumb(cell), number_in(cell)
        if is_up is not None and not (self._is_polarity and number == 0):  # which may be neutral
            return 5.0 if is_up else 1.0
        raise BadEvent("rating", f"must be {self._expected()}") if number is None else self._misfit(number)

    def _of_number(self, cell: object) -> float:
        if not (spelled := _spelled(cell)):
            raise BadEvent("rating", "must be a number")
        number, out_of = spelled
        worst, best = self._scale or (1, 5)
        if out_of and out_of != best:
            raise self._misfit(number)
        if number == 0 and (min(worst, best) > 0 or self._layout.zero_is_unrated):
            return UNRATED
        if self._scale:
            share = (number - worst) / (best - worst)
            if 0 <= share <= 1:
                return 1 + math.floor(8 * share + 0.5) / 2
        elif number in self._layout.recoded:
            self._is_recoded = True
            return float(self._layout.recoded[number])
        elif number in STARS:
            return float(number)
        raise self._misfit(number)

    def _misfit(self, number: float) -> BadEvent:
        self._misfits[round(number, 1)] += 1
        return BadEvent("rating", f"must be {self._expected()}")

    def _expected(self) -> str:
        if self._scale:
            return "from {:g} to {:g}".format(*self._scale)
        if self._are_thumbs:
            return "-1 or +1" if self._is_polarity else "a thumb up or down"
        return "from 1 to 5, in halves"
