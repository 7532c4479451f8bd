"""The dashboard's pages beside Operations, in Chromium."""

import pytest
from playwright.sync_api import expect

from reviewstream import Item, Review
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


def test_the_explorer_tries_filters_and_a_session_and_stores_nothing(page, troubled):
    shop, client = troubled
    client.send([Item(f"mug{n}", f"Mug {n}", attributes={"price": n}) for n in (5, 6, 50)], wait=True)
    before = client.outcomes().lists, shop.get("/v1/status")["events"]
    visit(page, shop, "explorer", "read")
    entries = page.locator(".ranked > li")
    expect(entries).to_have_count(10)
    expect(entries.first).to_contain_text("Proposed by")
    viewed = entries.first.locator("b").inner_text()
    entries.first.get_by_role("link", name="View it").click()
    expect(page.get_by_label("Viewed in this session")).not_to_be_empty()
    expect(entries).to_have_count(10)
    assert viewed not in entries.locator("b").all_inner_texts()

    page.get_by_label("Conditions").fill("price<10\nprice>5")
    press(page, "Show the list")
    page.reload()
    expect(entries.locator("b")).to_have_text(["Mug 6"])
    page.get_by_label("Conditions").fill("price")
    press(page, "Show the list")
    expect(page.locator("#page [role=alert]")).to_contain_text("price")
    assert (client.outcomes().lists, shop.get("/v1/status")["events"]) == before


def test_a_rule_is_previewed_saved_and_deleted_and_an_experiment_run(page, troubled):
    shop, client = troubled
    client.send(Item("recalled", "Recalled toy", attributes={"brand": "Risky"}), wait=True)
    visit(page, shop, "rules")
    rules, experiments = (page.locator("section", has_text=words) for words in ("Boost, bury", "The ranges"))
    rules.get_by_label("Name").fill(MARKUP)
    rules.get_by_label("Conditions").fill("brand=Risky")
    rules.get_by_label("Action").select_option("pin")
    press(page, "Preview")
    now, then = (rules.get_by_role("group", name=name).locator("li") for name in ("Now", "With the rule"))
    expect(then.first).to_contain_text("Recalled toy")
    expect(now.first).not_to_contain_text("Recalled toy")
    expect(then.nth(1)).to_contain_text("down 1")
    rules.get_by_label("Action").select_option("block")
    expect(rules.get_by_role("button", name="Save the rule…")).to_have_count(0)
    press(page, "Preview")
    expect(rules).to_contain_text("Items that meet the conditions include Recalled toy")
    assert client.policy().rules == []
    press(page, "Save the rule…")
    press(page, "Save")
    expect(rules.locator(".row b")).to_have_text(MARKUP)
    assert client.recommend(where=["brand=Risky"]).items == []
    press(page, f"Delete {MARKUP}")
    press(page, "Delete")
    expect(rules).to_contain_text("There are no rules.")

    experiments.get_by_label("Name").fill("worth")
    press(page, "Start…")
    press(page, "Start")
    expect(experiments.locator("article")).to_contain_text("running")
    expect(experiments).to_contain_text(client.experiment("worth").verdict)
    press(page, "Adopt default…")
    press(page, "Adopt")
    expect(experiments).to_contain_text("default was adopted")
    page.reload()
    expect(page.locator("#page")).to_contain_text(f"{client.outcomes().lists} lists earned")


@pytest.mark.parametrize(
    "address", ["insights", "insights?category=Audio", "explorer", "moderation?item=speaker", "rules"]
)
def test_a_page_fits_a_phone_in_the_dark(page, troubled, address):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    visit(page, troubled[0], address)
    expect(page.get_by_text("Loading…")).to_have_count(0)
    expect(page.locator("#page [role=alert]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
