"""The dashboard and the API's manual, in Chromium."""

import json
import random
import signal
import time
from contextlib import closing

import msgspec
import pytest
from playwright.sync_api import expect

from reviewcore.backends import open_store
from reviewcore.monitoring.progress import Beat
from reviewcore.monitoring.training import REPORT_NOTE, ModelReport, TrainerReport
from reviewcore.settings import Settings
from streams.replay.page import render
from tests.streams.replay.test_replay import replay
from tests.support.api import KEYS, review, server_alone

MARKUP = "<img src=x onerror=alert(1)>"


def pick(page, side, name):
    page.locator("#pick").get_by_role("radio", name=side).check()
    page.get_by_label("Id", exact=True).fill(name)
    page.get_by_role("button", name="Show").click()
    expect(page.locator("#list h3")).to_contain_text(name)


def test_it_shows_the_errors_beside_the_baselines(page, shop):
    response = page.goto(shop.url)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#reviews b")).to_have_text(f"{shop.settle()['reviews']:,}")

    page.get_by_role("radio", name="Backfill").check()
    errors = shop.get("/v1/status")["accuracy"]["backfill"]["windows"]["short"]
    for name, model in (("Served answer", "served"), ("Baseline: median", "running_median")):
        expect(page.locator("#errors tr", has_text=name)).to_contain_text(f"{errors[model]['mae']:.3f}")
    expect(page.locator("#error small")).to_contain_text("backfill reviews")
    expect(page.locator("#start")).to_be_hidden()
    expect(page.locator("#chart .line")).to_have_count(len(errors))
    page.locator("#chart").hover()
    expect(page.locator(".tip")).to_contain_text("Served answer")


def store_review(page, user, item=None):
    page.locator("#review [name=author]").fill(user)
    if item:
        page.locator("#review [name=product]").fill(item)
    page.get_by_label("2 stars").check()
    page.get_by_role("button", name="Send as a real review").click()
    page.get_by_role("button", name="Store the review").click()


def test_writing_a_review_changes_the_list_and_a_double_click_sends_it_once(page, shop):
    page.goto(shop.url)
    page.locator("#offers button").last.click()
    user = page.locator("#offers button").last.inner_text()
    expect(page.locator("#list h3")).to_contain_text(user)
    expect(page.locator("#opinions .bar").first).to_be_visible()
    expect(page.locator("#opinions q").first).to_be_visible()

    first = page.locator("#list button").first
    reviewed = first.get_attribute("value")
    expect(page.locator("#review [name=product]")).to_have_value(reviewed)
    page.get_by_label("2 stars").check()
    page.get_by_label("Text").fill("The sound is awful.")
    page.locator("#review [name=author]").fill(user)
    before = len(shop.get("/v1/admin/export", user=user))
    page.get_by_role("button", name="Send as a real review").dblclick()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Send as a real review").click()
    expect(page.get_by_role("dialog")).to_contain_text("replaces their review")
    page.get_by_role("button", name="Store the review").dblclick()

    expect(page.locator("#outcome")).to_contain_text("Learned in")
    expect(page.locator(f"#list [value='{reviewed}']")).to_have_count(0)
    expect(page.locator("#list .pill", has_text="new").first).to_be_visible()
    shop.settle()
    (last,) = shop.get("/v1/admin/export", user=user)[before:]
    assert (last["item"], last["rating"], last["text"]) == (reviewed, 2, "The sound is awful.")


def test_trying_a_review_out_stores_nothing_and_the_draft_stays_with_its_item(page, shop):
    sent = []
    page.on("request", lambda asked: "/v1/events" in asked.url and sent.append(asked))
    page.goto(f"{shop.url}/#user={shop.user}")
    expect(page.locator("#review [name=product]")).not_to_have_value("")
    expect(page.locator("#review [name=author]")).to_have_value("")
    item = page.locator("#list button").first.get_attribute("value")
    page.get_by_label("5 stars").check()
    page.get_by_label("Text").fill("The sound is lovely.")
    page.locator("#list button").nth(2).click()
    expect(page.locator("#review [name=product]")).to_have_value(item)

    page.locator("#review [name=author]").press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Nothing was stored")
    expect(page.locator("#list small").first).to_contain_text("What if")
    expect(page.locator(f"#list [value='{item}']")).to_have_count(0)
    page.locator("#review [name=author]").fill("someone")
    page.get_by_role("button", name="Send as a real review").click()
    page.keyboard.press("Enter")  # on Cancel
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert sent == []


