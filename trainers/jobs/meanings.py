"""Encodes the items' catalogue entries, so that a new item can be found by what its title means."""

import time

import msgspec
import polars as pl

from features.analyser import facts_of
from features.text.careful.process import NetworksProcess
from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.archive.rows import events_of
from reviewcore.contract.events import Directive, Item, wording
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import Kind
from trainers.profiles.meanings import Encoded, Meanings, bits_of

BATCH = 256  # items, which take a second or two
_HAS_TITLE = (pl.col("kind") == Kind.ITEM.value) & (pl.col("title") != "")
_TITLE_HASH = pl.struct("item", "title").hash().alias("hash")


class TitleBacklog:
    """The item events with a title that is new for their item, oldest first.

    The archive's directives say how far it has come, so a restart loses nothing. It takes 8 bytes a title.
    """

    def __init__(self, archive: Archive, encoder: str) -> None:
        self._archive, self._encoder = archive, encoder
        self.forget()

    def forget(self) -> None:
        """After a failure: what was taken and never sent is found again by the next update."""
        self._known, self._waiting = pl.Series(dtype=pl.UInt64), pl.Series(dtype=pl.Int64)
        self._through = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def update(self, through: int) -> None:
        if through <= self._through:
            return
        new = self._archive.scan(self._through).filter(pl.col("sequence") <= through)
        titles = new.filter(_HAS_TITLE).select("sequence", _TITLE_HASH).collect(engine="streaming")
        if len(titles):
            titles = titles.filter(
                pl.col("hash").is_first_distinct(), ~pl.col("hash").is_in(self._known.implode())
            )
            done = 0 if self._through else self._encoded_through(new)
            self._known = pl.concat([self._known, titles["hash"]])
            self._waiting = pl.concat([self._waiting, titles["sequence"].filter(titles["sequence"] > done)])
        self._through = through

    def take(self) -> pl.DataFrame:
        taken, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
        rows = self._archive.scan(taken[0] - 1).filter(pl.col("sequence") <= taken[-1])
        return rows.filter(pl.col("sequence").is_in(taken.implode())).collect(engine="streaming")

    def _encoded_through(self, rows: pl.LazyFrame) -> int:
        bodies = rows.filter(subject=Meanings.name).select("body").tail(1).collect()["body"]
        latest = [msgspec.json.decode(body, type=Encoded) for body in bodies]
        return latest[0].through if latest and latest[0].encoder == self._encoder else 0


def encoded(rows: pl.DataFrame, model: TextModel, networks: NetworksProcess) -> list[Analysed]:
    """The message for the log that gives these item events' meanings to the learner."""
    entries = {event.item: event for event in events_of(rows) if isinstance(event, Item)}
    bits = bits_of(networks.embed([wording(e.title, e.categories, e.attributes) for e in entries.values()]))
    body = Encoded(model.settings.encoder, rows["sequence"][-1], list(entries), bits)
    directive = Directive(Meanings.name, msgspec.json.encode(body).decode(), time=time.time())
    facts = facts_of([directive], model)
    facts["logged"] = time.time()
    return [Analysed([directive], facts.tobytes())]
