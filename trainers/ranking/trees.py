"""The periodic ranker, which reorders the online ranker's best candidates."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from pydantic import Field

from reviewcore.formats.records import Vector
from reviewcore.monitoring.accuracy import LIVE_SECONDS
from reviewcore.settings.section import Section
from reviewcore.state.keys import tower_head_cell
from reviewcore.state.table import Keys
from reviewcore.system.compiled import brief, inner
from reviewcore.system.top_k import best_positions
from trainers.pipeline.component import part_in
from trainers.pipeline.shop import Shop, Update, Work
from trainers.profiles.seeds import seeds_of
from trainers.ranking import forest
from trainers.ranking.examples import SHORTLIST, columns_hash, log_example
from trainers.ranking.forest import Forest, Table
from trainers.ranking.linear import (
    Columns,
    LinearRanker,
    RankerCounts,
    Widths,
    columns_in_use,
    example_of,
    is_sampled,
    ranker_counts_of,
)
from trainers.ratings.gate import record_gain
from trainers.ratings.tower_slots import RANKER_SLOTS, TowerState, slots_in, version_mark

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

# What the trees see of a candidate before its features. The first is what they add to.
CONTEXT = ("linear.lead", "linear.place", "linear.share", "user.seeds", "user.items", "user.absence")
LEAD, _PLACE, _SHARE, _SEEDS, _ITEMS, _ABSENCE = range(len(CONTEXT))
_FIRST_FEATURE = len(CONTEXT)
_JUDGED_PLACES = 10
_ACTIVE = TowerState.ACTIVE.value
# Trees need more examples than the linear ranker uses. Those are taken where they slow no flood of events.
_EXTRA_SHARE, _SECONDS_BETWEEN_EXTRA = 0.5, 0.02
# A challenger has newer data, so it need only be surely better than this share of the champion's gain.
_RETAINED_GAIN = 0.5

_linear_pauses, _linear_predict = LinearRanker.pauses, LinearRanker.predict


class RankerSettings(Section):
    trees: bool = Field(True, description="Let the tree ranker serve, once it has won.")


@brief
def _shortlist(works: Vector[Work], columns: Columns, widths: Widths) -> tuple[Keys, Table, int]:
    """The best candidates in order, a row for each, and how many of its columns are in use."""
    work = works[0]
    pool, seeds, used = work.pool, seeds_of(work), columns_in_use(work, widths)
    best: Any = np.empty(SHORTLIST, np.int64)
    length = best_positions(pool.logits, pool.count, SHORTLIST, best)
    rows = np.zeros((length, _FIRST_FEATURE + len(columns)), np.float32)
    for place in range(length):
        n, row = best[place], rows[place]
        row[LEAD], row[_PLACE] = pool.logits[n] - pool.logits[best[0]], place
        row[_SHARE] = math.log(pool.candidates[n].score + 1e-30)
        row[_SEEDS], row[_ITEMS] = seeds.count, seeds.met
        row[_ABSENCE] = math.log1p(seeds.absence) * (seeds.met > 0)
        for column in range(used):
            row[_FIRST_FEATURE + column] = columns[column, n]
    return best[:length], rows, _FIRST_FEATURE + used


@brief
def _rescore(works: Vector[Work], shortlist: Keys, gains: Table) -> None:
    """The shortlist keeps its share of the chance, and shares it out anew."""
    pool, before, after = works[0].pool, 1e-300, 1e-300
    for place in range(len(shortlist)):
        before += pool.candidates[shortlist[place]].score
        after += pool.candidates[shortlist[place]].score * math.exp(gains[place])
    for place in range(len(shortlist)):
        gain = gains[place] + math.log(before / after)
        pool.logits[shortlist[place]] += gain
        pool.candidates[shortlist[place]].score *= math.exp(gain)


def _dcg(place: int) -> float:
    return 1 / math.log2(place + 2) if place < _JUDGED_PLACES else 0.0


class TreeRanker(LinearRanker):
    """LambdaMART (Burges 2010) on top of the linear ranker, for its best 32 candidates:

        logit(j) = linear logit(j) + Σ_trees tree(features(j))

    The trainer fits the trees on logged examples. They serve only as a champion: the towers' gate judges
    them, by their NDCG at 10 on later examples. Until then the linear ranker serves alone.
    """

    settings = RankerSettings

    def __init__(self, pipeline: "Pipeline") -> None:
        super().__init__(pipeline)
        self.names = [*CONTEXT, *self.weights.names]
        self._hash, self._slots = columns_hash(self.names), slots_in(self.state)
        self._states, self._versions = self._slots["state"], self._slots["version"]
        self._ranker_states = self._states[RANKER_SLOTS.start : RANKER_SLOTS.stop]
        self._forests: dict[int, tuple[int, Forest | None]] = {}  # by slot, with the version

    @property
    def logged(self) -> int:
        """How many examples there have been."""
        return int(part_in(self.state.model, RankerCounts)["logged"].item())

    def score(self, is_first: bool) -> None:
        super().score(is_first)
        if _ACTIVE in (states := self._ranker_states.tolist()):
            trees = self._served(RANKER_SLOTS[states.index(_ACTIVE)])
            if trees:
                self._apply(trees)

    def warm_up(self) -> None:
        self._apply(Forest.blank(0))
        record_gain(np.zeros_like(self._slots), RANKER_SLOTS[0], 0.0)

    @staticmethod
    @inner
    def pauses(shop: Shop, update: Update) -> bool:
        """A backtest that observes an event stands for live traffic."""
        fact, step, user, _, _ = update
        if _linear_pauses(shop, update):
            return True
        is_due = fact.time >= ranker_counts_of(shop.model).extra_time + _SECONDS_BETWEEN_EXTRA
        is_wanted = step.observed or (is_due and fact.logged - fact.time <= LIVE_SECONDS)
        has_history = user.interactions + user.signals > 0
        example_of(step).is_extra = is_wanted and has_history and is_sampled(shop.model, update, _EXTRA_SHARE)
        return example_of(step).is_extra

    @staticmethod
    @inner
    def predict(shop: Shop, update: Update) -> None:
        _linear_predict(shop, update)
        if example_of(update.step).is_extra:
            ranker_counts_of(shop.model).extra_time = update.fact.time

    def learn_choice(self, chosen: int, is_used: bool) -> None:
        """An example says something of the trees only if the chosen item is on the shortlist."""
        super().learn_choice(chosen, is_used)
        shortlist, rows, width = _shortlist(self.pipeline.works, self.columns, self.widths)
        items = self.pipeline.candidates["item"][shortlist].tolist()
        if len(items) == SHORTLIST and chosen in items:
            log_example(self.state, self.logged, self._hash, rows[:, :width], items.index(chosen))
            part_in(self.state.model, RankerCounts)["logged"] += 1
            if not self.state.head.upgrade:  # or they would be judged on what they were fitted to
                self._judge(rows, items.index(chosen))

    def _apply(self, trees: Forest) -> None:
        shortlist, rows, _ = _shortlist(self.pipeline.works, self.columns, self.widths)
        _rescore(self.pipeline.works, shortlist, forest.predict(trees, rows))

    def _judge(self, rows: Table, chosen: int) -> None:
        """The champion must beat the linear ranker, and the challenger pass a test of non-inferiority."""
        baseline = _dcg(chosen)
        states = [(slot, self._states.item(slot)) for slot in RANKER_SLOTS]
        for wanted in (TowerState.ACTIVE, TowerState.SHADOW):
            for slot, state in states:
                if state == wanted and (trees := self._forest(slot)):
                    logits = rows[:, LEAD] + forest.predict(trees, rows)
                    earned = _dcg(int(np.count_nonzero(logits > logits[chosen])))
                    record_gain(self._slots, slot, earned - baseline)
                    baseline += _RETAINED_GAIN * (earned - baseline)

    def _served(self, slot: int) -> Forest | None:
        return self._forest(slot) if part_in(self.pipeline.settings, RankerSettings)["trees"].item() else None

    def _forest(self, slot: int) -> Forest | None:
        version = self._versions.item(slot)
        known, trees = self._forests.get(slot, (0, None))
        if known != version:
            (head,), mark = self.state.read([tower_head_cell(slot)]), version_mark(version)
            if not (head and head.startswith(mark)):
                return None
            trees = Forest.of(safetensors.numpy.load(head[len(mark) :]), self.names)
            self._forests[slot] = version, trees
        return trees
