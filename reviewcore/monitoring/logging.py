"""Structured logs: one JSON object a line, on standard error, with no review text and no secret."""

import logging
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict

from reviewcore.errors import ReviewstreamError

# Their messages may quote records, and what matters in them reaches the workers as Unavailable.
_SILENCED = ("kafka", "aiokafka", "faust", "mode", "streams.workers.agent", "streams.workers.driver")


def configure_logging(role: str) -> None:
    """Sends structlog's lines and the standard library's through one formatter."""

    def add_role(_logger: Any, _method: str, line: EventDict) -> EventDict:
        line.setdefault("role", role)
        return line

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper("iso", key="time"),
                add_role,
                _describe_exception,
                structlog.processors.JSONRenderer(),
            ]
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("reviewstream", "reviewcore", "streams", "serving", "trainers", "features"):
        logging.getLogger(package).setLevel(logging.INFO)
    for library in _SILENCED:
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    structlog.configure(
        processors=[_catch_exception, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )


def _catch_exception(_logger: Any, _method: str, line: EventDict) -> EventDict:
    if line.get("exc_info") is True:
        line["exc_info"] = sys.exception()
    return line


def _describe_exception(_logger: Any, _method: str, line: EventDict) -> EventDict:
    """Gives the type and the place. Only our own messages are known not to quote the data."""
    error = line.pop("exc_info", None)
    if isinstance(error, tuple):
        error = error[1]
    if isinstance(error, BaseException):
        line["error"] = type(error).__name__
        if isinstance(error, ReviewstreamError | OSError | ImportError):
            line["cause"] = str(error)
        frames = traceback.extract_tb(error.__traceback__)
        line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return line
