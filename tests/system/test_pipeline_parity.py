"""With one partition and pinned models, Kafka, the embedded mode and replay give the same predictions."""

import csv

import msgspec
import pytest

from reviewcore.contract.events import Review
from streams.generator import generate
from tests.support.service import Deployment

REVIEWS = 1500
ASKED = (0, 1, 2, 30, 31, 400, 777, 1200, 1499)


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """The reviews in replay's order, each with what replay predicted just before it."""
    folder = tmp_path_factory.mktemp("replayed")
    reviews = [event for batch in generate(REVIEWS) for event in batch if isinstance(event, Review)]
    (folder / "reviews.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(reviews))
    Deployment(folder).command("replay", "reviews.jsonl", "--out", "out", "--no-towers")
    by_pair = {(review.user, review.item): msgspec.to_builtins(review) for review in reviews}
    with (folder / "out" / "predictions.csv").open() as file:
        return [(by_pair[row["user"], row["item"]], row) for row in csv.DictReader(file)]


@pytest.mark.parametrize(("mode", "batch", "cache_rows"), [("embedded", 1, 200_000), ("kafka", 4000, 3)])
def test_the_service_answers_as_replay_did(request, replayed, tmp_path, deployment, mode, batch, cache_rows):
    servers = map(request.getfixturevalue, ("kafka", "redis_url")) if mode == "kafka" else ()
    tables = {"pipeline": {"partitions": 1, "batch": batch}, "learning": {"cache_rows": cache_rows}}
    with Deployment(tmp_path, *servers, name=deployment, **tables) as shop:
        service, sent = shop.up(), 0
        for place in ASKED:
            for start in range(sent, place, 37):
                service.send([review for review, _ in replayed[start : min(start + 37, place)]])
            sent = place
            assert service.settle()["reviews"] == sent
            row = replayed[place][1]
            answer = service.get("/v1/predict", user=row["user"], item=row["item"])
            assert answer["expected"] == pytest.approx(float(row["expected"]), abs=1e-4)
            assert answer["stars"] == float(row["stars"])
