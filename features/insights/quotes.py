"""Chooses among the sentences that the reader proposed. Whatever rules one out, the next best is there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.insights.excerpts import Excerpt
from features.insights.table import Hiding, ReviewTable
from features.insights.view import Rows, View
from features.quotes.safety import hazard
from features.text.markup import plain
from reviewcore.contract.insights import QuoteChoice
from reviewcore.errors import BadInput
from reviewcore.formats.facts import id_key

Quotes = tuple[str | None, str | None]  # of praise, and of complaint

# A quote's sentiment is its sign times the reader's confidence, out of 100. These are in the same points.
BEYOND_DOUBT = 95
SURE_WITHOUT_STARS = 60  # three stars bear out neither sign
CAREFUL_BONUS = 20  # for having been read by a pretrained model
STAR_BONUS = 4  # for each star by which its review leans its way
YEARLY_WEAR = 2
# So that an item whose reviews are all unfit costs no more than another.
MOST_TRIED = 200

_YEAR = 365 * 86_400
_MIDDLE_STARS = 3


class Candidates(NamedTuple):
    """Quotes that agree with their reviews' stars."""

    rows: Rows
    places: Rows  # among the review's quotes
    slots: NDArray[np.uint8]
    is_complaint: NDArray[np.bool_]
    scores: NDArray[np.float64]

    @classmethod
    def among(cls, table: ReviewTable, rows: Rows) -> "Candidates":
        rows = rows[~table.is_hidden[rows]]
        owners, places = np.nonzero(table.quote_sentiments[rows])
        rows = rows[owners]
        sentiments, revisions = table.quote_sentiments[rows, places], table.revision[rows]
        is_careful = (revisions > 1) & (revisions % 2 == 1)
        leaning = np.sign(sentiments) * (table.half_stars[rows] / 2 - _MIDDLE_STARS)
        confidence = np.abs(sentiments).astype(np.float64)
        scores = confidence + CAREFUL_BONUS * is_careful + STAR_BONUS * leaning
        scores += YEARLY_WEAR * table.time[rows] / _YEAR
        agrees = (leaning > 0) | ((leaning == 0) & (confidence >= SURE_WITHOUT_STARS))
        agrees |= is_careful & (confidence >= BEYOND_DOUBT)
        columns = rows, places, table.quote_aspects[rows, places], sentiments < 0, scores
        return cls(*(column[agrees] for column in columns))

    def best(self, table: ReviewTable, slot: int, is_complaint: bool) -> Iterator[str]:
        """Those that may be published, the best first, each once."""
        own = np.flatnonzero((self.slots == slot) & (self.is_complaint == is_complaint))
        given: set[str] = set()
        for at in own[np.lexsort((table.sequence[self.rows[own]], -self.scores[own]))][:MOST_TRIED]:
            row = self.rows[at]
            excerpt = _excerpts(table, row)[np.count_nonzero(table.quote_sentiments[row, : self.places[at]])]
            text = plain(excerpt.sentence)
            is_hidden = id_key(text) in table.hidden_quotes.get(table.item[row], ())
            if text and text not in given and not is_hidden and not hazard(*excerpt, is_complaint):
                given.add(text)
                yield text


def best_quotes(view: View, rows: Rows, aspect: str, is_complaint: bool) -> Iterator[str]:
    return Candidates.among(view.table, rows).best(view.table, view.slot(aspect), is_complaint)


def praise_and_complaint(view: View, item: str, aspects: list[str]) -> dict[str, Quotes]:
    candidates = Candidates.among(view.table, view.rows(item))

    def best(aspect: str, is_complaint: bool) -> str | None:
        return next(candidates.best(view.table, view.slot(aspect), is_complaint), None)

    return {aspect: (best(aspect, False), best(aspect, True)) for aspect in aspects if aspect in view.names}


def leading_reviews(view: View, depth: int) -> Rows:
    """Those with one of the best few quotes for some item, aspect and sign, safe or not. The best first."""
    table = view.table
    candidates = Candidates.among(table, view.rows())
    contests = (table.item[candidates.rows].astype(np.int64) << 8 | candidates.slots) << 1
    contests |= candidates.is_complaint
    order = np.lexsort((table.sequence[candidates.rows], -candidates.scores, contests))
    ranks = np.arange(len(order)) - np.searchsorted(contests[order], contests[order])
    is_shown = np.isin(candidates.slots[order], [view.slot(aspect) for aspect in view.aspects])
    rows = np.concatenate([candidates.rows[order[is_shown & (ranks == rank)]] for rank in range(depth)])
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def hiding(view: View, choice: QuoteChoice) -> Hiding | None:
    """The body of the directive that hides these quotes or shows them again. None if there are none such."""
    table = view.table
    if choice.user is not None and choice.quote is None:
        row = table.row_of(id_key(choice.user), id_key(choice.item))
        return Hiding(choice.hidden) if row >= 0 and (table.stands[row] or table.is_hidden[row]) else None
    if choice.quote is None or choice.user is not None:
        raise BadInput("give either `quote` or `user`")
    item, text = table.catalogue.number(choice.item), " ".join(choice.quote.split())
    rows = np.flatnonzero(table.stands & (table.item == item))
    is_known = id_key(text) in table.hidden_quotes.get(item, ()) or any(
        plain(excerpt.sentence) == text for row in rows[::-1] for excerpt in _excerpts(table, row)
    )
    return Hiding(choice.hidden, id_key(text)) if is_known else None


def _excerpts(table: ReviewTable, row: int) -> list[Excerpt]:
    return table.excerpts.read(*table.extents[row])
