"""Services for tests of the HTTP API and its clients."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from features.text.model import TextModel
from reviewcore.backends import open_log, open_store
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewstream import Client
from serving.server import serve
from streams.generator import generate
from tests.support.service import Deployment, wait_until

KEYS = {level: f"{level}-key-0123456789" for level in ("read", "write", "admin")}
KEYED = {f"{level}_key": key for level, key in KEYS.items()}
REVIEWS = 1500


def review(user="someone", item="something", rating=4, **fields):
    return {"user": user, "item": item, "rating": rating, **fields}


def bearer(level):
    return {"Authorization": f"Bearer {KEYS[level]}"}


@contextmanager
def server_alone(folder, **settings):
    """An HTTP client of a server in a thread, with no workers: what it accepts is never learned."""
    settings = Settings(data_dir=folder, port=0, **settings)
    stop, urls = threading.Event(), []
    with (
        closing(open_log(settings)) as log,
        closing(open_store(settings)) as store,
        ThreadPoolExecutor() as threads,
    ):
        serving = threads.submit(serve, settings, log, store, stop, urls.append)
        try:
            wait_until(lambda: urls or serving.done(), "the server")
            with httpx.Client(base_url=urls[0], timeout=60, trust_env=False) as http:
                yield http
        finally:
            stop.set()
            serving.result()


@contextmanager
def stocked_shop(folder, pinned=True, **keys):
    """The embedded service, with generated reviews and their aspects. `user` and `item` are busy ones."""
    batches = list(generate(REVIEWS, users=200, items=60))
    with Deployment(folder, server={"wait_seconds": 50, **keys}, learning={"pinned": pinned}) as deployment:
        settings = deployment.settings
        TextModel.learned(settings.text, batches).publish(Registry(settings.data_dir), {})
        shop = deployment.up()
        with Client(shop.url, keys.get("admin_key")) as client:
            client.send(event for batch in batches for event in batch)
        shop.settle()
        recent = shop.get("/v1/recent")
        shop.user, shop.item, shop.deployment = recent["users"][-1], recent["items"][0], deployment
        yield shop


def scrape(http):
    """Each value, by its short name and its labels' values in the order of their names."""
    text = http.get("/metrics").raise_for_status().text
    return {
        (
            sample.name.removeprefix("reviewstream_"),
            *dict(sorted(sample.labels.items())).values(),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
