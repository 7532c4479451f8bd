"""The inside of a TorchProcess: takes requests on standard input, and answers on standard output."""

import os
import queue
import sys
import threading
from collections.abc import Iterator
from typing import IO

import msgspec
import structlog

from reviewcore.errors import ReviewstreamError
from reviewcore.monitoring.logging import configure_logging
from reviewcore.settings import Settings
from trainers.jobs.torch_process import Reply, Request, read_frame, write_frame

_NICENESS = 10  # serving comes first


def _listen(frames: queue.SimpleQueue[bytes]) -> None:
    """Standard input closes however the parent ends, even in the middle of a training."""
    while frame := read_frame(sys.stdin.buffer):
        frames.put(frame)
    os._exit(0)


def _serve(requests: Iterator[Request], replies: IO[bytes]) -> None:
    request = next(requests)
    settings = Settings.model_validate_json(request.settings)
    learning = settings.learning
    # The libraries read these as they load.
    os.environ.update(
        dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), str(learning.training_threads))
    )
    from features.text.model import LatestTextModel
    from reviewcore.archive import Archive
    from reviewcore.backends import open_storage
    from reviewcore.registry import Registry
    from trainers.jobs.towers import Encoder, train_version
    from trainers.towers.training import Budget

    archive, registry = Archive(open_storage(settings)), Registry(open_storage(settings))
    text, encoder = LatestTextModel(registry, settings.text), Encoder(archive, registry, settings.towers)
    budget = Budget(learning.training_steps, learning.training_seconds, learning.training_threads)
    while True:
        if request.train:
            train_version(request.train, archive, registry, text.get(), settings.towers, budget)
        messages = encoder.messages(request.encode, text.get()) if request.encode else []
        write_frame(replies, Reply([message.encode() for message in messages]))
        request = next(requests)


def main() -> None:
    os.nice(_NICENESS)
    configure_logging("trainer")
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    frames: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[frames], daemon=True).start()
    try:
        _serve((msgspec.msgpack.decode(frame, type=Request) for frame in iter(frames.get, b"")), replies)
    except Exception as error:
        structlog.get_logger("trainers.jobs").exception("a tower's job failed")
        write_frame(
            replies, Reply(error=str(error) if isinstance(error, ReviewstreamError) else type(error).__name__)
        )
    os._exit(1)


if __name__ == "__main__":
    main()
