"""Writes predictions.csv as the backtest goes, and keeps the few numbers that the report needs."""

from typing import IO

import msgspec
import numpy as np
import polars as pl

from reviewcore.formats.facts import take
from reviewcore.monitoring.accuracy import MODELS
from streams.replay.backtest import Outcome
from streams.replay.peer import Peer
from trainers.pipeline.rows import SERVED
from trainers.ratings.stars import FOUR_STARS

_STARS = np.arange(1, 6)


class Scoresheet:
    def __init__(self, file: IO[bytes], top: int, peer: Peer) -> None:
        self._file, self._top, self._peer = file, top, peer
        self._parts: list[pl.DataFrame] = []
        self.served_items: set[str] = set()
        self.trending_items: set[int] = set()
        file.write(b"user,item,time,rating,expected,stars" + (b",top\n" if top else b"\n"))

    def finish(self) -> pl.DataFrame:
        if not self._parts:
            return pl.DataFrame()
        return pl.concat(self._parts).with_columns(river_default=self._peer.predictions())

    def add(self, outcome: Outcome) -> None:
        scored = np.flatnonzero(outcome.steps["scored"])
        if not len(scored):
            return
        facts, steps = take(outcome.facts, scored), take(outcome.steps, scored)
        self._peer.add(facts)
        users, items = (
            [getattr(outcome.events[n], side) for n in scored.tolist()] for side in ("user", "item")
        )
        ratings, times = facts["rating"], pl.Series(facts["time"])
        written = {
            "user": users,
            "item": items,
            "time": times.cast(pl.String).str.strip_suffix(".0"),
            "rating": ratings,
            "expected": steps["means"][:, SERVED],
            "stars": steps["medians"][:, SERVED].astype(np.int8),
        }
        shares = np.maximum(0, 1 - np.abs(ratings[:, None] - _STARS))
        kept = {
            "user": facts["user"],
            "digest": facts["digest"],
            "written": facts["analysis"]["stars"] > 0,
            "time": times,
            "rating": ratings,
            "log_loss": -(shares * np.log(steps["probabilities"])).sum(axis=1).astype(np.float32),
            "liked_chance": steps["probabilities"][:, FOUR_STARS:].sum(axis=1).astype(np.float32),
            **{model: steps["means"][:, n].astype(np.float32) for n, model in enumerate(MODELS)},
            **{
                f"{model}_median": steps["medians"][:, n].astype(np.int8)
                for n, model in enumerate(MODELS[:2])
            },
        }
        if self._top:
            lists = [outcome.lists[n] for n in scored.tolist()]
            written["top"] = [msgspec.json.encode(served).decode() for served, *_ in lists]
            kept["served_rank"] = [
                rank_in(found.served, item) for item, found in zip(items, lists, strict=True)
            ]
            kept["trending_rank"] = [
                rank_in(found.trending, item)
                for item, found in zip(facts["item"].tolist(), lists, strict=True)
            ]
            self.served_items.update(*(found.served for found in lists))
            self.trending_items.update(*(found.trending for found in lists))
        pl.DataFrame(written).write_csv(self._file, include_header=False)
        self._parts.append(pl.DataFrame(kept, nan_to_null=True))


def rank_in(items: list[str] | list[int], item: object) -> int:
    """From 1, or 0 where the list lacks it."""
    return next((rank for rank, listed in enumerate(items, 1) if listed == item), 0)
