"""Keeps the text model learning from the archive, and carries out an admin's orders on it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import polars as pl

from features.text.aspects import definitions as edits
from features.text.aspects.model import AspectModel, classes_of
from features.text.careful.teaching import Taught
from features.text.model import (
    ASPECT_SAMPLE,
    KIND,
    LatestTextModel,
    TextModel,
    next_aspect_refresh,
    next_refresh,
)
from reviewcore.archive import Archive
from reviewcore.contract.aspects import Add, AspectOrder, Hide, Merge, Rename, Reset, Rollback, Show
from reviewcore.errors import BadInput
from reviewcore.formats.analysed import Analysed
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings
from trainers.jobs.backlog import Backlog, reanalyses
from trainers.jobs.corpus import changes, erased_since, standing

# The most that one refresh reads. After a long backlog, the latest reviews are the ones that matter.
MOST_NEW_REVIEWS = 50_000
# Of one day's reviews of one item, or by one account: the most that a refresh learns sentiment from, and
# the most in the sample for aspects.
MOST_FOR_SENTIMENT, MOST_FOR_ASPECTS = 100, ASPECT_SAMPLE // 5
REANALYSED_AT_ONCE = 10_000
KEPT_CHANGES = 3
_DAY_SECONDS = 86_400
_FITTED_SETTINGS = {"aspects", "seeds", "sentiwordnet"}


@dataclass
class Progress:
    """Stored with each version, so that a restarted trainer goes on from it."""

    through: int = 0  # the last sequence learned from
    afresh_through: int = 0  # the last sequence when it last began from nothing
    written: int = 0  # reviews with text so far
    fitted_at: int = 0  # that count when the aspects were last fitted
    settings: str = ""  # with which they were
    is_taught: bool = False  # by the careful reader, since then
    last_order: str = ""
    before_changes: tuple[int, ...] = ()  # the versions that the admin's latest changes replaced


class TextTrainer:
    def __init__(
        self, archive: Archive, model: TextModel, progress: Progress, with_topics: bool = True
    ) -> None:
        """Only ADLRP needs the LDA's topics."""
        self.archive, self._with_topics = archive, with_topics
        self.model, self.progress = model, progress
        self.backlog = Backlog(archive)

    @classmethod
    def resume(
        cls, archive: Archive, registry: Registry, settings: TextSettings, with_topics: bool = True
    ) -> "TextTrainer":
        model = LatestTextModel(registry, settings).get()
        progress = _progress_of(registry, model.version) if model.version else Progress()
        return cls(archive, model, progress, with_topics)

    @property
    def due_at(self) -> int:
        """The sequence at which the next refresh is due. Changed settings make it due at once."""
        return 0 if self._has_new_settings() else next_refresh(self.progress.through)

    def refresh(self, through: int, thorough: bool = False) -> bool:
        """Learns what came since the last time, and says whether the model changed.

        A thorough refresh also fits the aspects, and begins afresh if that makes it forget an erased user.
        """
        progress, model = replace(self.progress), self.model
        if thorough and erased_since(self.archive, progress.afresh_through):
            model = replace(
                TextModel.initial(model.settings), aspect_model=model.aspect_model, topics=model.topics
            )
            progress.through, progress.written, progress.afresh_through = 0, 0, through
        rows = changes(self.archive, progress.through, MOST_NEW_REVIEWS)
        new = standing(rows).filter(pl.col("words") != "")
        progress.through = max([through, *rows["sequence"].tail(1)])
        progress.written += len(new)
        if len(new):
            new = _capped(new, MOST_FOR_SENTIMENT)
            model = model.learn_sentiment(new["words"].to_list(), new["rating"].fill_null(0).to_numpy())
        refit = bool(model.aspects) and (thorough or self._has_new_settings())
        if refit or progress.written >= next_aspect_refresh(progress.fitted_at):
            sample = self.sample()
            model = model.refit_aspects(sample)
            model = model.refit_topics(sample) if self._with_topics else model
            progress.fitted_at, progress.settings, progress.is_taught = (
                progress.written,
                self._settings,
                False,
            )
        elif self._with_topics and model.aspects and not model.topics and len(new):
            model = model.refit_topics(self.sample())
        changed, self.model, self.progress = model is not self.model, model, progress
        return changed

    def sample(self) -> Sequence[str]:
        """The latest reviews' texts, for fitting aspects."""
        latest = standing(changes(self.archive, 0, 2 * ASPECT_SAMPLE)).filter(pl.col("words") != "")
        return _capped(latest, MOST_FOR_ASPECTS)["words"].to_list()

    def take_teaching(self, fitted: AspectModel, taught: Taught) -> bool:
        """Unless the aspects have changed since they were `fitted`."""
        aspects = self.model.aspect_model
        if aspects is None or classes_of(aspects.definitions) != classes_of(fitted.definitions):
            return False
        self.model = replace(self.model, aspect_model=aspects.taught(*taught), version=0)
        self.progress = replace(self.progress, is_taught=True)
        return True

    def obey(self, order_id: str, order: AspectOrder, registry: Registry) -> None:
        """Raises BadInput, and changes nothing, where it cannot be done."""
        progress = replace(self.progress, last_order=order_id)
        if isinstance(order, Rollback):
            self.model, self.progress = self._rolled_back(order.version, progress, registry)
            return
        active = tuple(registry.versions(KIND)[-1:])
        progress.before_changes = (progress.before_changes + active)[-KEPT_CHANGES:]
        self.model, self.progress = self._changed(order), progress

    def publish(self, registry: Registry) -> int:
        version = self.model.publish(registry, {"data": dataclasses.asdict(self.progress)})
        self.model = replace(self.model, version=version)
        return version

    def reanalysis(
        self, through: int, most: int = REANALYSED_AT_ONCE, careful: bool = False
    ) -> list[Analysed]:
        """For some of the reviews that were read under other aspects, or before there were any.

        With `careful`, the backlog goes on to hold them for the careful reader.
        """
        aspects, revision = self.model.aspect_model, self.model.revision
        self.backlog.update(aspects.careful_revision if aspects and careful else revision, through)
        return reanalyses(self.backlog.take(self.backlog.newest(revision, most), revision), self.model)

    def _changed(self, order: Add | Rename | Merge | Hide | Show | Reset) -> TextModel:
        model, aspects = self.model, self.model.aspect_model
        known = aspects.definitions if aspects else ()
        match order:
            case Add(name, words):
                return model.refit_aspects(self.sample(), edits.added(known, name, words))
            case Reset():
                unsettled = aspects and replace(aspects, settled_at=0)
                return replace(model, aspect_model=unsettled).refit_aspects(self.sample(), ())
            case Rename(name, to):
                known = edits.renamed(known, name, to)
            case Merge(name, into):
                known = edits.merged(known, name, into)
            case Hide(name) | Show(name):
                known = edits.with_hidden(known, name, isinstance(order, Hide))
        return replace(model, aspect_model=aspects and aspects.redefined(known), version=0)

    def _rolled_back(
        self, version: int | None, progress: Progress, registry: Registry
    ) -> tuple[TextModel, Progress]:
        """The reviews that came since that version are not learned from again."""
        *kept, _ = registry.versions(KIND) or [0]
        if version is None:
            version = max(set(progress.before_changes) & set(kept) or kept, default=None)
        if version is None or version not in kept:
            raise BadInput(
                f"the earlier versions of the text model are: {', '.join(map(str, kept)) or 'none'}"
            )
        earlier = TextModel.load(registry, version, self.model.settings)
        aspects, current = earlier.aspect_model, self.model.aspect_model
        if current:
            if not aspects:
                raise BadInput(f"version {version} of the text model has no aspects yet")
            aspects = aspects.succeeding(current)
        # So that a user who was erased since then is forgotten again.
        progress.afresh_through = _progress_of(registry, version).afresh_through
        progress.before_changes = tuple(one for one in progress.before_changes if one < version)
        return replace(earlier, aspect_model=aspects, topics=self.model.topics, version=0), progress

    @property
    def _settings(self) -> str:
        return self.model.settings.model_dump_json(include=_FITTED_SETTINGS)

    def _has_new_settings(self) -> bool:
        return self.progress.settings not in ("", self._settings)


def _progress_of(registry: Registry, version: int) -> Progress:
    return msgspec.convert(registry.manifest(KIND, version).details.get("data", {}), Progress)


def _capped(reviews: pl.DataFrame, most: int) -> pl.DataFrame:
    place, day = pl.int_range(pl.len()), pl.col("time") // _DAY_SECONDS
    return reviews.filter(place.over("item", day) < most, place.over("user", day) < most)
