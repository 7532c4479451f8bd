"""When the towers are trained."""

from dataclasses import dataclass

from reviewcore.monitoring.training import ModelReport
from reviewcore.settings.learning import LearningSettings
from trainers.jobs.versions import next_training

# A backfill must have paused for this long before it brings a training.
CALM_SECONDS = 10.0
_LONGEST_BACKOFF_SECONDS = 3600.0


@dataclass
class Schedule:
    settings: LearningSettings
    alarms: int  # the drift alarms that are dealt with
    _backfilled: int = -1
    _backfilled_at: float = 0.0
    _rest_until: float = 0.0
    _failures_in_a_row: int = 0

    def note_backfill(self, reviews: int, now: float) -> None:
        if reviews != self._backfilled:
            self._backfilled, self._backfilled_at = reviews, now

    def note_end(self, failed: bool, now: float) -> None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0
        backoff = min(15 * 2.0 ** min(self._failures_in_a_row, 10), _LONGEST_BACKOFF_SECONDS) if failed else 0
        self._rest_until = now + max(self.settings.rest_seconds, backoff)

    def reason(self, last: ModelReport, reviews: int, sequence: int, alarms: int, now: float) -> str | None:
        """Why a training is due, if it is. `last` is the tower that was trained longest ago."""
        self.alarms = min(self.alarms, alarms)  # a rebuild counts them anew
        if (
            reviews < self.settings.first_training
            or sequence <= last.trained_through
            or now < self._rest_until
        ):
            return None
        if alarms > self.alarms:
            return "drift"
        if last.version and now - last.trained_at >= 3600 * self.settings.retrain_hours:
            return "schedule"
        calm = now - self._backfilled_at >= CALM_SECONDS
        return (
            "new reviews" if calm and sequence >= next_training(last.trained_through, self.settings) else None
        )
