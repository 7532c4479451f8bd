"""Times the file reader on generated reviews and on the hotel file, each run in a process of its own.

    python -m benchmarks.reading [--reviews 5000000] [--peers]

Each run ends with every row as a Python object, in time order. The peers check and count nothing, and
hold the whole file in memory.
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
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


def with_pandas(path):
    import pandas

    frame = pandas.read_csv(path) if path.suffix == ".csv" else pandas.read_json(path, lines=True)
    return sum(1 for _ in frame.sort_values("time").itertuples())


READERS = {"reviewstream": with_reviewstream, "polars": with_polars, "pandas": with_pandas}


def measure(reader, path):
    wall, cpu = time.perf_counter(), time.process_time()
    rows = READERS[reader](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    figures = {"rows": rows, "seconds": round(wall, 2), "cpu_seconds": round(cpu, 2)}
    figures |= {"rows_per_cpu_second": round(rows / cpu), "peak_mb": round(peak / 1e6)}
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
                rows.writerows(map(msgspec.structs.astuple, batch))
    return list(paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=1_000_000)
    parser.add_argument("--peers", action="store_true", help="time Polars and pandas too")
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        measure(arguments.one[0], Path(arguments.one[1]))
        return
    public = [HOTELS] if present(HOTELS) else []
    with tempfile.TemporaryDirectory() as folder:
        for path in write_generated(Path(folder), arguments.reviews) + public:
            for reader in READERS if arguments.peers else ["reviewstream"]:
                subprocess.run([sys.executable, "-m", __spec__.name, "--one", reader, path], check=True)


if __name__ == "__main__":
    main()
