"""Measures speed and scale beside the baselines, on real services: python -m benchmarks.speed [PART...]."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import answers, flow, scale
from benchmarks.speed.bench import Bench
from deploy.services import Kafka, Redis

PARTS = {
    part.__name__: part
    for part in (
        *(flow.arrays, flow.singles, flow.replay, flow.learner, flow.freshness),
        *(answers.serving, answers.fairness, answers.catalogue),
        *(scale.memory, scale.analysers, scale.embedded, scale.training, scale.growth),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the generated inputs, for a trial")
    options = parser.parse_args()
    chosen = [PARTS[name] for name in options.parts or PARTS]
    print(f"{os.cpu_count()} cores; inputs other than hotels and Instruments are generated")
    with (
        tempfile.TemporaryDirectory(prefix="reviewstream-") as folder,
        Kafka(Path(folder, "kafka")) as kafka,
        Redis(Path(folder, "redis")) as redis,
    ):
        bench = Bench(Path(folder), kafka, redis, options.scale)
        for part in chosen:
            part(bench)


if __name__ == "__main__":
    main()
