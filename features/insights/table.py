"""Every standing review's stars, aspects and quotes, as columns that follow the accepted events."""

from collections import defaultdict
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from features.insights.catalogue import Catalogue
from features.insights.excerpts import Excerpts
from features.insights.numbering import Keys, Numbering, Numbers
from reviewcore.archive.rows import WORDS, facts_in
from reviewcore.formats.facts import QUOTES, SENTIMENT_SCALE, Kind, Records, take
from reviewcore.settings.text import MAX_ASPECTS

# What the table reads of the archive's rows.
COLUMNS = ("sequence", "kind", "item", "title", "text", "time", "categories", "subject", "body", "facts")
HIDING = "quotes"  # the subject of the directives that hide them

_OF_PAIRS = (Kind.REVIEW, Kind.REANALYSIS, Kind.DELETE_REVIEW, Kind.DIRECTIVE)
_RELEVANT_KINDS = [kind.value for kind in (*_OF_PAIRS, Kind.ITEM, Kind.DELETE_USER)]
_GROWTH = 1.25
_ODD = np.int64(0x5851F42D4C957F2D)  # keeps a pair's key apart from that of its mirror image


class Hiding(msgspec.Struct):
    """A directive's body. It holds no text of the review, which may have to be erased."""

    hidden: bool
    quote: int | None = None  # the id_key of its text; with None, all those of the directive's user


