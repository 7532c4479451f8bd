"""The async client, and the wheel that holds only the clients."""

import asyncio
import importlib.metadata
import subprocess
import sys
import threading
import time
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from reviewstream import AsyncClient, BadEvents, Client, NotFound, Review, Unavailable
from tests.support.service import Deployment

ROOT = Path(__file__).parents[2]
USERS_SCRIPT = """
import asyncio, importlib, pkgutil, sys
sys.path[:0] = [sys.argv[2]]
for name in ("reviewstream", "reviewcore", "features", "streams", "serving", "trainers", "numpy", "pydantic"):
    sys.modules[name] = None
import reviewstream_client as light
for module in pkgutil.walk_packages(light.__path__, "reviewstream_client."):
    importlib.import_module(module.name)

async def ask():
    async with light.AsyncClient(sys.argv[1]) as client:
        return await client.predict("light", "i1")

light.Client(sys.argv[1]).send(light.Review("light", "i2", 5), wait=True)
print(asyncio.run(ask()).known_user)
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("shop")) as shop:
        yield shop.up().url


def test_the_async_client_answers_as_the_plain_one(url):
    async def ask():
        async with AsyncClient(url) as client:
            await client.send([Review(f"u{n}", f"i{n % 3}", 1 + n % 5) for n in range(20)], wait=True)
            with pytest.raises(BadEvents):
                await client.send({"user": "u"})
            with pytest.raises(NotFound):
                await client.profile(user="nobody")
            return await asyncio.gather(*(client.predict(f"u{n}", "i1") for n in range(20)))

    predictions = asyncio.run(ask())
    with Client(url) as client:
        assert predictions == client.predict_many((f"u{n}", "i1") for n in range(20))


def test_async_calls_wait_together_retry_without_blocking_and_can_be_cancelled():
    async def ask():
        arrived, all_arrived = [], asyncio.Event()

        async def busy(reader, writer):
            arrived.append(await reader.readuntil(b"\r\n\r\n"))
            if len(arrived) == 50:
                all_arrived.set()
            await all_arrived.wait()
            writer.write(b"HTTP/1.1 429 Busy\r\nretry-after: 100\r\ncontent-length: 0\r\n\r\n")

        async with await asyncio.start_server(busy, "127.0.0.1", 0) as server:
            client = AsyncClient(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", patience=1000)
            sending = asyncio.create_task(client.send(Review("u", "i", 5)))
            failures = await asyncio.gather(*(client.stats() for _ in range(49)), return_exceptions=True)
            assert all(isinstance(failure, Unavailable) for failure in failures)
            assert threading.active_count() == threads
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(sending, 0.5)
            await client.close()

    threads, began = threading.active_count(), time.monotonic()
    asyncio.run(ask())
    assert time.monotonic() - began < 100, "the wait for a retry held up the loop"


def needed(requirements):
    names = set()
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            names |= {each.name} | needed(importlib.metadata.requires(each.name) or ())
    return names


def test_the_light_wheel_stands_alone(url, tmp_path):
    light, whole = (
        tomllib.loads((ROOT / f).read_text())["project"] for f in ("client/pyproject.toml", "pyproject.toml")
    )
    assert set(light["dependencies"]) <= set(whole["dependencies"])
    assert len(needed(light["dependencies"])) < 15
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT / "client"], check=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert tops == {"reviewstream_client", f"reviewstream_client-{whole['version']}.dist-info"}
    command = [sys.executable, "-c", USERS_SCRIPT, url, wheel]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "True\n"
