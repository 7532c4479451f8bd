"""River's matrix factorization at its defaults, as a baseline. In a process of its own it costs no time."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from reviewcore.errors import ReviewstreamError

RATING = np.dtype([("user", "<i8"), ("item", "<i8"), ("rating", "<f4")])
_READ_AT_ONCE = 4096


class Peer:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    def add(self, facts: NDArray[np.void]) -> None:
        cast(IO[bytes], self._process.stdin).write(facts[["user", "item", "rating"]].astype(RATING).tobytes())

    def predictions(self) -> NDArray[np.float32]:
        """Of each rating, made before it was learned. Call it once, at the end."""
        answer, _ = self._process.communicate()
        if self._process.returncode:
            raise ReviewstreamError(f"the baseline's process ended with status {self._process.returncode}")
        return np.frombuffer(answer, np.float32).clip(1, 5)


@contextmanager
def running_peer() -> Iterator[Peer]:
    # -P keeps the working folder, which may hold a user's own features.py, off the import path.
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0) as process:
        try:
            yield Peer(process)
        finally:
            process.kill()


def _predict_then_learn() -> None:
    from river import reco

    model, predicted = reco.BiasedMF(seed=1), []
    while chunk := sys.stdin.buffer.read(_READ_AT_ONCE * RATING.itemsize):
        for user, item, rating in np.frombuffer(chunk, RATING).tolist():
            predicted.append(model.predict_one(user, item))
            model.learn_one(user, item, rating)
    sys.stdout.buffer.write(np.array(predicted, np.float32).tobytes())


if __name__ == "__main__":
    _predict_then_learn()
