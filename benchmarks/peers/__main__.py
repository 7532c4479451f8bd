"""Scores a replay beside its peers, and prints JSON.

    python -m benchmarks.peers result/predictions.csv
    python -m benchmarks.peers result/lists.csv --last-tenth

By default all but the first fifth of the rows are scored: stars, and lists where there are few items.
"""

import argparse
import json
from pathlib import Path

from benchmarks.peers import large_lists, ratings, small_lists
from benchmarks.peers.events import Events


def beside_peers(path: Path) -> dict:
    events = Events(path)
    scores = {"events": len(events), **ratings.scores(events)}
    if events.has_lists and events.item_count <= small_lists.MOST_ITEMS:
        scores |= small_lists.scores(events)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--last-tenth", action="store_true", help="score only lists, beside peers that suit a large stream"
    )
    options = parser.parse_args()
    scores = large_lists.scores(Events(options.file)) if options.last_tenth else beside_peers(options.file)
    print(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
