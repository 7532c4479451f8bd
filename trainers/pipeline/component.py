"""The interfaces of the recommender's components. docs/contributing.md shows how to write one.

A hook that is marked `inner` is compiled, and the hooks of all components are joined into one loop. A
compiled hook gives False when rows that it looked for are not in memory: they are fetched, and it runs again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from reviewcore.contract.events import Directive, Event
from reviewcore.formats.records import Record, Records
from reviewcore.settings.section import Section
from reviewcore.state.table import Cached, Keys, Row
from reviewcore.system.compiled import attribute_getter, inner
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import Pick, Request
from trainers.pipeline.rows import ItemRow, UserRow
from trainers.pipeline.shop import Shop, Update, Work

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

Whole = TypeVar("Whole")
Part = TypeVar("Part")
AnyRow = TypeVar("AnyRow", bound=Row)


def getter(whole: type[Whole], part: type[Part]) -> Callable[[Whole], Part]:
    """Gives compiled code a component's part of a record."""
    return attribute_getter(part.__name__)


def table_getter(row: type[AnyRow]) -> Callable[[Any], Cached[AnyRow]]:
    """Gives compiled code a component's table, from `shop.tables`."""
    return attribute_getter(row.__name__)


def part_in(records: Records, part: type[Any]) -> Records:
    """Gives Python a component's part of some records, as a view."""
    found: Records = records[part.__name__]
    return found


class OwnTable(NamedTuple):
    """Rows that are too large to be part of a user's or an item's own. They have the same key."""

    owner: type[UserRow] | type[ItemRow]
    field: bytes  # names the cell under the owner's key


class Batch(NamedTuple):
    events: Sequence[Event]  # empty where the steps are the learner's own, as in an erasure
    facts: Records
    steps: Records


class Component:
    """Owns some state, and learns it from events. The subclasses below also have a part in answering."""

    name: ClassVar[str]
    # Raise it when what is learned from the same events changes. Stored state is then learned again.
    version: ClassVar[int] = 1
    settings: ClassVar[type[Section] | None] = None
    # Its part of each record that it adds to: UserRow, ItemRow, Entity for both, PairRow and ModelRow, which
    # are stored, and Step, Work and Entry, which are not.
    parts: ClassVar[Mapping[type[Record], type[Record]]] = {}
    tables: ClassVar[Mapping[type[Row], OwnTable]] = {}
    most_entries: ClassVar[int] = 0  # that it may add to the pool for one list
    # Its part of the model's row cannot be learned from the archive, so an upgrade copies it.
    survives_upgrade: ClassVar[bool] = False

    def __init__(self, pipeline: "Pipeline") -> None:
        self.pipeline, self.state = pipeline, pipeline.state
        if Work in self.parts:
            (self.work,) = part_in(pipeline.work, self.parts[Work])

    @staticmethod
    def initialise(model: Records) -> None:
        """Sets its part of the model's row for a new shop, where zeros will not do."""

    # Learning, in the order in which it happens.

    def before_batch(self, batch: Batch) -> None:
        """For work on whole batches. It runs ahead of the hooks below, so it may not read what they write."""

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        """Looks for every row that its other hooks will need for this event, beyond the event's own."""
        return True

    @staticmethod
    @inner
    def pauses(shop: Shop, update: Update) -> bool:
        """Whether `at_pause` is to see the state as it is just before this event."""
        return False

    def at_pause(self, batch: Batch, n: int) -> None:
        """Called at every pause, whoever asked for it."""

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        """Takes back what the pair has added, before an edit, a deletion, an erasure or a new influence."""

    @staticmethod
    @inner
    def predict(shop: Shop, update: Update) -> None:
        """Sees the state without this event and without the review that it replaces."""

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        """Adds the event. The fields that every row has are up to date already."""

    def after_batch(self, batch: Batch) -> None:
        """The accepted events have their sequences by now."""

    def obey(self, directive: Directive) -> None:
        """Acts on an admin's directive whose subject is this component's name."""

    # Answering.

    def applies(self, request: Request) -> bool:
        """If not, its `begin`, `screen`, `keep` and `rerank` are skipped. It may not depend on the user."""
        return True

    def warm_up(self) -> None:
        """Runs the kernels that a list from an empty shop does not, so that no request waits for one."""

    @staticmethod
    @inner
    def prepare(shop: Shop, user: UserRow) -> bool:
        """Runs before the retrievers."""
        return True

    @staticmethod
    @inner
    def gather(shop: Shop, user: UserRow) -> bool:
        """Runs after the retrievers and before the filters, to collect more evidence on the candidates."""
        return True


class Retriever(Component):
    """Proposes candidates. Its name is their `source` in an answer."""

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        """Enters items in `shop.work.pool`, and offers some of them."""
        return True

    def more(self, request: Request) -> Iterator[Keys]:
        """Further items, at most MOST_CANDIDATES at a time, for as long as the filters leave a list short."""
        return iter(())


class Filter(Component):
    def configure(self, request: Request) -> None:
        """Puts what `admits` needs in its part of Work. It is skipped where only the user has changed."""

    def begin(self, request: Request) -> None:
        """Runs at the start of each list."""

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        """A quick test of every candidate, before it is scored."""
        return True

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        """A slower test of the best candidates alone, a few at a time."""
        return picks


class Feature(Component):
    """Describes candidates to the ranker, which learns a weight for each of its columns."""

    columns: ClassVar[type[Record]]  # a record of Column fields. It becomes a part of Work
    initial_weights: ClassVar[Mapping[str, float]] = {}  # by column; the others start at zero
    personal: ClassVar[bool] = False  # it is left out for a user who has liked nothing
    behavioural: ClassVar[bool] = False  # and this for one with no views, carts or purchases

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        """Fills its columns for every candidate."""


class Ranker(Component):
    def score(self, is_first: bool) -> None:
        """Sets the candidates' logits and scores. Later ones for a list are measured against the first."""
        raise NotImplementedError


class Reranker(Component):
    @staticmethod
    @inner
    def adjust(shop: Shop, user: UserRow) -> None:
        """Adds to the candidates' logits. The ranker's own are added to these."""

    def rerank(self, request: Request, picks: list[Pick]) -> list[Pick]:
        """Has the last word on a page."""
        return picks


class RatingModel(Component):
    def predict_pairs(self, users: Keys, items: Keys) -> Records:
        """A Rating for each pair. The users' rows must be in the cache."""
        raise NotImplementedError
