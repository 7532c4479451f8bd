"""Child processes that never outlive their parent."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

_HIGHEST_NICENESS = 19


class Child(subprocess.Popen[bytes]):
    """Runs a module, with pipes as its standard input and output. That input closes however we end."""

    def __init__(
        self,
        *arguments: object,
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        # -P keeps the working folder, which may hold a user's own features.py, off the import path.
        super().__init__(
            [sys.executable, "-P", "-m", *map(str, arguments)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
            process_group=0,  # Ctrl-C reaches the parent alone
        )

    def end(self, grace_seconds: float = 0.0) -> None:
        """Asks it to stop, and then kills it and whatever it started."""
        self.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.wait(grace_seconds)
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(self.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            self.__exit__(None, None, None)


def exit_with_parent() -> None:
    """For a Child that has no other use for its standard input."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        if os.getpgrp() == os.getpid():  # the group is this child and what it started
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def lower_priority(niceness: int) -> None:
    """At the highest niceness it runs only on an idle core, or it would still delay a process that wakes."""
    os.nice(niceness)
    if sys.platform == "linux" and niceness == _HIGHEST_NICENESS:
        with suppress(OSError):  # some sandboxes refuse it
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def exit_now() -> None:
    """Ends without the interpreter's own shutdown, which waits for the libraries' threads and is slow."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
