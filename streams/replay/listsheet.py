"""Writes lists.csv as the backtest goes, and scores those lists."""

import math
from typing import IO, Any

import msgspec
import polars as pl

from reviewcore.contract.events import Cart, Purchase, View
from streams.replay.backtest import Outcome
from streams.replay.report import WARM_UP
from streams.replay.scoresheet import rank_in

_COLUMNS = ("user", "item", "time", "kind", "top")


class ListSheet:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ranks: dict[str, list[int]] = {"served": [], "trending": []}
        file.write(",".join(_COLUMNS).encode() + b"\n")

    def add(self, outcome: Outcome) -> None:
        rows = []
        for n, lists in outcome.lists.items():
            event = outcome.events[n]
            if isinstance(event, View | Cart | Purchase):
                top = msgspec.json.encode(lists.served).decode()
                rows.append((event.user, event.item, event.time, event.__struct_config__.tag, top))
                if not lists.is_repeat:
                    self._ranks["served"].append(rank_in(lists.served, event.item))
                    self._ranks["trending"].append(rank_in(lists.trending, int(outcome.facts["item"][n])))
        if rows:
            frame = pl.DataFrame(rows, _COLUMNS, orient="row")
            times = pl.col("time").cast(pl.String).str.strip_suffix(".0")
            frame.with_columns(times).write_csv(self._file, include_header=False)

    def figures(self) -> dict[str, Any]:
        """After the warm-up, and without the events that repeat their user's latest item."""
        figures = {}
        for name, ranks in self._ranks.items():
            if scored := ranks[int(len(ranks) * WARM_UP) :]:
                hits = [rank for rank in scored if rank]
                ndcg = sum(1 / math.log2(rank + 1) for rank in hits) / len(scored)
                figures[name] = {"events": len(scored), "ndcg": ndcg, "hit_rate": len(hits) / len(scored)}
        return {"behaviour": figures} if figures else {}
