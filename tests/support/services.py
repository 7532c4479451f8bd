"""Fixtures that give real Kafka, Redis, SeaweedFS, Prometheus and Chromium, all on loopback."""

import os
import shutil
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from deploy.services import (
    Certificate,
    Kafka,
    Missing,
    Prometheus,
    Redis,
    RedisCluster,
    SeaweedFS,
    free_port,
    program,
)


@contextmanager
def required():
    """Skips the test where a program cannot be had. In CI that fails it."""
    try:
        yield
    except Missing as error:
        if os.environ.get("CI") == "true":
            pytest.fail(str(error), pytrace=False)
        pytest.skip(str(error))


@contextmanager
def servers(kind, tmp_path_factory):
    """Gives a function that starts servers of this kind, and ends them all afterwards."""
    with ExitStack() as cleanup:

        def start(*args, **options):
            server = kind(tmp_path_factory.mktemp(kind.__name__.lower()), *args, **options)
            cleanup.callback(shutil.rmtree, server.folder / "data", ignore_errors=True)
            cleanup.callback(server.kill)
            with required():
                return server.start()

        yield start


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The host:port of a broker that all tests share. Keep apart with `deployment`."""
    with servers(Kafka, tmp_path_factory) as start:
        yield start().address


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """The URL of a Redis that all tests share. Keep apart with `deployment`."""
    with servers(Redis, tmp_path_factory) as start:
        yield start().url


@pytest.fixture(scope="session")
def redis_cluster(tmp_path_factory):
    """A cluster with replicas that all tests share. Keep apart with `deployment`, and leave it whole."""
    with servers(RedisCluster, tmp_path_factory) as start:
        yield start()


@pytest.fixture(scope="session")
def object_store(tmp_path_factory):
    """A SeaweedFS that all tests share. Keep apart with `deployment`, or take `in_bucket`."""
    with servers(SeaweedFS, tmp_path_factory) as start:
        server = start()
        server.wait_until_warm()
        yield server


@pytest.fixture
def in_bucket(object_store, deployment):
    """The settings `storage` and `s3`, for a prefix that no other test has."""
    return {"storage": f"{object_store.url}/{deployment}", "s3": object_store.settings}


@pytest.fixture
def deployment():
    """A value for `Settings.name` that no other test has."""
    return f"test_{uuid.uuid4().hex[:12]}"


@pytest.fixture
def own_kafka(tmp_path_factory):
    """`own_kafka(sasl=(user, password), tls=certificate)` gives a started broker to restart or secure."""
    with servers(Kafka, tmp_path_factory) as start:
        yield start


@pytest.fixture
def own_redis(tmp_path_factory):
    """`own_redis(password=..., tls=certificate)` gives a started Redis to restart or secure."""
    with servers(Redis, tmp_path_factory) as start:
        yield start


@pytest.fixture
def own_prometheus(tmp_path_factory):
    """`own_prometheus(targets, rules, interval)` gives a started one. Its first scrape takes some seconds."""
    with servers(Prometheus, tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="session")
def promtool():
    with required():
        return program("promtool")


@pytest.fixture(scope="session")
def chromium():
    """The path of the system's Chromium, or else of Playwright's."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = playwright.chromium.executable_path
    with required():
        if not Path(path).exists():
            raise Missing("install Chromium, or run `playwright install chromium`")
    return path


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1. Clients trust `certificate.cert`."""
    with required():
        if not shutil.which("openssl"):
            raise Missing("install openssl")
    folder = tmp_path_factory.mktemp("tls")
    made = Certificate(folder / "cert.pem", folder / "key.pem")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    subprocess.run([*command, "-out", made.cert, "-keyout", made.key], check=True, capture_output=True)
    return made


@pytest.fixture(name="free_port", scope="session")
def free_port_fixture():
    """`free_port()` gives a port that nothing listens on, a different one each time."""
    return free_port
