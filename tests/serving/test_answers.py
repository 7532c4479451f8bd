"""The HTTP contract, on the whole embedded service."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from reviewcore.monitoring.progress import VISIBLE_BUCKETS
from tests.support.api import REVIEWS, review, scrape
from tests.support.service import wait_until


def ids(page):
    return [each["item"] for each in page["items"]]


def test_a_prediction_is_a_distribution_with_its_mean_and_median(shop):
    answer = shop.get("/v1/predict", user=shop.user, item=shop.item)
    chances = answer["probabilities"]
    assert answer["known_user"] and answer["known_item"]
    assert sum(chances) == pytest.approx(1, abs=1e-4)
    assert answer["expected"] == pytest.approx(sum(p * stars for stars, p in enumerate(chances, 1)), abs=1e-3)
    assert sum(chances[: answer["stars"] - 1]) <= 0.5 <= sum(chances[: answer["stars"]])


def test_concurrent_requests_each_get_their_own_answer_and_agree_with_a_batch(shop):
    items = ids(shop.get("/v1/recommend", n=40))
    pairs = [{"user": user, "item": item} for user in (shop.user, "nobody") for item in items] * 4
    with ThreadPoolExecutor(16) as threads:
        singly = list(threads.map(lambda pair: shop.get("/v1/predict", **pair), pairs))
    assert [{"user": each["user"], "item": each["item"]} for each in singly] == pairs
    assert shop.http.post("/v1/predict", json=pairs).json() == singly
    assert shop.http.post("/v1/predict", json={"pairs": pairs}).json() == {"predictions": singly}


@pytest.mark.parametrize("name", ["a,b&c=d #?/%2F+", " مستخدم 🎸 ", "null", "\x00\n", "<b>" * 170])
def test_any_text_is_an_id_and_waiting_shows_it_in_every_answer(shop, name):
    before = shop.get("/v1/predict", user=name, item=shop.item)
    response = shop.send([review(name, shop.item, 1), review(name, name, 5)], wait=True)
    assert (response.status_code, response.json()) == (200, {"accepted": 2, "visible": True})
    assert shop.get("/v1/profile", user=name)["reviews"] == 2
    assert shop.get("/v1/profile", item=name)["mean_rating"] == 5
    after = shop.get("/v1/predict", user=name, item=shop.item)
    assert (before["known_user"], after["known_user"]) == (False, True)
    assert after["expected"] != before["expected"]
    assert not {name, shop.item} & set(ids(shop.get("/v1/recommend", user=name, n=100)))


def test_concurrent_writers_each_see_their_own_review(shop):
    def write_then_read(number):
        assert shop.send(review(f"writer {number}"), wait=True).status_code == 200
        return shop.get("/v1/profile", user=f"writer {number}")["reviews"]

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(write_then_read, range(36))) == [1] * 36


def test_an_integer_id_means_its_digits(shop):
    shop.send(review(12345, 678), wait=True)
    (answer,) = shop.http.post("/v1/predict", json=[{"user": 12345, "item": 678}]).json()
    assert (answer["user"], answer["known_user"], answer["known_item"]) == ("12345", True, True)
    assert ids(shop.http.post("/v1/rank", json={"user": 12345, "items": [678]}).json()) == ["678"]


def test_every_filter_reaches_both_lists(shop):
    names = ["x,1", "x,2", "x,3"]
    entries = [
        {"type": "item", "item": name, "title": name.upper(), "categories": ["A, B"]} for name in names
    ]
    shop.send([*entries, {"type": "item", "item": "x,3", "available": False}], wait=True)
    for path, subject in (("/v1/recommend", {"user": shop.user}), ("/v1/similar", {"item": shop.item})):
        asked = subject | {"category": ["A, B", "other"]}
        assert sorted(each["title"] for each in shop.get(path, **asked)["items"]) == ["X,1", "X,2"]
        assert ids(shop.get(path, **asked, exclude=["x,1", "x,2"], include_unavailable="true")) == ["x,3"]
        assert ids(shop.get(path, **asked, min_stars=5)) == []
        first = shop.get(path, **subject, n=3)
        second = shop.get(path, **subject, n=3, cursor=first["cursor"])
        assert len({*ids(first), *ids(second)}) == 6


def test_a_visitor_gets_a_list_without_what_they_viewed(shop):
    trending = ids(shop.get("/v1/recommend", user=""))
    assert len(trending) == 10
    assert not set(trending[:2]) & set(ids(shop.get("/v1/recommend", viewed=trending[:2])))


def test_an_item_with_only_a_catalogue_entry_has_an_empty_profile(shop):
    assert shop.http.get("/v1/profile", params={"item": "listed"}).status_code == 404
    shop.send({"type": "item", "item": "listed"}, wait=True)
    assert shop.get("/v1/profile", item="listed") == {
        "reviews": 0,
        "mean_rating": None,
        "sentiment": None,
        "aspects": [],
    }


def test_aspects_have_the_same_names_in_every_answer(shop):
    names = {aspect["name"] for aspect in shop.get("/v1/aspects")["aspects"]}
    profile = {each["name"]: each["sentiment"] for each in shop.get("/v1/profile", item=shop.item)["aspects"]}
    explained = shop.get("/v1/explain", item=shop.item, user=shop.user)["aspects"]
    assert explained and all(profile[each["name"]] == each["sentiment"] for each in explained)
    assert any(each["user_mentions"] for each in explained)
    quote = next(quote for each in explained for quote in each["quotes"])
    (sentence,) = shop.http.post("/v1/analyze", json={"text": quote}).json()["sentences"]
    assert {*profile, sentence["aspect"]} <= names


def test_a_user_can_be_exported_erased_and_let_in_again(shop):
    shop.send(review("leaver", text="A marker phrase."), wait=True)
    shop.settle()
    assert [each["text"] for each in shop.get("/v1/admin/export", user="leaver")] == ["A marker phrase."]

    shop.send([{"type": "delete_user", "user": "leaver"}, review("leaver", "another")], wait=True)
    assert shop.http.get("/v1/profile", params={"user": "leaver"}).status_code == 404
    assert "leaver" not in shop.get("/v1/recent")["users"]
    rejected = shop.settle()["rejected"]
    receipt = shop.send(review("leaver", "late"), wait=True).json()
    assert (receipt["accepted"], receipt["visible"], receipt["not_learned"][0]["index"]) == (1, True, 0)
    assert shop.settle()["rejected"] == rejected + 1

    assert shop.http.delete("/v1/admin/erasure", params={"user": "leaver"}).status_code == 200
    shop.send(review("leaver", "a third"), wait=True)
    assert shop.get("/v1/profile", user="leaver")["reviews"] == 1


def test_a_reject_is_counted_and_only_an_admin_call_has_its_content(shop):
    before = shop.settle()["rejected"]
    counted = scrape(shop.http)["rejects_total", "rating"]
    with shop.deployment.log() as log:
        log.append("reviews", [(0, json.dumps(review(rating=9, text="private")).encode())])
    assert shop.settle()["rejected"] == before + 1
    (reject,) = wait_until(lambda: [r for r in shop.get("/v1/admin/rejects", n=1) if r["field"] == "rating"])
    assert "private" in reject["original"]
    assert shop.get("/v1/recent")["rejects"][0]["reason"] == reject["reason"]
    assert "private" not in str([shop.get("/v1/recent"), shop.get("/v1/status")])
    assert scrape(shop.http)["rejects_total", "rating"] == counted + 1


def test_metrics_agree_with_the_status_and_hold_no_id(shop):
    shop.send(review("live one"), wait=True)
    stats = shop.settle()
    wait_until(lambda: any(sum(worker["visible_counts"]) for worker in shop.get("/v1/status")["workers"]))
    status, metrics = shop.get("/v1/status"), scrape(shop.http)
    assert status["problems"] == [] and status["visible_bounds"] == list(VISIBLE_BUCKETS)
    assert [metrics[(name,)] for name in ("reviews", "users", "pending")] == [
        stats["reviews"],
        stats["users"],
        0,
    ]

    backfill = status["accuracy"]["backfill"]
    assert (
        backfill["history"][-1]["reviews"]
        == metrics["window_reviews", "served", "backfill", "long"]
        == pytest.approx(REVIEWS, rel=0.01)  # a run of one item's reviews counts only so far
    )
    assert backfill["history"][-1]["mae"]["served"] == pytest.approx(
        metrics["mae", "served", "backfill", "short"], abs=1e-4
    )
    assert (
        0 < metrics["mae", "running_mean", "live", "long"] <= metrics["rmse", "running_mean", "live", "long"]
    )
    assert sum(value for key, value in metrics.items() if key[0] == "event_to_visible_seconds_count") > 0
    assert not {shop.user, shop.item, "live one"} & {label for key in metrics for label in key}
