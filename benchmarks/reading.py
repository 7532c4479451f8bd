"""Times the file reader on generated reviews and on the hotel file, each run in a process of its own.

    python -m benchmarks.reading [--reviews 5000000] [--peers] [--beside CHECKOUT]

Each run ends with every row as a Python object, in time order. Polars checks and counts nothing, and
holds the whole file in memory.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from operator import attrgetter
from pathlib import Path

from benchmarks.inputs import HOTELS, present

COLUMNS = ("user", "item", "rating", "title", "text", "time")


def with_reviewstream(path):
    from streams.files import read

    return sum(map(len, read(path)))


def with_polars(path):
    import polars

    frame = polars.read_csv(path) if path.suffix == ".csv" else polars.read_ndjson(path)
    return sum(1 for _ in frame.sort("time").iter_rows())


READERS = {"reviewstream": with_reviewstream, "other checkout": with_reviewstream, "polars": with_polars}


def measure(reader, path):
    wall, cpu = time.perf_counter(), time.process_time()
    rows = READERS[reader](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    figures = {"rows": rows, "rows_per_second": round(rows / wall), "rows_per_cpu_second": round(rows / cpu)}
    figures |= {"peak_mb": round(peak / 1e6)}
    print(json.dumps({"file": path.name, "reader": reader, **figures}))


def write_generated(folder, count):
    import msgspec

    from reviewcore.contract.events import Review
    from streams.generator import generate

    paths = folder / "generated.jsonl", folder / "generated.csv"
    with paths[0].open("wb") as lines, paths[1].open("w", newline="", encoding="utf-8") as table:
        rows = csv.writer(table)
        rows.writerow(COLUMNS)
        for batch in generate(count):
            if isinstance(batch[0], Review):
                lines.write(msgspec.json.Encoder().encode_lines(batch))
                rows.writerows(map(attrgetter(*COLUMNS), batch))
    return list(paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=1_000_000)
    parser.add_argument("--peers", action="store_true", help="time Polars too")
    parser.add_argument("--beside", type=Path, help="time the reader of another checkout too")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        measure(arguments.one[0], Path(arguments.one[1]))
        return
    ours = Path(__file__).parents[1]
    runs = [("reviewstream", ours)]
    runs += [("other checkout", arguments.beside.resolve())] if arguments.beside else []
    runs += [("polars", ours)] if arguments.peers else []
    public = [HOTELS] if present(HOTELS) else []
    with tempfile.TemporaryDirectory() as folder:
        for path in write_generated(Path(folder), arguments.reviews) + public:
            for reader, checkout in runs:
                command = [sys.executable, "-P", __file__, "--one", reader, path]
                subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(checkout)})


if __name__ == "__main__":
    main()