class ReviewTable:
    """One row for each pair of a user and an item. An edit or a re-analysis overwrites it."""

    def __init__(self) -> None:
        self.through = 0  # the sequence of the last event
        self.latest_time = 0.0  # of any event
        self.catalogue, self.excerpts = Catalogue(), Excerpts()
        self.hidden_quotes: defaultdict[int, set[int]] = defaultdict(set)  # by item
        self._pairs = Numbering()

        self.stands = np.zeros(0, np.bool_)
        self.sequence = np.zeros(0, np.int64)  # of the event that brought the standing version
        self.arrival = np.zeros(0, np.int64)  # and of the one that brought the review, before any edit
        self.is_verified = np.zeros(0, np.bool_)
        self.time = np.zeros(0, np.float64)
        self.user = np.zeros(0, np.int64)
        self.item = np.zeros(0, np.int32)  # its number in the catalogue
        self.digest = np.zeros(0, np.int32)  # the low half
        self.half_stars = np.zeros(0, np.uint8)  # as given, or else as the text reads
        self.is_written = np.zeros(0, np.bool_)
        self.sentiment = np.zeros(0, np.int8)  # of the text, or else of the stars; times SENTIMENT_SCALE
        self.revision = np.zeros(0, np.uint32)
        self.is_hidden = np.zeros(0, np.bool_)  # an admin has hidden all its quotes
        self.quote_aspects = np.zeros((0, QUOTES), np.uint8)
        self.quote_sentiments = np.zeros((0, QUOTES), np.int8)  # 0 where there is no quote
        self.extents = np.zeros((0, 2), np.int64)  # in the excerpts
        # By aspect slot. A slot that no review mentions takes no memory.
        self.mentions: dict[int, NDArray[np.uint8]] = {}
        self.aspect_sentiment: dict[int, NDArray[np.int16]] = {}

    def row_of(self, user: int, item: int) -> int:
        """By their id_keys. -1 where there is none."""
        return int(self._pairs.find(_pair_keys(np.array([user]), np.array([item])))[0])

    def apply(self, events: pl.DataFrame) -> None:
        """Takes rows of the archive, in order. After a failure they may be given again."""
        events = events.slice(int(events["sequence"].search_sorted(self.through, "right")))
        if events.is_empty():
            return
        relevant = events.filter(pl.col("kind").is_in(_RELEVANT_KINDS))
        if not relevant.is_empty():
            self._apply(relevant)
        self.through = events["sequence"][-1]

    def _apply(self, events: pl.DataFrame) -> None:
        facts = facts_in(events)
        kinds = facts["kind"].copy()
        items = self.catalogue.add(events, facts["item"])
        of_pair = np.isin(kinds, _OF_PAIRS) & (facts["user"] != 0)
        rows = np.full(len(facts), -1, np.int32)
        rows[of_pair] = self._pairs.add(_pair_keys(facts["user"][of_pair], facts["item"][of_pair]))
        self._make_room(self._pairs.count)
        self.user[rows[of_pair]], self.item[rows[of_pair]] = facts["user"][of_pair], items[of_pair]

        erasures = np.flatnonzero(kinds == Kind.DELETE_USER)
        erased = np.flatnonzero(np.isin(self.user, facts["user"][erasures])) if len(erasures) else erasures
        # What an erasure would take away in this same batch is never put in.
        if len(erasures):
            kinds[_precedes_erasure(facts["user"], erasures)] = 0
        arrivals, repeats = self._arrivals_and_repeats(facts, kinds, rows, erased)
        kinds[repeats] = 0  # as in the state, the first stands

        versions = _last_of_each(rows, (kinds == Kind.REVIEW) | (kinds == Kind.DELETE_REVIEW))
        readings = _last_of_each(rows, np.isin(kinds, (Kind.REVIEW, Kind.REANALYSIS, Kind.DELETE_REVIEW)))
        analyses = take(facts, readings)["analysis"]
        documents = events.select(WORDS.fill_null("")).to_series().gather(readings)
        extents = self.excerpts.add(documents, analyses["quotes"])

        self.excerpts.wipe(self.extents[np.concatenate([erased, rows[readings]])])
        self.stands[erased] = self.is_hidden[erased] = self.extents[erased] = 0
        self.arrival[rows[arrivals]] = facts["sequence"][arrivals]
        self.latest_time = max(self.latest_time, float(facts["time"].max()))
        self._put_versions(rows[versions], take(facts, versions))
        self._put_analyses(rows[readings], analyses, extents)
        for at in np.flatnonzero(kinds == Kind.DIRECTIVE).tolist():
            if events["subject"][at] == HIDING:
                self._hide(msgspec.json.decode(events["body"][at], type=Hiding), items[at], rows[at])

    def _arrivals_and_repeats(
        self, facts: Records, kinds: Records, rows: Numbers, erased: Keys
    ) -> tuple[Keys, Keys]:
        """The reviews that come where none stands, and those that only give the standing one a later time."""
        versions = np.flatnonzero((kinds == Kind.REVIEW) | (kinds == Kind.DELETE_REVIEW))
        versions = versions[np.argsort(rows[versions], kind="stable")]
        own, is_review = rows[versions], kinds[versions] == Kind.REVIEW
        digests = facts["digest"][versions].astype(np.int32)
        stood, old_digests = self.stands[own] & ~np.isin(own, erased), self.digest[own]
        for before, within_batch in ((stood, is_review), (old_digests, digests)):
            np.copyto(before[1:], within_batch[:-1], where=own[1:] == own[:-1])
        return versions[is_review & ~stood], versions[is_review & stood & (digests == old_digests)]

    def _put_versions(self, rows: Numbers, facts: Records) -> None:
        rating, analysis = facts["rating"], facts["analysis"]
        self.stands[rows] = facts["kind"] == Kind.REVIEW
        self.sequence[rows], self.time[rows] = facts["sequence"], facts["time"]
        self.is_verified[rows] = facts["verified"]
        self.digest[rows] = facts["digest"].astype(np.int32)
        self.half_stars[rows] = np.rint(2 * np.where(rating > 0, rating, analysis["stars"]))
        self.is_written[rows] = is_written = analysis["stars"] > 0
        sentiment = np.where(is_written, analysis["sentiment"], (rating - 3) / 2 * (rating > 0))
        self.sentiment[rows] = np.rint(sentiment * SENTIMENT_SCALE)

    def _put_analyses(self, rows: Numbers, analyses: Records, extents: NDArray[np.int64]) -> None:
        quotes = analyses["quotes"]
        self.revision[rows], self.extents[rows] = analyses["revision"], extents
        self.quote_aspects[rows] = quotes["aspect"]
        self.quote_sentiments[rows] = quotes["sentiment"] * (quotes["length"] > 0)
        is_mentioned = np.asarray(analyses["mentions"].any(axis=0))
        for slot in range(MAX_ASPECTS):
            if is_mentioned[slot] and slot not in self.mentions:
                self.mentions[slot] = np.zeros(len(self.stands), np.uint8)
                self.aspect_sentiment[slot] = np.zeros(len(self.stands), np.int16)
            if slot in self.mentions:
                self.mentions[slot][rows] = analyses["mentions"][:, slot]
                self.aspect_sentiment[slot][rows] = analyses["aspect_sentiment"][:, slot]

    def _hide(self, hiding: Hiding, item: int, row: int) -> None:
        if hiding.quote is None:
            self.is_hidden[row] = hiding.hidden
        elif hiding.hidden:
            self.hidden_quotes[item].add(hiding.quote)
        else:
            self.hidden_quotes[item].discard(hiding.quote)

    def _make_room(self, rows: int) -> None:
        if rows > len(self.stands):
            for columns in (vars(self), self.mentions, self.aspect_sentiment):
                _lengthen(columns, int(rows * _GROWTH))


def _lengthen(columns: dict[Any, Any], rows: int) -> None:
    """One column at a time, so that little memory is needed twice."""
    for name, column in columns.items():
        if isinstance(column, np.ndarray):
            columns[name] = np.zeros((rows, *column.shape[1:]), column.dtype)
            columns[name][: len(column)] = column


def _pair_keys(users: Keys, items: Keys) -> Keys:
    return users * _ODD + items


def _precedes_erasure(users: Keys, erasures: Keys) -> NDArray[np.bool_]:
    last = pl.Series(users).replace_strict(dict(zip(users[erasures], erasures, strict=True)), default=0)
    return np.asarray(np.arange(len(users)) < last.to_numpy())


def _last_of_each(rows: Numbers, chosen: NDArray[np.bool_]) -> Keys:
    """Of the chosen events, the last one for each row."""
    backwards = np.flatnonzero(chosen)[::-1]
    return backwards[np.unique(rows[backwards], return_index=True)[1]]
