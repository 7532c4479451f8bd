"""Peers for the lists of a small catalogue: popularity, trending lists, item-kNN and EASE."""

import math
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.peers.events import Events, gains

MOST_ITEMS = 8000  # item-kNN and EASE hold dense item-by-item matrices
HALF_LIVES = (7, 30, 180)  # days
EASE_PENALTIES = (30, 300)
EASE_FITS = 20
TIE_WEIGHT = 1e-7  # of the slowest trend, which orders the items that a peer cannot tell apart


def scores(events: Events) -> dict:
    targets = events.targets(events.warm_up)
    peers = {name: float(gains(ranks).mean()) for name, ranks in _ranks(events, set(targets)).items()}
    ours = float(events.our_gains(targets).mean())
    return {"ndcg_at_10_of_liked": {"ours": ours, **peers}, "ndcg_ratio": ours / max(peers.values())}


def _ranks(events: Events, targets: set[int]) -> dict[str, list[float]]:
    """Of each target, among the items that have been reviewed so far, but not by its user."""
    size = events.item_count
    counts, together = np.zeros(size), np.zeros((size, size), np.float32)
    trends = {half_life: np.zeros(size) for half_life in HALF_LIVES}
    fit_at = set(np.linspace(events.warm_up, len(events), EASE_FITS, endpoint=False).astype(int))
    waits = np.diff(events.days, prepend=events.days[0])
    histories, ranks, eased = defaultdict(list), defaultdict(list), {}
    for row, (user, item) in enumerate(zip(events.users, events.items, strict=True)):
        history = histories[user]
        for half_life, trend in trends.items():
            trend *= 0.5 ** (waits[row] / half_life)
        if row in fit_at:
            eased = {penalty: _ease(events, row, penalty) for penalty in EASE_PENALTIES}
        if row in targets:
            norms, ties = np.sqrt(counts + 1), TIE_WEIGHT * trends[max(HALF_LIVES)]
            peers = {
                "popularity": counts + ties,
                "item_knn": (together[history] / norms[history, None]).sum(0) / norms + ties,
                **{f"trending_{half_life}d": trend for half_life, trend in trends.items()},
                **{f"ease_{penalty}": weights[history].sum(0) + ties for penalty, weights in eased.items()},
            }
            candidates = counts > 0
            candidates[history] = False
            for name, score in peers.items():
                ranks[name].append(
                    _middle_rank(score[candidates], score[item]) if candidates[item] else math.inf
                )
        together[item, history] += 1
        together[history, item] += 1
        history.append(item)
        for tally in (counts, *trends.values()):
            tally[item] += 1
    return ranks


def _middle_rank(scores: NDArray[np.floating], own: float) -> int:
    return math.ceil((scores > own).sum() + (scores == own).sum() / 2)


def _ease(events: Events, until: int, penalty: float) -> NDArray[np.float32]:
    """EASE (Steck 2019): B = -P / diag(P), where P = (XᵀX + penalty · I)⁻¹. No list reads its diagonal."""
    reviewed = sparse.csr_array((np.ones(until, np.float32), (events.users[:until], events.items[:until])))
    known = reviewed.shape[1]
    inverse = np.linalg.inv((reviewed.T @ reviewed).toarray() + penalty * np.eye(known, dtype=np.float32))
    return np.pad(-inverse / np.diag(inverse), (0, events.item_count - known))
