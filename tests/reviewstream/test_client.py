import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from reviewcore.backends import open_log
from reviewcore.contract import wire
from reviewcore.contract.api import MAX_EVENTS, MAX_PAIRS
from reviewcore.settings import Settings
from reviewstream import (
    BadEvents,
    BadInput,
    Client,
    DeleteUser,
    Item,
    KafkaSender,
    NotAllowed,
    NotFound,
    Review,
    Unavailable,
)
from reviewstream.client.checking import checked
from tests.support.api import KEYED, KEYS, review, scrape, server_alone, stocked_shop
from tests.support.service import Deployment, wait_until


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with stocked_shop(tmp_path_factory.mktemp("shop")) as running:
        yield running


@pytest.fixture
def client(shop):
    with Client(shop.url) as opened:
        yield opened


def ids(page):
    return [each.item for each in page.items]


def test_importing_it_loads_no_private_package_and_nothing_heavy():
    script = "import sys; from reviewstream import Client, KafkaSender, Review; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"streams", "serving", "trainers", "features", "numpy", "kafka"} & set(loaded.split())


def test_the_manuals_example_runs(shop, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    example = re.search(r"```python\n(.*?)with KafkaSender", manual, re.DOTALL)[1]
    exec(example.replace("http://127.0.0.1:8000", shop.url))
    assert len(capsys.readouterr().out.splitlines()) == 6


def test_every_query_gives_its_struct(shop, client):
    first = client.recommend(shop.user, 3)
    assert len({*ids(first), *ids(client.recommend(shop.user, 3, cursor=first.cursor))}) == 6
    assert ids(first)[0] not in ids(client.recommend(shop.user, exclude=ids(first)[0]))
    assert ids(client.rank(shop.user, reversed(ids(first)))) == ids(first)
    assert client.similar(shop.item).known_item
    assert client.predict(shop.user, ids(first)[0]).expected == pytest.approx(first.items[0].expected)
    assert client.explain(shop.item, shop.user).aspects[0].name in [each.name for each in client.aspects()]
    assert client.analyze("It is wonderful.").sentiment > client.analyze("It is awful.").sentiment
    assert client.stats().reviews > client.profile(item=shop.item).reviews > 0
    with pytest.raises(NotFound, match="no such user"):
        client.profile(user="nobody")
    with pytest.raises(BadInput, match="`n`"):
        client.recommend(n=1000)


def test_more_than_a_request_holds_is_sent_and_asked_in_parts(client):
    names = [f"part {number}" for number in range(max(MAX_EVENTS, MAX_PAIRS) + 1)]
    receipt = client.send((Item(name) for name in names), wait=True)
    assert (receipt.accepted, receipt.visible) == (len(names), True)
    assert client.profile(item=names[-1]).reviews == 0
    assert [each.item for each in client.predict_many(("u", name) for name in names)] == names


def test_one_bad_event_in_the_last_batch_stops_them_all(client):
    with pytest.raises(BadEvents, match=f"event {MAX_EVENTS}: rating must be") as raised:
        client.send(
            [review("never sent")] * MAX_EVENTS + [Review("u", "i", 7), "text", review(item=object())]
        )
    assert [each.field for each in raised.value.errors] == ["rating", "event", "event"]
    client.send(review(), wait=True)
    assert not client.predict("never sent", "i").known_user


def test_a_data_frames_values_are_understood_and_admin_calls_work(shop, client):
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    client.send(
        review(np.int64(77), np.str_("i"), np.float32(4.5), title=float("nan"), time=moment), wait=True
    )
    shop.settle()
    (exported,) = client.export_user("77")
    assert (exported["item"], exported["rating"], exported["time"]) == ("i", 4.5, moment.timestamp())

    receipt = client.send([review(77, "other"), DeleteUser("77"), review(77)], wait=True)
    assert [each.index for each in receipt.not_learned] == [2]
    shop.settle()
    assert [(each.field, each.original) for each in client.rejects()] == [("user", "")]
    client.lift_erasure("77")
    client.send(review(77), wait=True)
    assert client.profile(user="77").reviews == 1


def test_a_full_service_is_waited_for_within_a_bound(tmp_path):
    with Deployment(tmp_path, server={"most_backlog": 1, "wait_seconds": 50}) as deployment:
        with server_alone(deployment.settings.data_dir, server={"most_backlog": 1}) as http:
            wait_until(lambda: http.post("/v1/events", json=review()).status_code == 429)
            with (
                Client(str(http.base_url), patience=0) as hasty,
                pytest.raises(Unavailable, match="wait to be"),
            ):
                hasty.send(review("hasty"))

            with Client(str(http.base_url)) as patient, ThreadPoolExecutor() as threads:
                sending = threads.submit(patient.send, review("patient"))
                wait_until(lambda: scrape(http)["http_requests_total", "POST", "/v1/events", "429"] > 2)
                service = deployment.up()  # its workers drain the same folder
                assert sending.result().accepted == 1
        assert service.settle()["users"] == 2


def test_keys_are_sent_and_their_refusals_are_clear(tmp_path):
    with server_alone(tmp_path, server=KEYED) as http:
        address = f"{http.base_url.host}:{http.base_url.port}"
        with Client(address) as keyless, pytest.raises(NotAllowed, match="API key"):
            keyless.stats()
        with Client(address, KEYS["read"] + "\n") as reader:
            assert reader.stats().reviews == 0
            with pytest.raises(NotAllowed, match="write key"):
                reader.send(review())


def test_a_service_that_is_not_there_is_named_without_a_password(free_port):
    port = free_port()
    with Client(f"http://me:secret@127.0.0.1:{port}") as client, pytest.raises(Unavailable) as raised:
        client.send(review())
    assert f"127.0.0.1:{port}" in str(raised.value) and "secret" not in str(raised.value)


def test_the_kafka_sender_needs_no_redis_and_makes_its_topic(kafka, deployment):
    settings = Settings(kafka=kafka, name=deployment)
    reviews = [Review(f"u{number}", "i", 4) for number in range(50)]
    with KafkaSender(settings) as sender:
        assert sender.send([*reviews[1:], review("u0", "i")]) == 50
        with pytest.raises(BadEvents):
            sender.send([review(), review(rating=0)])
    with closing(open_log(settings)) as log:
        messages = [
            each for part in range(log.partitions("reviews")) for each in log.read("reviews", part, 0, 99)
        ]
    events = [event for message in messages for event in wire.decode(message.value, message.time)]
    assert sorted(events, key=lambda event: int(event.user[1:])) == reviews


def test_half_an_emoji_is_mended_before_sending():
    cut = {"user": "u", "item": "i", "text": "cut \ud83d"}
    assert checked([cut, Review(**cut)]) == [Review("u", "i", text="cut \ufffd")] * 2
