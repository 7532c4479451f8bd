"""Brings the summaries up to date with the tables. Each says what it holds, so nothing is added twice."""

import polars as pl

from reviewcore.archive.served import Added, ServedLists
from reviewcore.contract.steering import KEPT_EXPERIMENTS, MAX_PLACEMENTS
from trainers.outcomes.crediting import places

DAY = 86_400
LAST_POSITION = 21  # stands for all from there on
# Any caller can name a placement, so the names after these many are counted together.
_MOST_PLACEMENTS, _OTHER = 2 * MAX_PLACEMENTS, "other"
_OF_EXPERIMENTS_ONLY = ("orders", "spent")
_OF_UNITS = ("clicks", *_OF_EXPERIMENTS_ONLY)


def add_up(served: ServedLists) -> None:
    now = Added(served.lists.latest().last, served.credits.latest().last)
    for summary, updated in (
        (served.totals, _totals),
        (served.units, _units),
        (served.last_shown, _last_shown),
    ):
        rows, added = summary.read()
        if added != now:
            summary.write(
                updated(rows, served.lists.after(added.lists), served.credits.after(added.credits)), now
            )


def _totals(old: pl.DataFrame, lists: pl.LazyFrame, credits: pl.LazyFrame) -> pl.DataFrame:
    """An event counts on the day of its list. Rows about whole lists have no source or position."""
    lists = lists.select("placement", "items", "sources", "skipped", day=_day("time"))
    position = pl.col("position").clip(upper_bound=LAST_POSITION)
    credits = credits.filter(~pl.col("outcome").is_in(_OF_EXPERIMENTS_ONLY))
    new = pl.concat(
        [
            _counted(lists, "lists", "day", "placement"),
            _counted(places(lists).with_columns(position), "items", "day", "placement", "source", "position"),
            credits.select("placement", "source", position, "outcome", "amount", day=_day("shown")),
        ],
        how="diagonal_relaxed",
    ).collect(engine="streaming")
    names = pl.concat([old["placement"], new["placement"]]).unique(maintain_order=True).head(_MOST_PLACEMENTS)
    placement = (
        pl.when(pl.col("placement").is_in(names.implode())).then("placement").otherwise(pl.lit(_OTHER))
    )
    return _summed(old, new.with_columns(placement))


def _units(old: pl.DataFrame, lists: pl.LazyFrame, credits: pl.LazyFrame) -> pl.DataFrame:
    shown = _counted(lists.drop_nulls("unit"), "lists", "experiment", "variant", "unit")
    earned = credits.drop_nulls("unit").filter(pl.col("outcome").is_in(_OF_UNITS))
    rows = _summed(old, *(each.select(old.columns).collect() for each in (shown, earned)))
    return rows.filter(
        pl.col("experiment").is_in(pl.col("experiment").unique().top_k(KEPT_EXPERIMENTS).implode())
    )


def _last_shown(old: pl.DataFrame, lists: pl.LazyFrame, _: pl.LazyFrame) -> pl.DataFrame:
    new = lists.select(item="items", day=_day("time")).explode("item").drop_nulls()
    return pl.concat([old.lazy(), new]).group_by("item").agg(pl.max("day")).collect(engine="streaming")


def _day(column: str) -> pl.Expr:
    return (pl.col(column) // DAY).cast(pl.Int32)


def _counted(rows: pl.LazyFrame, outcome: str, *key: str) -> pl.LazyFrame:
    return rows.group_by(key).agg(amount=pl.len().cast(pl.Float64)).with_columns(outcome=pl.lit(outcome))


def _summed(*parts: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(parts, how="diagonal_relaxed").group_by(pl.exclude("amount")).agg(pl.sum("amount"))