def test_it_says_what_became_of_a_review(page, shop):
    shop.send([{"type": "delete_user", "user": "erased one"}], wait=True)
    page.goto(shop.url)
    store_review(page, "erased one", shop.item)
    expect(page.locator("#outcome")).to_contain_text("Not learned: user was erased")
    for said in ("Learned in", "Not learned: the shop has this already"):
        store_review(page, "twice over", shop.item)
        expect(page.locator("#outcome")).to_contain_text(said)
    page.route("**/v1/events*", lambda route: route.abort())
    store_review(page, "lost reply", shop.item)
    expect(page.locator("#outcome")).to_contain_text("may or may not have arrived")


def test_refused_requests_are_counted_and_their_reasons_can_be_selected(page, idle):
    for bad in [review(rating=9)] * 6 + [review(user="")]:
        assert idle.post("/v1/events", json=bad).status_code == 422
    page.goto(str(idle.base_url))
    expect(page.locator("#rejected")).to_have_text("7 requests")
    row = page.locator("#rejects tr", has_text="rating must be")
    expect(row.locator("td").last).to_have_text("6")
    row.select_text()
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda asked: "/v1/status" in asked.url)
    assert "rating must be" in page.evaluate("String(getSelection())")


def test_an_item_is_found_by_its_title_and_the_address_keeps_the_lookup(page, shop):
    titles = ["An old name", "Purple Walrus Amplifier"]
    shop.send([{"type": "item", "item": "a&b #1", "title": title} for title in titles])
    shop.settle()
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(shop.url)
    pick(page, "Item", "old name")
    expect(page.locator("#list")).to_contain_text("No title holds")
    pick(page, "Item", "amplifier walrus")
    expect(page.locator("#list h3")).to_contain_text("No item has the id")
    page.get_by_role("button", name="Purple Walrus").click()
    page.reload()
    expect(page.locator("#list h3")).to_have_text("Similar to a&b #1")

    pick(page, "User", shop.user)
    page.locator("#list button").first.click()
    expect(page.locator("#opinions h3")).to_be_in_viewport()
    page.get_by_label("Id", exact=True).fill(" ann  b ")
    page.keyboard.press("Enter")
    expect(page.locator("#list h3")).to_have_text("Recommended for ␣ann␣␣b␣")


def test_a_failure_is_named_as_one_and_goes_when_the_service_is_back(page, shop):
    page.route("**/v1/profile*", lambda route: route.abort())
    page.goto(f"{shop.url}/#user={shop.user}")
    expect(page.locator("#list small").first).to_contain_text("No profile")
    page.unroute("**/v1/profile*")
    expect(page.locator("#list small").first).to_contain_text("stars on average")

    shop.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#state")).to_have_text("Not answering", timeout=15_000)
    finally:
        shop.process.send_signal(signal.SIGCONT)
    expect(page.locator("#state")).to_have_text("Live")


def test_it_counts_no_dead_worker_and_tells_which_towers_are_off(page, tmp_path):
    with server_alone(tmp_path) as http, closing(open_store(Settings(data_dir=tmp_path))) as store:
        for instance, moment in (("killed", time.time() - 15), ("alive", time.time() + 60)):
            beat = Beat("learner", instance, moment, moment, ready=True)
            store.set_note(f"beat:learner:{instance}", msgspec.msgpack.encode(beat))
        store.set_note(REPORT_NOTE, msgspec.msgpack.encode(TrainerReport({"ranm": ModelReport(is_off=True)})))
        page.goto(str(http.base_url))
        expect(page.locator("#workers tr", has_text="Learner").locator("td").nth(1)).to_have_text("1")
        expect(page.locator("#models tr", has_text="RANM").locator(".pill")).to_have_text("off")


def test_the_complaint_behind_a_red_bar_is_shown(page, shop):
    def last_aspect_is_disliked(route):
        explained = route.fetch().json()
        liked = explained["aspects"][0] | {"sentiment": 0.5, "praise": "Good.", "complaint": None}
        explained["aspects"] = [*[liked] * 5, liked | {"sentiment": -0.5, "complaint": "It hums."}]
        route.fulfill(json=explained)

    page.route("**/v1/explain*", last_aspect_is_disliked)
    page.goto(f"{shop.url}/#item={shop.item}")
    expect(page.locator("#opinions q").first).to_have_text("It hums.")


