"""Why each item is on a list. It finds the candidates again, so that other lists pay nothing for it."""

import numpy as np

from reviewcore.contract.answers import Debug
from reviewcore.state.weights import Floats
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.request import NO_KEYS, Pick, Request
from trainers.ranking.linear import LinearRanker
from trainers.steering.pins import PINNED

MOST_FEATURES = 5
_LEAST_EFFECT = 0.005


def describe(pipeline: Pipeline, request: Request, picks: list[Pick]) -> list[Debug]:
    ranker, items = pipeline.only(LinearRanker), np.array([pick.item for pick in picks], np.int64)
    slot, usual = pipeline.begin(request), None
    found: dict[int, tuple[int, Floats]] = {}
    for given in (NO_KEYS, items):
        ranker.columns[:] = 0  # those that do not apply to this user are left as they are
        pipeline.find_candidates(slot, given, len(pipeline.sources) - 1, filtered=given is NO_KEYS)
        candidates = pipeline.candidates[: pipeline.pool["count"]]
        terms = ranker.columns[:, : len(candidates)].T * ranker.weights.values
        usual = terms.sum(axis=0) / max(len(terms), 1) if usual is None else usual
        for n in np.flatnonzero(np.isin(candidates["item"], items)):
            offered_by = int(pipeline.pool["entries"]["sources"][candidates["entry"][n]])
            found.setdefault(int(candidates["item"][n]), (offered_by, terms[n] - usual))
    described = []
    for pick in picks:
        offered_by, effects = found[pick.item]
        retrievers = [name for n, name in enumerate(pipeline.sources[:-1]) if offered_by >> n & 1]
        sources = [pick.source] if request.plan.trending_only else [pick.source, *retrievers]
        is_ranked = not (request.similarity or request.plan.trending_only)
        features = _main(ranker.weights.names, effects) if is_ranked else {}
        described.append(Debug([*dict.fromkeys(sources)], features, _rules(pipeline, request, pick)))
    return described


def _rules(pipeline: Pipeline, request: Request, pick: Pick) -> list[str]:
    plan = request.plan
    if not plan.matches:
        return []
    (matched,) = plan.matches.of(pipeline.state.items.slots(np.array([pick.item])))
    touching = (rule for number, rule in plan.rules.items() if matched[number])
    return [rule.name for rule in touching if rule.action != "pin" or pick.source == PINNED]


def _main(names: list[str], effects: Floats) -> dict[str, float]:
    largest = np.argsort(-np.abs(effects), kind="stable")[:MOST_FEATURES]
    return {names[n]: round(float(effects[n]), 3) for n in largest if abs(effects[n]) >= _LEAST_EFFECT}
