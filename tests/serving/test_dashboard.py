"""The dashboard and the API's manual, in Chromium."""

import json
import random
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import KEYS, review, server_alone

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy, or a request to another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on(
        "request",
        lambda asked: urlsplit(asked.url).hostname in ("127.0.0.1", None) or faults.append(asked.url),
    )
    yield page
    page.close()
    assert faults == []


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
    expect(page.locator("#chart .line")).to_have_count(len(errors))
    page.locator("#chart").hover()
    expect(page.locator(".tip")).to_contain_text("Served answer")


def test_writing_a_review_changes_the_list(page, shop):
    page.goto(shop.url)
    page.locator("#offers button").last.click()
    expect(page.locator("#list h3")).to_contain_text(page.locator("#offers button").last.inner_text())
    expect(page.locator("#opinions .bar").first).to_be_visible()
    expect(page.locator("#opinions q").first).to_be_visible()

    first = page.locator("#list button").first
    reviewed = first.get_attribute("value")
    expect(page.locator("#review [name=product]")).to_have_value(reviewed)
    page.get_by_label("2 stars").check()
    page.get_by_label("Text").fill("The sound is awful.")
    page.get_by_role("button", name="Send review").click()

    expect(page.locator("#outcome")).to_contain_text("Learned in")
    expect(page.locator(f"#list [value='{reviewed}']")).to_have_count(0)
    expect(page.locator("#list .pill", has_text="new").first).to_be_visible()
    shop.settle()
    last = shop.get("/v1/admin/export", user=page.locator("#review [name=author]").input_value())[-1]
    assert (last["item"], last["rating"], last["text"]) == (reviewed, 2, "The sound is awful.")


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


def test_it_is_sound_when_empty_and_when_disconnected(page, tmp_path):
    with server_alone(tmp_path) as http:
        page.goto(str(http.base_url))
        expect(page.locator("#banner")).to_contain_text("no learner is running")
        expect(page.locator("#list")).to_contain_text("Nothing to list yet")
        expect(page.locator("#chart")).to_contain_text("No live review")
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

    page.locator("#review [name=author]").fill("u")
    page.locator("#review [name=product]").fill("i")
    page.get_by_role("button", name="Send review").click()
    expect(page.locator("#outcome")).to_contain_text("needs the write key")


def test_the_manual_works_offline_and_can_call_the_service(page, shop):
    page.goto(f"{shop.url}/docs")
    page.get_by_text("/v1/stats").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"pending"')
