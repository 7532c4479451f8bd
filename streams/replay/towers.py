"""The towers' life cycle within a backtest: event counts stand in for time, and steps for seconds."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.errors import BadInput
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings import Settings
from trainers.jobs.corpus import has_text
from trainers.jobs.schedule import Backoff
from trainers.jobs.versions import in_use, newest_helps
from trainers.online.learner import Learner
from trainers.towers.heads import KINDS

if TYPE_CHECKING:
    from trainers.jobs.towers import Encoder

# Encodings are renewed whenever the stream has grown by this share.
_ENCODING_GROWTH = 0.03
_LEAST_BETWEEN_ENCODINGS = 200


class TowerCycle:
    """Torch takes seconds to load, so it is imported only once there is something to train."""

    def __init__(self, settings: Settings, learner: Learner, archive: Archive, registry: Registry) -> None:
        self._settings, self._learner, self._archive, self._registry = settings, learner, archive, registry
        self._backoff = Backoff()
        self._looked_at = 0  # when a training was last due
        self.due_at = settings.learning.first_training
        self.trainings = 0

    def step(self, sequence: int, text: TextModel) -> None:
        is_trained = False
        if sequence >= self._train_at():
            self._looked_at = sequence
            if is_trained := has_text(self._archive, self._settings.towers.most_reviews):
                self._train(text)
        if is_trained or in_use(self._learner.summarise()):
            self._learner.apply(self._encoder.messages(self._learner.summarise(), text))
        pause = max(_LEAST_BETWEEN_ENCODINGS, int(sequence * _ENCODING_GROWTH))
        self.due_at = self._train_at()
        if in_use(self._learner.summarise()):
            self.due_at = min(self.due_at, sequence + pause)

    def _train_at(self) -> int:
        """When the stream has doubled, or later if the last training has not helped."""
        factor = self._backoff.factor(newest_helps(self._learner.summarise()))
        return max(self._settings.learning.first_training, self._looked_at * (1 + factor))

    def _train(self, text: TextModel) -> None:
        from trainers.jobs.towers import train_version
        from trainers.towers.network import torch_threads
        from trainers.towers.training import Budget

        self._backoff.note_training(newest_helps(self._learner.summarise()))
        budget = Budget(self._settings.learning.replay_steps)

        def trains(kind: str) -> bool:
            # As in the service, a training that fails leaves everything as it was.
            with suppress(BadInput, DamagedModel):
                train_version(kind, self._archive, self._registry, text, self._settings.towers, budget)
                return True
            return False

        # The limits are set out here too, or the first training to end would lift them for the other.
        with threadpool_limits(1), torch_threads(1), ThreadPoolExecutor(len(KINDS)) as threads:
            self.trainings += sum(threads.map(trains, KINDS))

    @cached_property
    def _encoder(self) -> "Encoder":
        from trainers.jobs.towers import Encoder

        return Encoder(self._archive, self._registry, self._settings.towers)
