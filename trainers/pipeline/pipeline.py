"""The components at work on one state. The server, the learner and the backtest each have one."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import ValidationError

from reviewcore.errors import BadInput
from reviewcore.formats.records import Records
from reviewcore.settings import describe_problems
from reviewcore.state.state import State
from reviewcore.state.table import MISSING, Keys, Table
from reviewcore.system.compiled import monomorphic
from trainers.filters.indexed import IndexedFilter
from trainers.pipeline.component import Component, Filter, Ranker, RatingModel, Reranker, Retriever
from trainers.pipeline.components import COMPONENTS
from trainers.pipeline.pool import MOST_CANDIDATES, take_best
from trainers.pipeline.request import NO_KEYS, Pick, Request
from trainers.pipeline.retrieval import find_candidates
from trainers.pipeline.schema import FEATURES, OWN_TABLE_NAMES, SETTINGS, WORK, OwnTables
from trainers.pipeline.shop import Memory
from trainers.ranking.similarity import score_similarity

Kind = TypeVar("Kind", bound=Component)
ComponentSettings = Mapping[str, Mapping[str, Any]]

_SPARE = 2  # candidates beyond `n` that the filters get at first, in case they drop some
_GROWTH = 3  # each time that they need more

_find_candidates = monomorphic(find_candidates)
_score_of = attrgetter("score")


class _Stages(NamedTuple):
    """The components that have each of the Python hooks of a list."""

    beginning: list[Filter]
    screening: list[IndexedFilter]
    keeping: list[Filter]
    rerankers: list[Reranker]

    def applying_to(self, request: Request) -> "_Stages":
        kinds: tuple[Any, ...] = self
        return _Stages(*([stage for stage in stages if stage.applies(request)] for stages in kinds))


def settings_row(chosen: ComponentSettings) -> Records:
    """From each component's defaults, and the values that are chosen under its name."""
    sections = {component.name: component.settings for component in COMPONENTS if component.settings}
    if unknown := set(chosen) - set(sections):
        raise BadInput(f"{min(unknown)} is not a component with settings; those are {', '.join(sections)}")
    row = np.zeros(1, SETTINGS)
    for name, section in sections.items():
        try:
            row[section.__name__] = tuple(section(**chosen.get(name, {})).model_dump().values())
        except ValidationError as error:
            raise BadInput(f"bad settings of {name}: {describe_problems(error)}") from None
    return row


