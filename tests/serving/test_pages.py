"""The dashboard's pages beside Operations, in Chromium."""

import pytest
from playwright.sync_api import expect

from reviewstream import Review
from streams.generator.stream import DEFAULT_END
from tests.support.api import KEYS, stocked_shop
from tests.support.troubles import FAULTS, MARKUP, attacked

PHONE = {"width": 390, "height": 800}


def visit(page, shop, address, level="admin"):
    page.goto(f"{shop.url}/#/{address}")
    give_key(page, level)


def give_key(page, level):
    page.get_by_role("textbox", name="API key").fill(KEYS[level])
    page.keyboard.press("Enter")
    expect(page.locator("#key")).to_be_hidden()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_a_rise_leads_to_its_trend_and_its_reviews_by_keyboard(page, troubled):
    shop, client = troubled
    (issue,) = client.issues(item="speaker").issues
    visit(page, shop, "insights", "read")
    page.get_by_role("link", name=f"Speaker {MARKUP}: {shop.aspect}").press("Enter")
    for _ in range(2):  # the address alone gives the same again
        expect(page.locator("#page")).to_contain_text(f"{issue.after.complaints} reviews")
        expect(page.locator(".columns a")).to_have_count(
            len(client.trend(shop.aspect, item="speaker", every="week").points)
        )
        expect(page.locator(".words")).to_have_count(10)
        page.reload()
    page.get_by_role("button", name="More reviews").press("Enter")
    expect(page.locator(".words")).to_have_count(min(20, issue.after.complaints))
    assert set(page.locator(".words").all_inner_texts()) == set(FAULTS)
    assert "buyer" not in page.locator("#page").inner_text()
    page.get_by_role("link", name="Operations").click()
    expect(page.locator("#list button").first).to_be_visible()


def test_judging_a_burst_needs_the_admin_key_and_asks_first(page, troubled):
    shop, client = troubled
    client.send(attacked("kettle"), wait=True)
    visit(page, shop, "moderation", "read")
    expect(page.locator("#page [role=alert]")).to_contain_text("needs the admin key")
    press(page, "Give a key")
    give_key(page, "admin")

    burst = page.locator("#page article", has=page.locator("ul"), has_text="kettle")
    burst.get_by_text("Read the reviews").click()
    expect(burst).to_contain_text(MARKUP)
    burst.get_by_role("button", name="Remove…").dblclick()
    page.keyboard.press("Escape")
    assert client.bursts(item="kettle").total == 1
    burst.get_by_role("button", name="Remove…").click()
    press(page, "Remove")
    expect(page.locator("#page .note.good")).to_have_text("Removed 60 reviews.")
    expect(burst).to_have_count(0)
    assert client.profile(item="kettle").reviews == 11


def test_a_quote_is_hidden_and_allowed_again(page, troubled):
    shop, client = troubled
    client.send(
        [Review(f"critic-{n}", "torch", 1, text=text, time=DEFAULT_END) for n, text in enumerate(FAULTS[:2])],
        wait=True,
    )
    visit(page, shop, "moderation?item=torch")
    quote = page.locator("#page .row q").first
    first = quote.inner_text()
    press(page, "Hide…")
    press(page, "Hide")
    expect(quote).not_to_have_text(first)
    press(page, "Undo…")
    press(page, "Allow")
    expect(quote).to_have_text(first)


def test_aspects_are_renamed_and_merged(page, tmp_path):
    with stocked_shop(tmp_path, pinned=False) as shop:
        first, second = (aspect["name"] for aspect in shop.get("/v1/aspects")["aspects"][:2])
        page.goto(f"{shop.url}/#/moderation")
        page.locator("form", has_text="Rename…").get_by_role("textbox").fill(MARKUP)
        press(page, "Rename…")
        expect(page.locator("#confirm")).to_contain_text(f"Rename “{first}” to “{MARKUP}”?")
        press(page, "Rename")
        expect(page.locator("#page b", has_text=MARKUP)).to_be_visible()
        press(page, "Merge…")
        press(page, "Merge")
        expect(page.locator("#page b", has_text=MARKUP)).to_have_count(0)
        merged = shop.get("/v1/aspects")["aspects"][0]
        assert (merged["name"], merged["merged_into"]) == (MARKUP, second)


@pytest.mark.parametrize("address", ["insights", "insights?item=speaker", "moderation?item=speaker"])
def test_a_page_fits_a_phone_in_the_dark(page, troubled, address):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    visit(page, troubled[0], address)
    expect(page.locator("#page [role=alert]")).to_have_count(0)
    expect(page.get_by_text("Loading…")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
