"""The components at work on one state. The server, the learner and the backtest each have one."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from reviewcore.errors import BadInput
from reviewcore.formats.records import Records
from reviewcore.settings import describe_problems
from reviewcore.state.state import State
from reviewcore.state.table import Keys
from reviewcore.system.compiled import monomorphic
from trainers.filters.indexed import IndexedFilter
from trainers.pipeline.component import Component, Filter, Ranker, RatingModel, Reranker, Retriever
from trainers.pipeline.components import COMPONENTS
from trainers.pipeline.pool import take_best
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
        self._own_tables = [state.tables[name] for name in OWN_TABLE_NAMES]
        self.components = [component(self) for component in COMPONENTS]
        self._retrievers, self._filters = self.all(Retriever), self.having(Filter, "configure")
        self._keeping, self._screens = self.having(Filter, "keep"), self.having(IndexedFilter, "screen")
        self._rerankers = self.having(Reranker, "rerank")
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
        state = self.state
        tables = state.users.cached, state.pairs.cached, state.items.cached, state.lists.cached
        own = OwnTables(*[table.cached for table in self._own_tables])
        records: Any = state.model, self.work, self.settings
        return Memory(*tables, own, *records)

    def best_items(self, request: Request) -> list[Pick]:
        picks: list[Pick] = []
        for offered in self._offers(request):
            picks += self.keep(request, offered)
            if len(picks) >= request.n:
                break
        picks = sorted(picks[: request.n], key=lambda pick: -pick.score)
        for reranker in self._rerankers:
            picks = reranker.rerank(request, picks)
        return picks

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        for stage in self._keeping:
            picks = stage.keep(request, picks)
        return picks

    def rank(self, request: Request, items: Keys) -> list[Pick]:
        """Orders the caller's own candidates, and drops only those that are blocked."""
        if not len(items):
            return []
        self.find_candidates(self.begin(request), items, len(self.sources) - 1, filtered=False)
        self.ranker.score(is_first=True)
        for stage in self._screens:
            if stage.screens_given:
                stage.screen(request)
        return [pick for picks in self._best_first(len(items)) for pick in picks]

    def configure(self, request: Request) -> None:
        self.settings = self._configured if request.plan.settings is None else request.plan.settings
        for stage in self._filters:
            stage.configure(request)

    def find_candidates(self, user_slot: int, given: Keys, source: int = 0, filtered: bool = True) -> None:
        keys = np.array(given, np.int64)
        while not _find_candidates(self.memory, int(user_slot), keys, source, filtered):
            self.state.fetch_missing()

    def begin(self, request: Request) -> int:
        """Gives the user's slot."""
        self.configure(request)
        return int(self.state.users.slots(np.array([request.user])).item())

    def _offers(self, request: Request) -> Iterator[list[Pick]]:
        """The usual candidates, best first, and then whatever more the retrievers have."""
        slot = self.begin(request)
        for source, given in self._rounds(request):
            self.find_candidates(slot, given, source)
            if request.similarity:
                score_similarity(self.memory, request.similarity == "together")
            else:
                self.ranker.score(is_first=given is NO_KEYS)
            for stage in self._screens:
                stage.screen(request)
            yield from self._best_first(request.n + _SPARE)

    def _rounds(self, request: Request) -> Iterator[tuple[int, Keys]]:
        yield 0, NO_KEYS
        for source, retriever in enumerate(self._retrievers):
            for given in retriever.more(request):
                yield source, given

    def _best_first(self, size: int) -> Iterator[list[Pick]]:
        count, sources = self.pool["count"], self.sources
        while best := take_best(self.candidates, self.logits, count, size).tolist():
            yield [Pick(item, score, sources[source], seen) for item, score, source, seen, _, _, _ in best]
            size *= _GROWTH
