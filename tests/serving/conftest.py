from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from reviewstream import Client
from tests.support.api import KEYED, KEYS, server_alone, stocked_shop
from tests.support.troubles import FAULTS, failing_speaker

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    with stocked_shop(tmp_path_factory.mktemp("shop")) as running:
        yield running


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with server_alone(tmp_path_factory.mktemp("idle"), server={"wait_seconds": 0.1}) as http:
        yield http


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with server_alone(tmp_path_factory.mktemp("keyed"), server=KEYED | {"wait_seconds": 0.1}) as http:
        yield http


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A service with keys and a failing speaker, and its admin's client. `aspect` is the speaker's fault."""
    with (
        stocked_shop(tmp_path_factory.mktemp("troubled"), **KEYED) as shop,
        Client(shop.url, KEYS["admin"]) as client,
    ):
        client.send(failing_speaker(), wait=True)
        shop.settle()
        shop.aspect = client.analyze(FAULTS[0]).sentences[0].aspect
        yield shop, client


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
