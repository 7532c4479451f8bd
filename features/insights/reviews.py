"""The reviews behind a number, a page at a time."""

import numpy as np

from features.insights.source import Source
from features.insights.view import Opinions, Rows, View
from reviewcore.contract.insights import FoundReview, Reviews, ReviewsQuery
from reviewcore.errors import BadInput
from reviewcore.formats.facts import SENTIMENT_SCALE

_COLUMNS = ("sequence", "user", "item", "rating", "title", "text")


def reviews(view: View, source: Source, query: ReviewsQuery, names_writers: bool) -> Reviews:
    return page_of(view, source, _matching(view, query), query.n, query.cursor, names_writers)


def page_of(
    view: View, source: Source, matching: Rows, n: int, cursor: str | None, names_writers: bool
) -> Reviews:
    table = view.table
    rest = matching if cursor is None else _after(view, matching, cursor)
    times = table.time[rest]
    newest = rest[times >= np.partition(times, -n)[-n]] if len(rest) > n else rest
    page = newest[np.lexsort((table.sequence[newest], table.time[newest]))[::-1][:n]]

    sequences = table.sequence[page].tolist()
    events = {
        event[0]: event[1:] for found in source.find(sequences, _COLUMNS) for event in found.iter_rows()
    }
    opinions = {aspect: view.opinions(page, aspect) for aspect in view.aspects}
    answers = []
    for at, (sequence, time) in enumerate(zip(sequences, table.time[page].tolist(), strict=True)):
        if sequence in events:  # or else it has just been erased
            user, item, rating, title, text = events[sequence]
            aspects = {
                aspect: round(int(sums[at]) / int(mentions[at]) / SENTIMENT_SCALE, 2)
                for aspect, (mentions, sums) in opinions.items()
                if mentions[at]
            }
            answers.append(
                FoundReview(item, time, rating, title, text, aspects, user if names_writers else None)
            )
    cursor = f"{table.time[page[-1]]}_{sequences[-1]}" if len(rest) > n else None
    return Reviews(answers, len(matching), cursor)


def _matching(view: View, query: ReviewsQuery) -> Rows:
    rows = view.rows(query.item, query.category, query.since, query.until)
    if query.aspect is None:
        opinions = Opinions(np.ones(len(rows), np.int16), view.table.sentiment[rows].astype(np.int16))
    else:
        rows, opinions = view.mentioning(rows, query.aspect)
    match query.sentiment:
        case "negative":
            return rows[opinions.complains]
        case "positive":
            return rows[opinions.praises]
        case "neutral":
            return rows[~(opinions.complains | opinions.praises)]
    return rows


def _after(view: View, rows: Rows, cursor: str) -> Rows:
    """A cursor is the time and the sequence of the last review given, so new ones do not shift the pages."""
    try:
        time, sequence = cursor.split("_")
        last_time, last_sequence = float(time), np.int64(sequence)
    except (ValueError, OverflowError):
        raise BadInput("bad query: `cursor` is not one that this call gave") from None
    times = view.table.time[rows]
    is_older = (times < last_time) | ((times == last_time) & (view.table.sequence[rows] < last_sequence))
    return np.compress(is_older, rows)
