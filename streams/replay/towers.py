"""The towers' life cycle within a backtest: event counts stand in for time, and steps for seconds."""

from contextlib import suppress

from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.errors import BadInput
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings import Settings
from trainers.jobs.towers import Encoder, train_version
from trainers.online.learner import Learner
from trainers.towers.heads import KINDS
from trainers.towers.training import Budget

# Encodings are renewed whenever the stream has grown by this share.
_ENCODING_GROWTH = 0.03
_LEAST_BETWEEN_ENCODINGS = 200


class TowerCycle:
    def __init__(self, settings: Settings, learner: Learner, archive: Archive, registry: Registry) -> None:
        self._settings, self._learner, self._archive, self._registry = settings, learner, archive, registry
        self._encoder = Encoder(archive, registry, settings.towers)
        self.due_at = self._train_at = settings.learning.first_training
        self.trainings = 0

    def step(self, sequence: int, text: TextModel) -> None:
        learning = self._settings.learning
        if sequence >= self._train_at:
            self._train_at = 2 * sequence
            for kind in KINDS:
                # As in the service, a training that fails leaves everything as it was.
                with suppress(BadInput, DamagedModel):
                    budget = Budget(learning.replay_steps)
                    train_version(kind, self._archive, self._registry, text, self._settings.towers, budget)
                    self.trainings += 1
        self._learner.apply(self._encoder.messages(self._learner.summarise(), text))
        pause = max(_LEAST_BETWEEN_ENCODINGS, int(sequence * _ENCODING_GROWTH))
        self.due_at = min(self._train_at, sequence + pause)
