"""Finds the list that earned each event. Every row that it gives adds an `amount` to one `outcome`."""

import polars as pl

from reviewcore.archive.served import CREDITS, ServedLists, times_of
from reviewcore.formats.facts import Kind

EVENT_COLUMNS = ("sequence", "kind", "time", "logged", "user", "item", "request", "value", "visitor")
_CREDITED = {Kind.VIEW.value: "clicks", Kind.CART.value: "carts", Kind.PURCHASE.value: "purchases"}
_INTERACTIONS = [*_CREDITED, Kind.REVIEW.value, Kind.SEEN.value]
# An event's time may be cut to whole seconds, which could put it before its list.
_ROUNDING_SECONDS = 1.0
_MOST_VALUE = 1e15  # so that no event can make a sum infinite for good
_OF_LIST = ("request", "shown", "user", "placement", "experiment", "variant", "unit")
_OF_PLACE = (*_OF_LIST, "item", "source", "position")
_IS_PURCHASE = pl.col("kind") == Kind.PURCHASE.value


def places(lists: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each item of each list."""
    lengths = pl.col("items").list.len()
    return (
        lists.filter(lengths > 0)
        .with_columns(position=pl.int_ranges(pl.col("skipped") + 1, pl.col("skipped") + 1 + lengths))
        .explode("items", "sources", "position")
        .rename({"items": "item", "sources": "source"})
        .with_columns(pl.col("position").cast(pl.Int32))
    )


class Crediting:
    """For one batch of archived events."""

    def __init__(self, served: ServedLists, archived: pl.DataFrame, seconds: float) -> None:
        """Without an id, an event is credited for so many `seconds` after a list."""
        self._served, self._seconds = served, seconds
        # A backfill is older than every list, and so costs next to nothing.
        is_recent = pl.col("time") + _ROUNDING_SECONDS >= served.lists.earliest()
        may_count = pl.col("kind").is_in(_INTERACTIONS) & (is_recent | pl.col("request").is_not_null())
        self._events = archived.filter(may_count).select(
            *("sequence", "kind", "item", pl.col("value").clip(upper_bound=_MOST_VALUE)),
            time=pl.min_horizontal(pl.col("time") + _ROUNDING_SECONDS, "logged"),
            actor="user",
            named="request",
        )
        self._since = self._events.select(pl.min("time").fill_null(0)).item() - seconds

    def credits(self) -> pl.DataFrame:
        if self._events.is_empty():
            return pl.DataFrame(schema=CREDITS)
        events = self._with_visitors()
        theirs = (
            self._served.lists.since(self._since).filter(_among("user", events)).rename({"time": "shown"})
        )
        found = [*self._earned(events, theirs), *self._hits(events, theirs), *self._spent(events, theirs)]
        rows = pl.concat([each.select(CREDITS.names()).cast(CREDITS) for each in found])
        return rows.sort("sequence", maintain_order=True)

    def _with_visitors(self) -> pl.DataFrame:
        """Each event once for every id under which its actor may have been shown a list: `user`."""
        visitors = self._served.visitors.after(0).select(actor="user", user="visitor")
        known = visitors.filter(_among("actor", self._events)).unique().collect()
        return pl.concat([self._events.with_columns(user="actor"), self._events.join(known, "actor")])

    def _earned(self, events: pl.DataFrame, theirs: pl.LazyFrame) -> list[pl.DataFrame]:
        """By the event's id, or else the list where its user last clicked the item, or else last saw it."""
        events = events.filter(pl.col("kind").is_in(list(_CREDITED)))
        named = self._by_id(events)
        shown = places(theirs).filter(_among("item", events)).select(_OF_PLACE).collect(engine="streaming")
        seen = self._latest(events, shown.with_columns(by="user", at="shown"), "item")
        is_view = pl.col("kind") == Kind.VIEW.value
        views = _first_choice(named.filter(is_view), seen.filter(is_view))
        clicked = self._served.credits.since(self._since).filter(pl.col("outcome") == "clicks")
        touches = [clicked.filter(_among("actor", events, "user")).collect(), views]
        touched = pl.concat([each.select(*_OF_PLACE, by="actor", at="time") for each in touches])
        rows = _first_choice(views, named, self._latest(events.filter(~is_view), touched, "item"), seen)
        rows = rows.with_columns(outcome=pl.col("kind").replace_strict(_CREDITED, return_dtype=pl.String))
        bought = rows.filter(_IS_PURCHASE)
        return [
            self._once(rows.filter(~_IS_PURCHASE), "request", "item", "outcome").with_columns(amount=1),
            bought.with_columns(amount=1),
            _adding(bought, "value", pl.col("value")),
        ]

    def _by_id(self, events: pl.DataFrame) -> pl.DataFrame:
        named = events.filter(pl.col("user") == pl.col("actor")).drop("user").drop_nulls("named")
        lists = self._served.lists.around(times_of(named["named"])).filter(_among("request", named, "named"))
        shown = places(lists).rename({"time": "shown"}).select(_OF_PLACE).collect()
        return named.with_columns(request="named").join(shown, ["request", "item"])

    def _hits(self, events: pl.DataFrame, theirs: pl.LazyFrame) -> list[pl.DataFrame]:
        """Only the first event after a user's latest list tests it."""
        lists = theirs.filter("is_recommendation").select(*_OF_LIST, "items", "trending").collect()
        rows = self._latest(events, lists.with_columns(by="user", at="shown"))
        rows = self._once(_of_whole_list(rows).with_columns(outcome=pl.lit("followed")), "request", "outcome")
        trending = (
            pl.col("trending").str.json_decode(pl.List(pl.String)).list.head(pl.col("items").list.len())
        )
        return [
            rows.with_columns(amount=1),
            _adding(rows, "hits", pl.col("items").list.contains(pl.col("item"))),
            _adding(rows, "trending_hits", trending.list.contains(pl.col("item"))),
        ]

    def _spent(self, events: pl.DataFrame, theirs: pl.LazyFrame) -> list[pl.DataFrame]:
        """An experiment counts every purchase, or a variant would win by listing what sells anyway."""
        lists = theirs.filter(pl.col("experiment").is_not_null()).select(*_OF_LIST, by="user", at="shown")
        rows = _of_whole_list(self._latest(events.filter(_IS_PURCHASE), lists.collect()))
        return [_adding(rows, "orders", pl.lit(1)), _adding(rows, "spent", pl.col("value"))]

    def _latest(self, events: pl.DataFrame, touches: pl.DataFrame, *same: str) -> pl.DataFrame:
        """Joins each event to the last touch, `at` a time and `by` a user, that came shortly before it."""
        rows = (
            events.rename({"user": "by"})
            .sort("time")
            .join_asof(
                touches.sort("at", maintain_order=True),
                left_on="time",
                right_on="at",
                by=["by", *same],
                tolerance=self._seconds,
                check_sortedness=False,
            )
        )
        return rows.drop_nulls("request").sort("at").unique("sequence", keep="last").drop("by", "at")

    def _once(self, rows: pl.DataFrame, *key: str) -> pl.DataFrame:
        """Without those that repeat an earlier credit."""
        if rows.is_empty():
            return rows
        earlier = self._served.credits.since(rows.select(pl.min("shown")).item() - self._seconds)
        known = earlier.filter(_among("request", rows)).select(key).collect()
        return rows.sort("sequence").unique(key, keep="first").join(known, key, how="anti")


def _among(column: str, rows: pl.DataFrame, theirs: str | None = None) -> pl.Expr:
    return pl.col(column).is_in(rows[theirs or column].unique().implode())


def _first_choice(*choices: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(choices, how="diagonal").unique("sequence", keep="first")


def _of_whole_list(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(source=None, position=None)


def _adding(rows: pl.DataFrame, outcome: str, amount: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(outcome=pl.lit(outcome), amount=amount.cast(pl.Float64))
    return rows.filter(pl.col("amount") > 0)