class Pipeline:
    def __init__(self, state: State, settings: ComponentSettings) -> None:
        self.state, self.features = state, FEATURES
        self.work: Records = np.zeros(1, WORK)
        self.works: Any = self.work  # as compiled code takes it
        self.settings = self._configured = settings_row(settings)
        (self.pool,) = self.work["pool"]
        self.candidates: Records = self.pool["candidates"]
        self.logits: Any = self.pool["logits"]
        self._pools: Any = self.work["pool"]
        self._taken = [self.pool["taken"][name] for name in ("items", "scores", "sources", "maybe_seen")]
        self._own_tables = [state.tables[name] for name in OWN_TABLE_NAMES]
        self.components = [component(self) for component in COMPONENTS]
        self._retrievers, self._filters = self.all(Retriever), self.having(Filter, "configure")
        self._all_stages = self._stages = _Stages(
            self.having(Filter, "begin"),
            self.having(IndexedFilter, "screen"),
            self.having(Filter, "keep"),
            self.having(Reranker, "rerank"),
        )
        # What the filters were last configured for, and the stages last chosen for.
        self._configured_for: object = None
        self._chosen_for: object = None
        self._memory, self._memory_moves = self._current_memory(), Table.moves
        self.ranker, self.rating_model = self.only(Ranker), self.only(RatingModel)
        self.sources = [*(retriever.name for retriever in self._retrievers), "given"]

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [component for component in self.components if isinstance(component, kind)]

    def having(self, kind: type[Kind], hook: str) -> list[Kind]:
        """Those that have written the hook."""
        return [each for each in self.all(kind) if getattr(type(each), hook) is not getattr(kind, hook)]

    def only(self, kind: type[Kind]) -> Kind:
        (component,) = self.all(kind)
        return component

    @property
    def memory(self) -> Memory:
        """Good until the next fetch, which may move a table."""
        if self._memory_moves != Table.moves:
            self._memory_moves, self._memory = Table.moves, self._current_memory()
        return self._memory

    def _current_memory(self) -> Memory:
        state = self.state
        tables = state.users.cached, state.pairs.cached, state.items.cached, state.lists.cached
        own = OwnTables(*[table.cached for table in self._own_tables])
        records: Any = state.model, self.work, self.settings
        return Memory(*tables, own, *records)

    def best_items(self, request: Request) -> list[Pick]:
        picks: list[Pick] = []
        slot = self.begin(request)
        for source, given in self._rounds(request):
            self._score_round(request, slot, given, source)
            size = request.n + _SPARE
            while len(picks) < request.n and (offered := self._take_best(size)):
                picks += self.keep(request, offered)
                size *= _GROWTH
            if len(picks) >= request.n:
                break
        picks = sorted(picks[: request.n], key=_score_of, reverse=True)
        for reranker in self._stages.rerankers:
            picks = reranker.rerank(request, picks)
        return picks

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        for stage in self._stages.keeping:
            picks = stage.keep(request, picks)
        return picks

    def rank(self, request: Request, items: Keys) -> list[Pick]:
        """Orders the caller's own candidates, and drops only those that are blocked."""
        if not len(items):
            return []
        self.find_candidates(self.begin(request), items, len(self.sources) - 1, filtered=False)
        self.ranker.score(is_first=True)
        for stage in self._stages.screening:
            if stage.screens_given:
                stage.screen(request)
        return self._take_best(len(items))

    def configure(self, request: Request) -> None:
        asked = request.n, request.filters, request.viewed, request.shown, request.similarity, request.plan
        if asked != self._configured_for:
            self._configured_for = None  # in case a filter refuses the request
            settings = self._configured if request.plan.settings is None else request.plan.settings
            if settings is not self.settings:
                self.settings = settings
                self._memory = self._current_memory()
            for stage in self._filters:
                stage.configure(request)
            self._configured_for = asked

    def find_candidates(self, user_slot: int, given: Keys, source: int = 0, filtered: bool = True) -> None:
        keys = given if given is NO_KEYS else np.array(given, np.int64)
        while not _find_candidates(self.memory, int(user_slot), keys, source, filtered):
            self.state.fetch_missing()

    def begin(self, request: Request) -> int:
        """Gives the user's slot."""
        self.configure(request)
        if self._chosen_for != self._configured_for:
            self._stages, self._chosen_for = self._all_stages.applying_to(request), self._configured_for
        for stage in self._stages.beginning:
            stage.begin(request)
        if request.slot != MISSING:
            return request.slot
        return int(self.state.users.slots(np.array([request.user])).item())

    def _score_round(self, request: Request, slot: int, given: Keys, source: int) -> None:
        self.find_candidates(slot, given, source)
        if request.similarity:
            score_similarity(self.memory, request.similarity == "together")
        else:
            self.ranker.score(is_first=given is NO_KEYS)
        for stage in self._stages.screening:
            stage.screen(request)

    def _rounds(self, request: Request) -> Iterator[tuple[int, Keys]]:
        """The usual candidates, and then whatever more the retrievers have."""
        yield 0, NO_KEYS
        for source, retriever in enumerate(self._retrievers):
            for given in retriever.more(request):
                yield source, given

    def _take_best(self, most: int) -> list[Pick]:
        length = take_best(self._pools, min(most, MOST_CANDIDATES))
        items, scores, sources, maybe_seen = [column[:length].tolist() for column in self._taken]
        return list(map(Pick, items, scores, map(self.sources.__getitem__, sources), map(bool, maybe_seen)))
