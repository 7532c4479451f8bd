"""What a shop's reviews say, by aspect, item and time, and which of their sentences to quote.

    with closing(Insights(archive)) as insights:
        insights.catch_up()
        found = issues(insights.view(names), IssuesQuery(days=30))

The questions are the functions of `issues`, `opinions`, `reviews` and `quotes`.
"""

from collections.abc import Sequence

from features.insights.quotes import leading_reviews
from features.insights.source import Source
from features.insights.table import COLUMNS, ReviewTable
from features.insights.view import Bursts, View
from reviewcore.archive import Archive
from reviewcore.store import Store


class Insights:
    """For one thread. It holds nothing that the archive does not: a new one reads all of that."""

    def __init__(self, archive: Archive, store: Store | None = None) -> None:
        """With the store, it also sees the events that are learned and not yet archived."""
        self.source, self.table = Source(archive, store), ReviewTable()

    def catch_up(self, through: int | None = None) -> None:
        """Reads at least up to that sequence, or with None all that the archive has."""
        if through is None or through > self.table.through:
            for events in self.source.follow(self.table.through, through, COLUMNS):
                self.table.apply(events)

    def view(
        self, names: Sequence[str], bursts: Bursts | None = None, first_revisions: Sequence[int] = ()
    ) -> View:
        return View(self.table, names, bursts or {}, first_revisions)

    def quoted(self, names: Sequence[str], below_revision: int, depth: int = 2) -> list[int]:
        """The sequences of the reviews that are quoted, then of those next in line, if not yet so revised."""
        self.catch_up()
        rows = leading_reviews(self.view(names), depth)
        sequences: list[int] = self.table.sequence[rows[self.table.revision[rows] < below_revision]].tolist()
        return sequences

    def close(self) -> None:
        self.table.excerpts.close()
