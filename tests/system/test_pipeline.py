"""The main job on real Kafka and Redis. The tests share one `up`, so each counts what it adds."""

import json
import signal
import subprocess
import sys
import uuid
import zipfile
from collections import Counter
from contextlib import closing

import httpx
import polars as pl
import psutil
import pytest
from kafka import KafkaProducer

from reviewcore.contract.events import MAX_TEXT_CHARS
from reviewcore.log.sending import send_events
from reviewcore.state.head import Head
from streams.generator import generate
from tests.support.service import Deployment, wait_until

PLAIN_FEAST_CLIENT = """
import json, sys
sys.modules["torch"] = None
from feast import FeatureStore
users = json.load(sys.stdin)
found = FeatureStore(sys.argv[1]).get_online_features(["user_profile:user_reviews"], {"user": users})
print(json.dumps(dict(zip(users, found.to_dict()["user_reviews"]))))
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory, kafka, redis_url, free_port):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "features.py").write_text("raise SystemExit('the features.py of the user was imported')")
    with Deployment(folder, kafka, redis_url, f"test_{uuid.uuid4().hex[:12]}") as shop:
        shop.service = shop.start("up", "--port", port := free_port())
        learner = wait_until(lambda: len(shop.service.logged("started")) == 5) and shop.service.child(
            "learner"
        )
        learner.suspend()
        shop.while_loading = [
            httpx.get(f"http://127.0.0.1:{port}/{probe}", timeout=180, trust_env=False)
            for probe in ("healthz", "readyz")
        ]
        learner.resume()
        shop.service.ready()
        yield shop


@pytest.fixture
def added(shop):
    """Waits until nothing is pending, and gives how much each count has risen in this test."""
    before = shop.service.settle()
    return lambda: {name: count - before[name] for name, count in shop.service.settle().items()}


def review(user, **fields):
    return {"user": user, "item": "amp", "rating": 4} | fields


def produce_outside(shop, values, **options):
    with closing(KafkaProducer(bootstrap_servers=shop.settings.kafka, linger_ms=20, **options)) as producer:
        for future in [producer.send(f"{shop.settings.name}.reviews", value, b"key") for value in values]:
            future.get(60)


def model_of(shop):
    with shop.store() as store:
        cells = {cell[:2]: cell[2] for cell in store.cells() if cell[0] not in (b"journal", b"model")}
        return Head.read(store).checkpoint.sequence, cells


def test_the_instruments_file_reaches_stats_and_feast(shop, added, real_data):
    path = real_data("Musical_instruments_reviews.csv.zip")
    shop.command("produce", path, "--kafka", shop.settings.kafka)
    assert added() == {"reviews": 10_261, "users": 1429, "items": 900, "rejected": 0, "pending": 0}

    with zipfile.ZipFile(path) as archive:
        counts = Counter(pl.read_csv(archive.read(archive.namelist()[0]))["reviewerID"])
    command = [sys.executable, "-P", "-c", PLAIN_FEAST_CLIENT, shop.settings.data_dir]
    read = subprocess.run(command, input=json.dumps(list(counts)), capture_output=True, text=True, check=True)
    assert json.loads(read.stdout) == counts


def test_sending_a_file_again_changes_nothing(shop, real_data):
    path, states = real_data("Musical_instruments_reviews.csv.zip"), []
    for _ in range(2):
        shop.command("produce", path, "--kafka", shop.settings.kafka)
        states.append((shop.service.settle(), model_of(shop)))
    assert states[0] == states[1]


def test_a_file_with_two_versions_at_one_time_leaves_the_same_one_standing(shop, real_data):
    path, states = real_data("Magazine_Subscriptions_5.json.gz"), []
    for _ in range(2):
        shop.command("produce", path, "--kafka", shop.settings.kafka)
        stats = shop.service.settle()
        profiles = [shop.service.get("/v1/profile", item=item) for item in ("B00005N7TB", "B000ICB4X2")]
        states.append((stats, profiles))
    assert states[0] == states[1]


def test_a_first_review_changes_the_prediction(shop):
    before = shop.service.get("/v1/predict", user="newcomer", item="strings")
    assert shop.service.send(review("newcomer", rating=1, text="Awful."), wait=True).status_code == 200
    after = shop.service.get("/v1/predict", user="newcomer", item="strings")
    assert (before["known_user"], after["known_user"]) == (False, True)
    assert after["expected"] < before["expected"]
    assert after["model_version"] == before["model_version"]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_single_events_are_learned(shop, added, codec):
    values = [json.dumps(review(f"{codec}{number}", text="Warm tone. " * 9)).encode() for number in range(50)]
    produce_outside(shop, values, compression_type=codec)
    assert added()["reviews"] == 50


def test_up_is_ready_only_once_its_workers_have_loaded(shop):
    assert [answer.status_code for answer in shop.while_loading] == [200, 503]
    assert shop.service.http.get("/readyz").status_code == 200


def test_only_committed_transactions_are_learned(shop, added):
    producer = KafkaProducer(bootstrap_servers=shop.settings.kafka, transactional_id=shop.settings.name)
    with closing(producer):
        producer.init_transactions()
        for number, commit in enumerate([True, False, True, False]):
            producer.begin_transaction()
            producer.send(f"{shop.settings.name}.reviews", json.dumps(review(f"t{number}")).encode(), b"key")
            producer.flush()
            producer.commit_transaction() if commit else producer.abort_transaction()
    assert added()["reviews"] == 2


def test_bad_and_outsized_messages_cost_only_themselves(shop, added):
    longest = json.dumps(review("long", text="😀" * MAX_TEXT_CHARS), ensure_ascii=False).encode()
    mixed = json.dumps([review("left"), review("middle", rating=7), *[0] * 6000, review("right")]).encode()
    with shop.log() as log:
        first = log.spans("rejected")[0].end
        log.append("analysed", [(0, b"not from an analyser")])
        produce_outside(shop, [None, b"", b"\xff\xfe", longest, mixed])
        counts = added()
        assert (counts["reviews"], counts["rejected"]) == (3, 6003)
        wait_until(lambda: log.spans("rejected")[0].end == first + 6003, "the rejected topic")
        notice = json.loads(log.read("rejected", 0, first + 2, 1)[0].value)
    assert (notice["field"], notice["index"]) == ("rating", 1)
    assert json.loads(notice["original"]) == review("middle", rating=7)


def test_analysers_join_and_leave_in_mid_stream(shop, added):
    events = (event for batch in generate(200_000, users=5000, items=300) for event in batch)
    sent = Counter()

    def stream_until(condition):
        def more():
            batch = [next(events) for _ in range(40)]
            send_events(log, batch)
            log.append("reviews", [(sent["rejected"] % 4, b"bad")])
            sent.update(reviews=sum(hasattr(event, "rating") for event in batch), rejected=1)
            return condition()

        wait_until(more)

    def is_working(analyser):
        return (
            'reviewstream_worker_events_total{role="analyser"} 0.0' not in analyser.http.get("/metrics").text
        )

    with shop.log() as log:
        second, third = (shop.start("run", "analyser") for _ in range(2))
        stream_until(lambda: "is ready" in second.output and "is ready" in third.output)
        stream_until(lambda: is_working(second.ready()) and is_working(third.ready()))
        assert [second.http.get(path).status_code for path in ("/healthz", "/readyz", "/x")] == [
            200,
            200,
            404,
        ]
        assert second.http.get("/metrics", headers={"Host": "elsewhere.test"}).status_code == 403
        assert len([each for each in psutil.Process(second.pid).net_connections() if not each.raddr]) == 1
        second.process.terminate()
        stream_until(lambda: second.process.poll() == 0)
        third.kill()
        stream_until(lambda: True)
    counts = added()
    assert {name: counts[name] for name in sent} == sent


def test_a_second_deployment_on_the_same_servers_sees_none_of_it(shop, added, tmp_path, deployment):
    with Deployment(tmp_path, shop.settings.kafka, shop.settings.redis, deployment) as other:
        server = other.role("server")
        server.send(review("theirs"))
        shop.service.send(review("ours"), wait=True)
        assert added()["reviews"] == 1
        assert server.stats() == {"reviews": 0, "users": 0, "items": 0, "rejected": 0, "pending": 1}
        assert server.http.get("/v1/profile", params={"user": "ours"}).status_code == 404


def test_ctrl_c_leaves_no_child_and_no_stray_file(shop):
    children = psutil.Process(shop.service.pid).children(recursive=True)
    assert shop.service.stop(signal.SIGINT) == 0
    assert [child for child in children if child.is_running()] == []
    assert "Traceback" not in shop.service.output
    assert {path.name for path in shop.folder.iterdir() if path.suffix != ".log"} == {"data", "features.py"}


def test_the_folder_is_refused_when_kafka_and_redis_are_forgotten(shop):
    shop.service.stop()
    assert "give --kafka and --redis" in Deployment(shop.folder).command("up", check=False).stderr
