"""Keeps the text model learning from the archive, and gives early reviews their aspects."""

import dataclasses
from dataclasses import dataclass

import msgspec
import polars as pl

from features.analyser import facts_of
from features.text.model import (
    ASPECT_SAMPLE,
    KIND,
    LatestTextModel,
    TextModel,
    next_aspect_refresh,
    next_refresh,
)
from reviewcore.archive import Archive
from reviewcore.archive.rows import events_of
from reviewcore.contract import wire
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import FACT, Kind
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings
from trainers.jobs.corpus import IS_REVIEW, WORDS, changes, erased_since, standing

# The most that one refresh reads. After a long backlog, the latest reviews are the ones that matter.
MOST_NEW_REVIEWS = 50_000
REANALYSED_AT_ONCE = 10_000


@dataclass
class Progress:
    """Stored with each version, so that a restarted trainer goes on from it."""

    through: int = 0  # the last sequence learned from
    afresh_through: int = 0  # the last sequence when it last began from nothing
    written: int = 0  # reviews with text so far
    fitted_at: int = 0  # that count when the aspects were last fitted
    settings: str = ""  # with which they were


class TextTrainer:
    def __init__(self, archive: Archive, model: TextModel, progress: Progress) -> None:
        self._archive = archive
        self.model, self.progress = model, progress
        self._reanalysed = 0

    @classmethod
    def resume(cls, archive: Archive, registry: Registry, settings: TextSettings) -> "TextTrainer":
        model = LatestTextModel(registry, settings).get()
        details = registry.manifest(KIND, model.version).details if model.version else {}
        return cls(archive, model, msgspec.convert(details.get("data", {}), Progress))

    @property
    def due_at(self) -> int:
        """The sequence at which the next refresh is due. Changed settings make it due at once."""
        return 0 if self._has_new_settings() else next_refresh(self.progress.through)

    def refresh(self, through: int, thorough: bool = False) -> bool:
        """Learns what came since the last time, and says whether the model changed.

        A thorough refresh also fits the aspects, and begins afresh if that makes it forget an erased user.
        """
        progress, model = dataclasses.replace(self.progress), self.model
        if thorough and erased_since(self._archive, progress.afresh_through):
            model = dataclasses.replace(TextModel.initial(model.settings), topics=model.topics)
            progress.through, progress.written, progress.afresh_through = 0, 0, through
        rows = changes(self._archive, progress.through, MOST_NEW_REVIEWS)
        new = standing(rows).filter(pl.col("words") != "")
        progress.through = max([through, *rows["sequence"].tail(1)])
        progress.written += len(new)
        if len(new):
            model = model.learn_sentiment(new["words"].to_list(), new["rating"].fill_null(0).to_numpy())
        refit = bool(model.aspects) and (thorough or self._has_new_settings())
        if refit or progress.written >= next_aspect_refresh(progress.fitted_at):
            latest = standing(changes(self._archive, 0, 2 * ASPECT_SAMPLE)).filter(pl.col("words") != "")
            model = model.refit_aspects(latest["words"].to_list())
            progress.fitted_at, progress.settings = progress.written, model.settings.model_dump_json()
        changed, self.model, self.progress = model is not self.model, model, progress
        return changed

    def publish(self, registry: Registry) -> int:
        version = self.model.publish(registry, {"data": dataclasses.asdict(self.progress)})
        self.model = dataclasses.replace(self.model, version=version)
        return version

    def reanalysis(self, through: int) -> list[Analysed]:
        """Aspects for some of the reviews that were analysed before there were any."""
        if not self.model.aspects or self._reanalysed >= through:
            return []
        rows = self._archive.scan(self._reanalysed)
        done = rows.filter(pl.col("kind") == Kind.REANALYSIS.value).select("user", "item", "digest")
        lacking = rows.filter(IS_REVIEW & ~pl.col("has_aspects")).filter(WORDS != "")
        lacking = lacking.join(done, on=["user", "item", "digest"], how="anti", maintain_order="left")
        chosen = lacking.head(REANALYSED_AT_ONCE).collect(engine="streaming")
        self._reanalysed = chosen["sequence"][-1] if len(chosen) == REANALYSED_AT_ONCE else through
        messages = []
        for events in wire.in_messages(
            events_of(chosen), lambda e: len(msgspec.msgpack.encode(e)) + FACT.itemsize
        ):
            facts = facts_of(events, self.model)
            facts["kind"] = Kind.REANALYSIS
            messages.append(Analysed(events, facts.tobytes()))
        return messages

    def _has_new_settings(self) -> bool:
        return self.progress.settings not in ("", self.model.settings.model_dump_json())