def test_users_text_stays_text_and_fits_a_phone(page, shop):
    name = MARKUP + "w" * 300
    quote = next(
        each for aspect in shop.get("/v1/explain", item=shop.item)["aspects"] for each in aspect["quotes"]
    )
    text = quote.replace(" ", " &lt;i&gt; ", 1)
    shop.send([{"type": "item", "item": name, "title": name}, review(name, name, 5, text=text)], wait=True)
    with shop.deployment.log() as log:
        log.append("reviews", [(0, json.dumps(review(rating=MARKUP)).encode())])

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(shop.url)
    expect(page.locator("#rejects")).to_contain_text("rating must be a number from 1 to 5")
    pick(page, "User", name)
    pick(page, "Item", name)
    expect(page.locator("#opinions h3")).to_have_text(name)
    expect(page.locator("main img, q *")).to_have_count(0)
    assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")


def test_a_rise_in_live_error_is_marked(page, shop):
    chance, now = random.Random(0), time.time()
    ratings = [4] * 1500 + [chance.choice([1, 5]) for _ in range(1000)]
    shop.send([review(f"u{n}", f"i{n % 20}", stars, time=now) for n, stars in enumerate(ratings)], wait=True)
    page.goto(shop.url)
    expect(page.locator("#chart .drift").first).to_contain_text("drift")
    expect(page.locator("#alarms b")).not_to_have_text("0")
    expect(page.locator("#alarm-times .pill").first).to_be_visible()
    alarms = shop.get("/v1/status")["alarms"]
    shop.send([review("later", "i1", 4)], wait=True)
    assert shop.get("/v1/status")["alarms"][: len(alarms)] == alarms
    assert alarms[0]["time"] == pytest.approx(now, abs=0.01)


def test_it_is_sound_when_empty_and_when_disconnected(page, tmp_path):
    with server_alone(tmp_path) as http:
        page.goto(str(http.base_url))
        expect(page.locator("#banner")).to_contain_text("no learner is running")
        expect(page.locator("#list")).to_contain_text("Nothing to list yet")
        expect(page.locator("#chart")).to_contain_text("No live review")
        expect(page.locator("#start code")).to_have_text(
            f"reviewstream produce reviews.csv --url {str(http.base_url).rstrip('/')}"
        )
        assert not any(word in page.inner_text("body") for word in ("NaN", "undefined", "null"))

        page.context.set_offline(True)
        expect(page.locator("#state")).to_have_text("Disconnected")
        page.context.set_offline(False)
        expect(page.locator("#state")).to_have_text("Degraded")
    expect(page.locator("#banner")).to_contain_text("not current")


def test_it_asks_for_a_key_and_says_when_that_may_not_write(page, keyed):
    page.goto(str(keyed.base_url))
    for key, then in (("not-the-key", "#key-note:has-text('not accepted')"), (KEYS["read"], "#list h3")):
        page.get_by_role("dialog").get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator(then)).to_be_visible()

    page.get_by_role("button", name="API key").click()
    page.get_by_role("dialog").get_by_label("API key").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.locator("#key-note")).to_contain_text("not accepted")
    page.get_by_role("button", name="Cancel").click()
    store_review(page, "u", "i")
    expect(page.locator("#outcome")).to_contain_text("needs the write key, not the read key")

    page.get_by_role("button", name="API key").click()
    page.get_by_role("button", name="Forget the key").click()
    expect(page.locator("#state")).to_have_text("Key needed")


def test_the_manual_works_offline_and_can_call_the_service(page, shop):
    page.goto(f"{shop.url}/docs")
    page.get_by_text("/v1/stats").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"pending"')


def test_the_replays_report_gives_a_verdict_and_fits_a_phone(page, tmp_path):
    ratings = "".join(f"u{n % 40},i{n},{1 if n % 10 == 0 else 5}\n" for n in range(400))
    (tmp_path / "untimed.csv").write_text("user,item,rating\n" + ratings)
    report, _ = replay(tmp_path, tmp_path / "untimed.csv", "--no-towers", "--top=5")
    errors = report["errors"]["all"]["models"]
    errors["served"] |= {"rmse": 0.001, "mae": 9.0}
    page.set_viewport_size({"width": 390, "height": 700})
    page.set_content(render(report))
    expect(page.locator("#verdict li").nth(0)).to_contain_text("In RMSE, reviewstream beats")
    expect(page.locator("#verdict li").nth(1)).to_contain_text("In MAE, reviewstream loses to")
    ours = page.locator("tr.served").first.locator("td")
    assert [ours.nth(column).get_attribute("class") for column in (1, 2)] == ["best", ""]
    assert all(words in page.inner_text("body") for words in ("Lower is better", "Higher is better"))
    assert "2000-" not in page.content()
    assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")
