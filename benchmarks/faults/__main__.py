"""Kills, pauses and restarts every role, Kafka and Redis at random, and checks the answers against a ledger.

The seed fixes the faults and the events. Where in the work each fault lands is left to chance.
"""

import argparse
import io
import logging
import shutil
import signal
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.faults.injection import rounds
from benchmarks.faults.trial import STALL_SECONDS, trial


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=200, help="how many, in rounds of 2 to 9 at once")
    parser.add_argument("--seed", type=int, default=1, help="of the faults and the events")
    parser.add_argument(
        "--towers", action="store_true", help="let the trainer train towers too, which is slower"
    )
    parser.add_argument(
        "--stall-seconds", type=float, default=STALL_SECONDS, help="raise it on a busy machine"
    )
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what it started is ended
    logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)
    folder, began, done, out = Path(tempfile.mkdtemp(prefix="faults-")), time.monotonic(), 0, sys.stdout
    print(f"The logs are in {folder}, which is kept if the run fails.", flush=True)
    with (
        redirect_stdout(io.StringIO()),
        trial(folder, arguments.seed, arguments.towers, arguments.stall_seconds) as running,
    ):
        for faults in rounds(arguments.faults, arguments.seed):
            done += len(faults)
            print(
                f"{time.monotonic() - began:5.0f} s {done:5}  {', '.join(map(str, faults))}",
                file=out,
                flush=True,
            )
            running.run(faults)
        running.check_everything()
    shutil.rmtree(folder)
    print(
        f"{done} faults in {time.monotonic() - began:.0f} s, with no wrong answer and no stall: "
        f"{sum(ledger.acknowledged for ledger in running.ledgers):,} events acknowledged, "
        f"{sum(len(ledger.erased) for ledger in running.ledgers):,} users erased, "
        f"{running.rejects.count:,} rejects, and {running.http.reads:,} writes read back at once."
    )


if __name__ == "__main__":
    main()
