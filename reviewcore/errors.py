"""Failures that are expected, and so reach the user as one line and not as a traceback."""


class ReviewstreamError(Exception):
    """A failure whose message names the cause and, where there is one, the cure."""


class BadInput(ReviewstreamError):
    """What the caller gave cannot be used."""


class Unavailable(ReviewstreamError):
    """Kafka, Redis or the disk cannot do the work now. Trying again is safe."""


class Fenced(ReviewstreamError):
    """The store refused a commit: another learner owns it, or it is not where this one left it."""


class NewerFormat(ReviewstreamError):
    """Stored data comes from a later release."""

    @classmethod
    def unknown(cls, what: str) -> "NewerFormat":
        return cls(f"{what} that this release does not know: upgrade reviewstream (the data is untouched)")


def check_format(what: str, found: int, supported: int) -> None:
    if found > supported:
        raise NewerFormat(
            f"{what} has format version {found}, and this release reads up to {supported}: "
            "upgrade reviewstream (the data is untouched)"
        )
