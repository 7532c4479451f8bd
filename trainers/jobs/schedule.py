"""When the towers are trained."""

from dataclasses import dataclass, field

from reviewcore.monitoring.training import ModelReport
from reviewcore.settings.learning import LearningSettings

# A backfill must have paused for this long before it brings a training.
CALM_SECONDS = 10.0
_HOUR = 3600.0
_LOOK_FOR_TEXT_SECONDS = 60.0
# After a failure the wait doubles from this, up to an hour.
_FIRST_RETRY_SECONDS, _MOST_DOUBLINGS = 15.0, 10
# Each training in a row that does not help makes the wait for the next so many times longer.
_BACKOFF_FACTOR, _MOST_BACKOFF = 4, 64


@dataclass
class Backoff:
    """Trains ever more rarely while the blend gains nothing from the towers.

    >>> backoff = Backoff()
    >>> for _ in range(2):
    ...     backoff.note_training(last_helped=False)
    >>> backoff.factor(helped=False), backoff.factor(helped=True)
    (16, 1)
    """

    _unless_helped: int = 1

    def factor(self, helped: bool) -> int:
        """Of the usual wait, given whether the last training has helped by now."""
        return 1 if helped else self._unless_helped

    def note_training(self, last_helped: bool) -> None:
        self._unless_helped = min(self.factor(last_helped) * _BACKOFF_FACTOR, _MOST_BACKOFF)


@dataclass
class Schedule:
    settings: LearningSettings
    alarms: int  # the drift alarms that are dealt with
    backoff: Backoff = field(default_factory=Backoff)
    _backfilled: int = -1
    _backfilled_at: float = 0.0
    _rest_until: float = 0.0
    _failures_in_a_row: int = 0

    def note_backfill(self, reviews: int, now: float) -> None:
        if reviews != self._backfilled:
            self._backfilled, self._backfilled_at = reviews, now

    def note_end(self, failed: bool, now: float) -> None:
        self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0
        retry = min(_FIRST_RETRY_SECONDS * 2 ** min(self._failures_in_a_row, _MOST_DOUBLINGS), _HOUR)
        self._rest_until = now + max(self.settings.rest_seconds, retry if failed else 0)

    def note_no_text(self, now: float) -> None:
        self._rest_until = now + _LOOK_FOR_TEXT_SECONDS

    def reason(
        self, last: ModelReport, reviews: int, sequence: int, alarms: int, now: float, helped: bool = True
    ) -> str | None:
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
        factor = self.backoff.factor(helped)
        if last.version and now - last.trained_at >= factor * _HOUR * self.settings.retrain_hours:
            return "schedule"
        calm = now - self._backfilled_at >= CALM_SECONDS
        growth = min(
            max(last.trained_through // 2, self.settings.first_training), self.settings.retrain_after
        )
        return "new reviews" if calm and sequence >= last.trained_through + factor * growth else None
