"""Erasure, export, lift and the rejects commands, on the running service in both modes."""

import json

import pytest

from tests.support.service import Deployment, wait_until
from tests.support.stored import files_holding, keys_holding

MARKER = "purple walrus"
THEIRS = [
    {"user": "ann-7", "item": f"item {n}", "rating": 1, "text": f"The {MARKER} is awful.", "time": 1000 + n}
    for n in range(5)
]
OTHERS = [
    {"user": f"user {n}", "item": f"item {n % 5}", "rating": 5, "text": "A great sound.", "time": 2000 + n}
    for n in range(30)
]
BAD = [
    json.dumps({**THEIRS[0], "rating": 11}).encode(),
    json.dumps(THEIRS[1])[:-1].encode(),
    json.dumps({"user": "bob", "item": "item 1", "rating": "4"}).encode(),
]


@pytest.mark.parametrize("mode", ["embedded", "kafka"])
def test_an_erased_user_leaves_every_store_and_stays_away_until_lifted(request, mode, tmp_path, deployment):
    servers = (
        [] if mode == "embedded" else [*map(request.getfixturevalue, ("kafka", "redis_url")), deployment]
    )
    with Deployment(tmp_path, *servers) as shop, shop.log() as log:

        def traces():
            in_redis = keys_holding(servers[1], MARKER) if servers else []
            return files_holding(shop.settings.data_dir, MARKER) + in_redis

        def lines(*command):
            return [json.loads(line) for line in shop.command(*command).stdout.splitlines()]

        def send_everything():
            log.append("reviews", [(0, message) for message in BAD])
            service.send(THEIRS + OTHERS)
            return service.settle()

        service = shop.up()
        assert send_everything()["reviews"] == 35
        assert {"archive/events", "archive/rejects"} <= {str(trace).rpartition("/")[0] for trace in traces()}
        exported = lines("export", "ann-7")
        assert exported[:5] == [{"type": "review", **review} for review in THEIRS]
        assert [line["type"] for line in exported[5:]] == ["rejected"]

        assert service.send({"type": "delete_user", "user": "ann-7"}, wait=True).status_code == 200
        assert service.http.get("/v1/profile", params={"user": "ann-7"}).status_code == 404
        assert not service.get("/v1/predict", user="ann-7", item="item 0")["known_user"]
        assert service.get("/v1/profile", item="item 0")["reviews"] == 6
        wait_until(lambda: not traces(), "the phrase to be gone", seconds=60)

        stats = send_everything()
        assert (stats["reviews"], stats["users"], stats["rejected"]) == (30, 30, 11)
        wait_until(lambda: not traces(), "the resent phrase to be gone", seconds=60)

        kept = [line for line in lines("rejects", "list") if line["original"]]
        assert [line["original"].encode() for line in kept] == [BAD[2]] * 2
        kept[0]["original"] = kept[0]["original"].replace('"4"', "4")
        (tmp_path / "fixed.jsonl").write_text(json.dumps(kept[0]))
        shop.command("rejects", "resend", "--corrected", "fixed.jsonl")
        shop.command("lift", "ann-7")
        service.send({**THEIRS[0], "text": "Back again."})
        assert service.settle()["reviews"] == 32
        assert service.get("/v1/profile", user="ann-7")["reviews"] == 1
