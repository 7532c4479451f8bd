"""How much larger than a file its content may be. A few kilobytes can describe gigabytes."""

from dataclasses import dataclass

from reviewcore.errors import BadInput

_ALWAYS_ALLOWED = 100 * 10**6  # bytes
# Real exports expand 3 to 30 times, and one layer of gzip at most about a thousand.
_HELD_RATIO, _STREAMED_RATIO = 200, 1100


@dataclass(frozen=True)
class Limits:
    file_bytes: int

    @property
    def most_held(self) -> int:
        return max(_ALWAYS_ALLOWED, _HELD_RATIO * self.file_bytes)

    def check_held(self, size: float) -> None:
        """For content that must be in memory all at once."""
        self._check(size, self.most_held)

    def check_streamed(self, size: float) -> None:
        self._check(size, max(_ALWAYS_ALLOWED, _STREAMED_RATIO * self.file_bytes))

    def _check(self, size: float, limit: int) -> None:
        if size > limit:
            raise BadInput(
                f"the file expands to more than {limit / 1e6:,.0f} MB, which is too much for its "
                f"{self.file_bytes:,} bytes: if that is right, save it as CSV or JSON lines"
            )
