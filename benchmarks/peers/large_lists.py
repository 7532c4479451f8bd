"""Peers for the lists of a large stream: trending lists, item-kNN, sequential rules and the user's own items.

They are scored on its last tenth, against every item so far. Each sees the user's history up to the event.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.peers.events import Events, gains

SCORED_SHARE = 0.1
PARTS, FIT_EVERY = 5, 256  # each part of the scored events is cut into runs of about so many
HALF_LIVES = (3, 30, 180)  # days
TIE_HALF_LIFE, TIE_WEIGHT = 30, 1e-6  # this trend orders the items that a peer cannot tell apart
# How many of the user's latest items a peer reads, and the weight that is left with each step back.
KNN_ITEMS, KNN_DECAY = 50, 0.8
RULE_ITEMS, RULE_DECAY = 5, 0.3
OWN_DECAYS = (0.7, 0.999)
KNN_SHRINKAGE = 2
RULE_STEPS = 10


def scores(events: Events) -> dict:
    start = int(len(events) * (1 - SCORED_SHARE))
    targets = events.targets(start)
    ours = events.our_gains(targets)
    peers = {name: float(gains(ranks).mean()) for name, ranks in _ranks(events, start, set(targets)).items()}
    return {
        "scored": len(ours),
        "ours": ours.mean(),
        "standard_error": ours.std() / len(ours) ** 0.5,
        "peers": peers,
        "ndcg_ratio": ours.mean() / max(peers.values()),
    }


def _ranks(events: Events, start: int, targets: set[int]) -> dict[str, list[float]]:
    items, days, size = events.items, events.days, events.item_count
    trends = {
        half_life: np.bincount(items[:start], 0.5 ** ((days[start] - days[:start]) / half_life), size)
        for half_life in HALF_LIVES
    }
    histories, ranks = defaultdict(list), defaultdict(list)
    for user, item in zip(events.users[:start], items[:start], strict=True):
        histories[user].append(item)
    known = items[:start].max() + 1
    for run in _runs(start, len(events)):
        cosines, rules = _cosines(events, run[0]), _rules(events, run[0])
        for row in run:
            item, history = items[row], histories[events.users[row]]
            for half_life, trend in trends.items():
                trend *= 0.5 ** ((days[row] - days[max(row - 1, start)]) / half_life)
            if row in targets:
                latest = np.array(history[::-1], int)
                peers = {f"trending_{life}d": trend.astype(np.float32) for life, trend in trends.items()}
                peers["item_knn"] = _summed(cosines, latest[:KNN_ITEMS], KNN_DECAY)
                peers["rules"] = _summed(rules, latest[:RULE_ITEMS], RULE_DECAY)
                for decay in OWN_DECAYS if events.has_repeats else ():
                    peers[f"own_items_{decay}"] = np.bincount(latest, decay ** np.arange(len(latest)), size)
                ties = TIE_WEIGHT * peers[f"trending_{TIE_HALF_LIFE}d"]
                for name, score in peers.items():
                    score = (score + ties)[:known]
                    score[latest[:1] if events.has_repeats else latest] = -np.inf
                    ranks[name].append((score >= score[item]).sum() if item < known else np.inf)
            for trend in trends.values():
                trend[item] += 1
            history.append(item)
            known = max(known, item + 1)
    return ranks


def _runs(start: int, end: int) -> Iterator[NDArray[np.int64]]:
    for part in np.split(np.arange(end), np.linspace(start, end, PARTS, endpoint=False).astype(int))[1:]:
        yield from np.array_split(part, max(1, len(part) // FIT_EVERY))


def _summed(matrix: sparse.csr_array, latest: NDArray[np.int64], decay: float) -> NDArray[np.floating]:
    return matrix[latest].T @ decay ** np.arange(len(latest), dtype=np.float32)


def _cosines(events: Events, until: int) -> sparse.csr_array:
    cells, shape = (events.users[:until], events.items[:until]), (events.users.max() + 1, events.item_count)
    counts = sparse.csr_array((np.ones(until, np.float32), cells), shape)
    scale = sparse.diags_array(1 / np.sqrt(counts.sum(0) + KNN_SHRINKAGE))
    return (scale @ (counts.T @ counts) @ scale).tocsr()


def _rules(events: Events, until: int) -> sparse.csr_array:
    """Sequential rules (Ludewig and Jannach 2018): an item that comes n steps after another counts 1 / n."""
    order = np.argsort(events.users[:until], kind="stable")
    users, items, shape = events.users[order], events.items[order], (events.item_count,) * 2
    return sum(
        sparse.csr_array(((users[n:] == users[:-n]) / n, (items[:-n], items[n:])), shape, np.float32)
        for n in range(1, RULE_STEPS + 1)
    )
