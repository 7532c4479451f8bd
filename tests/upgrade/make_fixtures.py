"""Stores a release's data for test_upgrade.py, with the answers that the release itself gives from it.

Run it in a checkout of that release, once for each format version. All of its reviews are generated.

    PYTHONPATH=. python -P PATH/TO/make_fixtures.py PATH/TO/tests/upgrade/format-N
"""

import base64
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import filelock
import msgspec
import redis

from deploy.services import Kafka, Redis
from streams.generator import generate
from tests.support.service import Deployment, wait_until

LEARNING = {"pinned": False, "training_steps": 5, "first_training": 100_000, "kept_versions": 2}
END = 1_700_000_000.0
ARCHIVED, IN_OUTBOX, IN_ANALYSED = 900, 60, 40
ERASED = "erased-user"
BAD_EVENTS = [b'{"user": "careless", "item": "B1", "rating": 9}', b"not JSON"]


def generated():
    batches = generate(ARCHIVED + IN_OUTBOX + IN_ANALYSED, users=120, items=40, end=END)
    events = msgspec.to_builtins([event for batch in batches for event in batch])
    return [event for event in events if event["type"] == "item"], [e for e in events if e["type"] != "item"]


def stock(shop, catalogue, reviews):
    """Every kind of event, both towers with one of them active, and nothing pending."""
    service = shop.up()
    first, second = reviews[:2]
    service.send([*catalogue, *reviews[:ARCHIVED]])
    service.send(
        [
            {"user": ERASED, "item": first["item"], "rating": 1, "text": "Forgettable.", "time": END - 9},
            {"user": "pardoned", "item": first["item"], "rating": 2, "time": END - 8},
            {"user": "wordy", "item": first["item"], "text": "A lovely, warm sound.", "time": END - 7},
            first | {"rating": 2.5, "time": first["time"] + 60},
            {"type": "delete_review", "user": second["user"], "item": second["item"], "time": END - 6},
            {"type": "seen", "user": "buyer", "item": first["item"], "time": END - 5},
            {"type": "item", "item": second["item"], "available": False, "time": END - 4},
        ],
        wait=True,
    )
    service.send([{"type": "delete_user", "user": user} for user in (ERASED, "pardoned")], wait=True)
    shop.command("lift", "pardoned")
    with shop.log() as log:
        log.append("reviews", [(0, bad) for bad in BAD_EVENTS])
    service.settle()
    shop.command("train")
    wait_until(lambda: len(service.get("/v1/status")["towers"]) == 2, "both towers")
    shop.command("models", "promote", "ranm", 1)
    service.settle()
    return service


def leave_unfinished(shop, reviews):
    """Without a writer the outbox fills, and then the learner leaves `analysed` unread."""
    with filelock.FileLock(shop.settings.data_dir / "writer.lock"):
        service = shop.up(PIPELINE__OUTBOX=IN_OUTBOX // 2, PIPELINE__PARTITIONS=1, LEARNING__PINNED=True)
        before = service.stats()["reviews"]
        service.send(reviews[ARCHIVED : ARCHIVED + IN_OUTBOX])
        wait_until(lambda: service.stats()["reviews"] == before + IN_OUTBOX, "a full outbox")
        service.send(reviews[ARCHIVED + IN_OUTBOX :])
        wait_until(lambda: service.get("/v1/status")["lag"]["analysed"], "an unread message")
        service.stop()


def answers(service, reviews):
    stats = service.settle()
    pairs = [(a["user"], b["item"]) for a, b in zip(reviews[:ARCHIVED:9], reviews[4::9], strict=False)]
    ids = {side: sorted({review[side] for review in reviews[:ARCHIVED]}) for side in ("user", "item")}
    return {
        "stats": stats,
        "predictions": [service.get("/v1/predict", user=user, item=item) for user, item in pairs],
        "profiles": {
            side: {name: service.get("/v1/profile", **{side: name}) for name in names[:: len(names) // 20]}
            for side, names in ids.items()
        },
        "lists": {
            user: [listed["item"] for listed in service.get("/v1/recommend", user=user)["items"]]
            for user in ids["user"][::6]
        },
    }


def unread_messages(shop):
    with shop.log() as log:
        ((_, end),) = log.spans("analysed")
        return [base64.b64encode(log.read("analysed", 0, end - 1, 1)[0].value).decode()]


def main(target, scratch):
    catalogue, reviews = generated()
    kept, expected = scratch / "kept", {}
    with Deployment(scratch / "embedded", learning=LEARNING) as shop:
        service = stock(shop, catalogue, reviews)
        expected["backup"] = answers(service, reviews)
        shop.command("backup", kept / "backup")
        service.stop()
        leave_unfinished(shop, reviews)
        shutil.copytree(shop.settings.data_dir, kept / "embedded")
        expected["embedded"] = answers(shop.up(LEARNING__PINNED=True), reviews)
    with (
        Kafka(scratch / "kafka") as kafka,
        Redis(scratch / "redis") as server,
        Deployment(
            scratch / "servers", kafka.address, server.url, learning=LEARNING, pipeline={"partitions": 1}
        ) as shop,
    ):
        stock(shop, catalogue, reviews).stop()
        leave_unfinished(shop, reviews)
        shutil.copytree(shop.settings.data_dir, kept / "redis" / "data")
        with redis.Redis.from_url(server.url) as client:
            client.save()
        shutil.copy(next(server.folder.rglob("dump.rdb")), kept / "redis")
        (kept / "redis" / "analysed.json").write_text(json.dumps(unread_messages(shop)))
        expected["redis"] = answers(shop.up(LEARNING__PINNED=True), reviews)
    (kept / "expected.json").write_text(json.dumps(expected))
    with tarfile.open(target.with_suffix(".tar.xz"), "w:xz", preset=9) as bundle:
        for path in sorted(kept.iterdir()):
            bundle.add(path, path.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="shop-") as folder:
        main(Path(sys.argv[1]).absolute(), Path(folder))
