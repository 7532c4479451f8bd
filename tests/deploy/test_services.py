import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import pytest
import redis
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from deploy import services
from deploy.servers.process import is_free
from deploy.servers.programs import cached
from deploy.services import Missing, Redis, ServiceError
from reviewcore.backends import open_storage, open_store
from reviewcore.settings import Settings
from tests.support.services import required

AWKWARD = 'a,b "c" \\ #é@/'


def send(address, topic, value, **options):
    producer = KafkaProducer(bootstrap_servers=address, **options)
    producer.send(topic, value, partition=0).get(30)
    producer.close()


def first(address, topic, **options):
    consumer = KafkaConsumer(
        bootstrap_servers=address, auto_offset_reset="earliest", consumer_timeout_ms=30_000, **options
    )
    consumer.assign([TopicPartition(topic, 0)])
    value = next(consumer).value
    consumer.close()
    return value


def listening(pid):
    hosts = {c.laddr.ip for c in psutil.Process(pid).net_connections() if c.status == psutil.CONN_LISTEN}
    return {host.removeprefix("::ffff:") for host in hosts}


def script(*args, **environment):
    command = [sys.executable, services.__file__, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture
def exporter():
    registry = CollectorRegistry()
    Gauge("answer", "A constant.", registry=registry).set(21)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    yield f"127.0.0.1:{server.server_port}"
    server.shutdown()


def test_shared_servers_answer(kafka, redis_url, deployment):
    assert Settings(name=deployment).name == deployment
    send(kafka, deployment, b"review")
    assert first(kafka, deployment, group_id=deployment) == b"review"
    config = redis.from_url(redis_url, decode_responses=True).config_get()
    assert (config["maxmemory-policy"], config["hash-max-listpack-value"]) == ("noeviction", "512")


def test_secured_kafka_keeps_its_log_through_a_kill(own_kafka, certificate):
    broker = own_kafka(sasl=("shop", AWKWARD), tls=certificate)
    login = {
        "security_protocol": broker.protocol,
        "ssl_cafile": str(certificate.cert),
        "sasl_mechanism": "PLAIN",
        "sasl_plain_username": "shop",
    }
    send(broker.address, "kept", b"review", sasl_plain_password=AWKWARD, **login)
    with pytest.raises(KafkaError):
        send(broker.address, "kept", b"", sasl_plain_password="wrong", bootstrap_timeout_ms=2000, **login)
    broker.kill()
    broker.start()
    assert first(broker.address, "kept", sasl_plain_password=AWKWARD, **login) == b"review"


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_secured_redis_keeps_its_data(own_redis, certificate, ending):
    server = own_redis(password=AWKWARD, tls=certificate)
    redis.from_url(server.url).set("key", "value")
    with pytest.raises(redis.AuthenticationError):
        redis.from_url(f"rediss://{server.address}", ssl_ca_certs=certificate.cert).ping()
    getattr(server, ending)()
    assert is_free(server.port)
    server.start()
    assert redis.from_url(server.url).get("key") == b"value"


def test_redis_restarts_after_a_kill_during_a_rewrite(own_redis):
    server = own_redis()
    client = redis.from_url(server.url)
    client.mset({number: number for number in range(500)})
    client.config_set("rdb-key-save-delay", 1000)
    client.bgrewriteaof()
    server.kill()
    server.start()
    assert redis.from_url(server.url).dbsize() == 500


def test_prometheus_scrapes_and_evaluates_rules(own_prometheus, promtool, exporter, tmp_path):
    rules = tmp_path / "rules.yml"
    rules.write_text("groups: [{name: test, rules: [{record: doubled, expr: answer * 2}]}]")
    subprocess.run([promtool, "check", "rules", rules], check=True)
    server = own_prometheus([exporter], [rules])
    for _ in range(300):
        if found := httpx.get(f"{server.url}/api/v1/query?query=doubled").json()["data"]["result"]:
            break
        time.sleep(0.2)
    assert [series["value"][1] for series in found] == ["42"]


def test_a_failed_start_names_its_cause(own_redis, own_prometheus, tmp_path):
    server = own_redis()
    with pytest.raises(ServiceError, match=f"port {server.port} is taken"):
        Redis(tmp_path, server.port).start()
    with pytest.raises(ServiceError, match="already running"):
        Redis(server.folder).start()
    assert services.running(server.folder) == (server.process.pid, server.address)

    (tmp_path / "bad.yml").write_text("groups: 3")
    with pytest.raises(ServiceError, match=r"did not start.*bad\.yml"):
        own_prometheus(rules=[tmp_path / "bad.yml"])


def test_the_script_starts_on_loopback_and_stops(exporter, tmp_path):
    with required():
        services.java(), services.program("redis-server"), services.program("prometheus")
    folder = tmp_path / "a földer"
    start = ["start", "--folder", folder, "--scrape", exporter]
    start += ["--kafka-port=0", "--redis-port=0", "--prometheus-port=0"]
    try:
        started = script(*start)
        assert (started.returncode, started.stderr) == (0, "")
        _, _, _, kafka, _, url = started.stdout.splitlines()[-1].split()
        send(kafka, "reviews", b"review")
        assert redis.from_url(url).ping()
        assert [listening(services.running(each)[0]) for each in folder.iterdir()] == [{"127.0.0.1"}] * 3
        assert script(*start).stdout == script("status", "--folder", folder).stdout == started.stdout
    finally:
        stopped = script("stop", "--folder", folder)
    assert (stopped.returncode, stopped.stdout.count("stopped")) == (0, 3)
    assert script("status", "--folder", folder).returncode == 1


def test_the_script_starts_a_cluster_and_an_object_store_and_finds_their_data_again(exporter, tmp_path):
    with required():
        services.java(), [services.program(name) for name in services.PROGRAMS]
    start = ["start", "--folder", tmp_path, "--redis-cluster", "--s3", "--scrape", exporter]
    start += ["--kafka-port=0", "--redis-port=0", "--s3-port=0", "--prometheus-port=0"]
    try:
        started = script(*start)
        assert (started.returncode, started.stderr) == (0, "")
        _, _, *words = shlex.split(started.stdout.splitlines()[-1])
        flags = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
        settings = Settings.load(Path(flags.pop("config")), **flags)
        assert settings.s3.secret_key.get_secret_value() not in started.stdout
        assert not open_storage(settings).exists()
        with closing(open_store(settings)) as store:
            store.set_note("kept", b"review")
        folders = services.started_in(tmp_path)
        assert [listening(services.running(each)[0]) for each in folders] == [{"127.0.0.1"}] * 9

        script("stop", "--folder", tmp_path / "redis-cluster")
        assert script(*start).stdout.splitlines()[-1] == started.stdout.splitlines()[-1]
        with closing(open_store(settings)) as store:
            assert store.notes() == {"kept": b"review"}
    finally:
        stopped = script("stop", "--folder", tmp_path)
    assert (stopped.returncode, stopped.stdout.count("stopped")) == (0, 9)


def test_stop_spares_a_process_that_took_over_the_id(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (tmp_path / "redis").mkdir()
        (tmp_path / "redis" / "pid").write_text(f"{bystander.pid} 127.0.0.1:1\n")
        assert script("stop", "--folder", tmp_path).returncode == 0
        assert bystander.poll() is None


def test_a_bare_machine_is_told_what_to_install(tmp_path):
    done = script("fetch", PATH=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))
    assert done.returncode == 1
    wanted = [line.split()[:2] for line in done.stderr.splitlines()]
    assert wanted == [
        ["install", name] for name in ("Java", "redis-server", "prometheus", "promtool", "weed")
    ]


def test_the_cache_downloads_once_and_discards_a_broken_download(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    calls = []

    def download(folder):
        calls.append(folder)
        folder.mkdir()
        time.sleep(0.05)
        if len(calls) == 1:
            raise ServiceError("cut off")

    with pytest.raises(ServiceError):
        cached("thing", download)
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(cached, ["thing"] * 4, [download] * 4))
    assert (len(calls), folders) == (2, {calls[0]})


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)], ids=["local", "ci"])
def test_a_missing_program_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(BaseException, match="install it") as raised, required():
        raise Missing("install it")
    assert raised.type is outcome.Exception
