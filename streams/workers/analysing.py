"""The analyser: turns messages of `reviews` into messages of `analysed`."""

import time
from dataclasses import dataclass

import structlog

from features.text.model import LatestTextModel
from reviewcore.formats.analysed import Position
from reviewcore.log import Log, source_of
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint, Head
from reviewcore.store import Store
from streams.workers import IDLE_SECONDS
from streams.workers.feed import Feed
from streams.workers.forwarding import forward

CHECK_SECONDS = 1.0

_log = structlog.get_logger(__name__)


@dataclass
class _Track:
    """How far a partition is forwarded. The learner has `position` once it has read up to `end`."""

    source: str
    position: Position
    end: int
    # An earlier `position` and `end`, kept until the learner gets there: it may never reach the latest.
    promise: tuple[Position, int]


class Analysing:
    """Starts each partition where the learner stands, and goes back there if the learner misses a message."""

    def __init__(self, settings: Settings, log: Log, store: Store, feed: Feed) -> None:
        self._log, self._store, self._feed = log, store, feed
        self._text = LatestTextModel(Registry(settings.data_dir), settings.text)
        self._text.get().analyse(["A first text loads the kernels."])
        self._batch = settings.pipeline.batch
        self._tracks: dict[int, _Track] = {}
        self._identities = ("", "")
        self._check_at = 0.0

    @property
    def standby(self) -> bool:
        return not self._tracks

    def step(self) -> int:
        assigned = self._feed.assigned()
        if assigned != self._tracks.keys() or time.monotonic() >= self._check_at:
            self._follow_learner(assigned)
        forwarded = {
            partition: parts
            for partition, track in self._tracks.items()
            if (messages := self._feed.take(partition, track.position[0]))
            and (parts := forward(track.source, track.position, messages, self._text.get(), self._batch))
        }
        if not forwarded:
            self._feed.wait(IDLE_SECONDS)
            return 0
        parts = [part for group in forwarded.values() for part in group]
        end = self._log.append("analysed", [(0, part.encode()) for part in parts])[0]
        for partition, group in forwarded.items():
            self._tracks[partition].position, self._tracks[partition].end = group[-1].resume, end
        return sum(len(part.events) + len(part.rejects) for part in parts)

    def _follow_learner(self, assigned: frozenset[int]) -> None:
        reviews, analysed = identities = self._log.identity("reviews"), self._log.identity("analysed")
        checkpoint = Head.read(self._store).checkpoint
        read = checkpoint.offset if checkpoint.log == analysed else 0
        kept = self._tracks if identities == self._identities else {}
        tracks = {}
        for partition in sorted(assigned):
            track = kept.get(partition)
            if track is None or not _is_in_step(track, checkpoint, read):
                source = source_of(reviews, partition)
                position = checkpoint.sources.get(source, (0, 0))
                track = _Track(source, position, read, (position, read))
                self._feed.restart(partition)
                _log.info("analysing", role="analyser", partition=partition, offset=position[0])
            tracks[partition] = track
        self._tracks, self._identities = tracks, identities
        self._check_at = time.monotonic() + CHECK_SECONDS


def _is_in_step(track: _Track, checkpoint: Checkpoint, read: int) -> bool:
    learned = checkpoint.sources.get(track.source, (0, 0))
    promised, end = track.promise
    if read >= end:
        if learned < promised:
            return False
        track.promise = (track.position, track.end)
    return learned <= track.position
