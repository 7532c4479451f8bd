"""Encodes the items' catalogue entries, so that a new item can be found by what its title means."""

import time
from concurrent.futures import Executor, Future

import msgspec
import polars as pl
import structlog

from features.analyser import facts_of
from features.text.careful.process import NetworksProcess
from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.archive.rows import events_of
from reviewcore.contract.events import Directive, Item, wording
from reviewcore.errors import Unavailable
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import Kind
from trainers.jobs.careful import RETRY_SECONDS
from trainers.profiles.meanings import Encoded, Meanings, bits_of

BATCH = 256  # items, which take a second or two
_HAS_TITLE = (pl.col("kind") == Kind.ITEM.value) & (pl.col("title") != "")
_TITLE_HASH = pl.struct("item", "title").hash().alias("hash")

_log = structlog.get_logger(__name__)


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


class TitleJob:
    """Shares the careful reader's thread and process, and takes turns with it."""

    def __init__(self, archive: Archive, encoder: str, networks: NetworksProcess, thread: Executor) -> None:
        self._backlog, self._networks, self._thread = TitleBacklog(archive, encoder), networks, thread
        self._encoding: Future[list[Analysed]] | None = None
        self._retry_at = 0.0

    def step(self, model: TextModel, archived: int, may_begin: bool) -> list[Analysed]:
        """Gives the messages of a batch that has ended, or begins the next."""
        if self._encoding and self._encoding.done():
            ended, self._encoding = self._encoding, None
            try:
                return ended.result()
            except Unavailable as error:
                _log.error("titles cannot be encoded; new items are found by their words", cause=str(error))
                self._backlog.forget()
                self._retry_at = time.monotonic() + RETRY_SECONDS
        elif may_begin and not self._encoding and time.monotonic() >= self._retry_at:
            self._backlog.update(archived)
            if len(self._backlog):
                self._encoding = self._thread.submit(encoded, self._backlog.take(), model, self._networks)
        return []
