"""Where the benchmarks find the public data, which is not in the project."""

import os
from pathlib import Path

DATA = Path(os.environ.get("REVIEW_DATA", Path(__file__).parents[2] / "shared" / "data")).absolute()

HOTELS = DATA / "hotels.jsonl.gz"
INSTRUMENTS = DATA / "Musical_instruments_reviews.csv.zip"
MAGAZINE = DATA / "Magazine_Subscriptions_5.json.gz"
TOYS = DATA / "large" / "toys.csv.gz"


def present(*paths: Path) -> bool:
    """Says so where one is absent."""
    for path in paths:
        if not path.exists():
            print(f"skipped: {path.name} is absent; set REVIEW_DATA to the folder of the data")
    return all(path.exists() for path in paths)
