"""The items and aspects whose complaints are rising."""

import functools
from itertools import islice
from typing import NamedTuple

from features.insights.histories import Histories
from features.insights.quotes import best_quotes
from features.insights.rises import least_evidence
from features.insights.view import Rows, View, seconds_of
from reviewcore.contract.insights import Issue, Issues, IssuesQuery, Period

DAY = 86_400
QUOTES_SHOWN = 3


class _Rise(NamedTuple):
    evidence: float
    aspect: str
    before: Rows  # in order of time
    after: Rows


def issues(view: View, query: IssuesQuery) -> Issues:
    table = view.table
    rows = view.rows(until=query.until)
    if not len(rows):
        return Issues([], 0, None)
    until = float(table.time[rows].max()) if query.until is None else seconds_of(query.until, "until")
    rows = rows[table.is_written[rows]]
    # Always among the whole shop, which gives the baselines: a filter must not change an item's evidence.
    found = _rises(view, rows, until - query.days * DAY)

    catalogue = table.catalogue
    if query.item is not None:
        found = [rise for rise in found if catalogue.ids[table.item[rise.after[0]]] == query.item]
    if query.category is not None:
        found = [rise for rise in found if query.category in catalogue.categories(table.item[rise.after[0]])]
    found.sort(key=lambda rise: (-rise.evidence, catalogue.ids[table.item[rise.after[0]]]))
    return Issues([_describe(view, rise) for rise in found[: query.n]], len(found), until)


def _rises(view: View, rows: Rows, since: float) -> list[_Rise]:
    table, revisions = view.table, view.table.revision[rows]

    @functools.cache
    def read_since(revision: int) -> tuple[Histories, Rows]:
        known = rows[revisions >= revision]
        histories = Histories(table.item[known], table.time[known], since)
        return histories, known[histories.order]

    # Unless history is being read again, all aspects share one line-up.
    oldest = int(revisions.min()) if len(rows) else 0
    lined_up = {aspect: read_since(max(view.first_revision(aspect), oldest)) for aspect in view.aspects}
    complains = {aspect: view.complaints(aspect)[known] for aspect, (_, known) in lined_up.items()}
    least, found = least_evidence(complains.values()), []
    for aspect, (histories, known) in lined_up.items():
        rises = histories.new_rises(complains[aspect], least)
        for evidence, start, split, end in zip(*rises, strict=True):
            found.append(_Rise(round(float(evidence), 2), aspect, known[start:split], known[split:end]))
    return found


def _describe(view: View, rise: _Rise) -> Issue:
    table = view.table
    before, after = (
        Period(float(table.time[rows[0]]), len(rows), int(view.opinions(rows, rise.aspect).complains.sum()))
        for rows in (rise.before, rise.after)
    )
    quotes = list(islice(best_quotes(view, rise.after, rise.aspect, is_complaint=True), QUOTES_SHOWN))
    item = table.item[rise.after[0]]
    return Issue(
        table.catalogue.ids[item],
        table.catalogue.title(item),
        rise.aspect,
        rise.evidence,
        before,
        after,
        quotes,
    )
