"""The Compose file's roles and the manifests' roles run as two deployments on the Compose file's servers."""

import json
import math
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import redis
import yaml

from deploy.services import program
from reviewcore.log.kafka import KafkaLog
from reviewcore.settings import Settings
from reviewstream import Client
from streams.generator import generate
from tests.deploy import declared, loopback
from tests.deploy.declared import DEPLOY, NODES, ROLES, SECRETS
from tests.deploy.validators import output_of
from tests.support.service import wait_until
from tests.support.services import servers

BACKFILLED = 120
JOBS = {"compose": "reviewstream", "kubernetes": "reviewstream-outlet"}
PANELS = [panel for panel in declared.dashboard()["panels"] if panel["type"] != "row"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as cleanup:

        def serve(kind, *arguments):
            return cleanup.enter_context(servers(kind, tmp_path_factory))(*arguments)

        objects, kafka = serve(loopback.ComposeSeaweedFS), serve(loopback.ComposeKafka)
        nodes = {f"{name}:6379": serve(loopback.ComposeRedis) for name in NODES}
        store, joined = nodes["redis-1:6379"], " ".join(node.address for node in nodes.values())
        loopback.run_job("redis-cluster", store.folder, "redis-server", {}, NODES=joined)
        addresses = {
            "kafka:19092": kafka.address,
            "kafka:9092": kafka.address,
            "objects:8333": objects.address,
        }
        addresses |= {name: node.address for name, node in nodes.items()}
        secret = {f"{level}-key": SECRETS[f"{level.upper()}_KEY"] for level in ("read", "write", "admin")}
        secret["redis-url"] = f"redis+cluster://:{SECRETS['REDIS_PASSWORD']}@redis-1:6379"
        secret |= {"s3-access-key": "reviewstream", "s3-secret-key": SECRETS["S3_SECRET_KEY"]}
        containers = {"compose": declared.compose_roles(), "kubernetes": declared.kubernetes_roles(secret)}
        for container in containers["kubernetes"].values():
            container.environment["REVIEWSTREAM_NAME"] = "outlet"

        roles = {kind: {} for kind in containers}
        for kind in containers:
            for role, container in containers[kind].items():
                folder = tmp_path_factory.mktemp(f"{kind}-{role}")
                process = roles[kind][role] = loopback.start(container, folder, addresses)
                cleanup.callback(loopback.end, process)
            # One set at a time, so that the second finds the kernels compiled.
            for process in roles[kind].values():
                process.ready()

        targets = {JOBS[kind]: [each.url.split("//")[1] for each in roles[kind].values()] for kind in roles}
        # A second server would export the same series, and so does a second name for this one.
        targets["reviewstream"].append(targets["reviewstream"][0].replace("127.0.0.1", "localhost"))
        prometheus = serve(loopback.ComposePrometheus, targets)
        yield SimpleNamespace(
            roles=roles, kafka=kafka, redis=store, objects=objects, prometheus=prometheus, targets=targets
        )


def client(running, kind, key="WRITE_KEY"):
    return Client(running.roles[kind]["server"].url, SECRETS[key])


def settle(running, kind):
    """The stats, once nothing is pending. A role that has failed ends the wait with its cause."""

    def settled():
        for process in running.roles[kind].values():
            process.check()
        return (stats := running.roles[kind]["server"].stats()).get("pending") == 0 and stats

    return wait_until(settled, "pending to be 0")


def query(running, expression):
    answer = httpx.post(f"{running.prometheus.url}/api/v1/query", data={"query": expression}, trust_env=False)
    assert answer.status_code == 200, answer.text
    return [float(each["value"][1]) for each in answer.json()["data"]["result"]]


def in_grafana(expression):
    return expression.replace("$job", JOBS["compose"]).replace("$__rate_interval", "5m")


@pytest.fixture(scope="module")
def scraped(running):
    """Prometheus has watched a backfill, live reviews, a reject, a click and a training of the text model."""
    every = sum(map(len, running.targets.values()))
    wait_until(lambda: query(running, "sum(up)") == [every], "every role to be scraped")
    with client(running, "compose") as shop:
        for batch in generate(BACKFILLED):
            shop.send(batch)
        log = KafkaLog(Settings(kafka=running.kafka.published))
        log.append("reviews", [(0, b'{"user": "u", "item": "i", "rating": 9}')])
        log.close()
        shop.send([{"user": f"live{n}", "item": "amp", "rating": 4, "text": "Warm tone."} for n in range(5)])
        page = shop.recommend("live0")
        shop.send({"type": "view", "user": "live0", "item": page.items[0].item, "request": page.request})
        wait_until(lambda: shop.outcomes().clicks, "the click")
    assert settle(running, "compose")["rejected"] == 1
    settled = time.time()
    wait_until(lambda: query(running, f"min(timestamp(up)) > {settled + 2}"), "two more scrapes")
    wait_until(lambda: query(running, in_grafana('reviewstream_model_age_seconds{job="$job"}')), "a model")
    return running


@pytest.mark.parametrize("kind", JOBS)
def test_a_review_goes_through_its_own_deployment_only(running, kind):
    (other,) = set(JOBS) - {kind}
    with client(running, kind) as shop:
        shop.send({"user": kind, "item": "cable", "rating": 5, "text": "Sturdy plugs."})
        settle(running, kind)
        assert shop.predict(kind, "cable").known_user
        assert shop.profile(user=kind).reviews == 1
    with client(running, kind, "ADMIN_KEY") as shop:
        assert len(shop.export_user(kind)) == 1
    with client(running, other, "READ_KEY") as shop:
        assert not shop.predict(kind, "cable").known_user


@pytest.mark.parametrize("role", ROLES)
def test_the_probes_pass_without_a_key(running, role):
    url = running.roles["kubernetes"][role].url
    (container,) = declared.pod(role)["containers"]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        path = container[probe]["httpGet"]["path"]
        wait_until(lambda path=path: httpx.get(url + path, trust_env=False).is_success, probe)
    assert httpx.get(url + "/metrics", trust_env=False).status_code == 401

    process = running.roles["compose"][role]
    wait_until(lambda: process.http.get("/readyz").is_success, "readiness")
    _python, *check = json.loads(declared.image("HEALTHCHECK")[0].partition("CMD")[2])
    output_of(sys.executable, *(word.replace("http://127.0.0.1:8000", process.url) for word in check), env={})


def test_redis_persists_evicts_nothing_and_wants_its_password(running):
    with redis.from_url(running.redis.url, password=SECRETS["REDIS_PASSWORD"]) as store:
        config = store.config_get("appendonly", "maxmemory-policy")
    assert config == {"appendonly": "yes", "maxmemory-policy": "noeviction"}
    with redis.from_url(running.redis.url) as store, pytest.raises(redis.AuthenticationError):
        store.ping()

    service = declared.compose()["redis-1"]
    _, name, *arguments = service["healthcheck"]["test"]
    tool = Path(program("redis-server")).with_name(name)
    assert output_of(tool, "-p", str(running.redis.port), *arguments, env=service["environment"]) == "PONG\n"


def test_the_object_store_is_healthy_and_wants_its_key(running):
    *_, url = declared.compose()["objects"]["healthcheck"]["test"]
    assert httpx.get(url.replace(":8333", f":{running.objects.port}"), trust_env=False).is_success
    assert httpx.get(f"http://{running.objects.address}/reviewstream", trust_env=False).status_code == 403


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_each_query_of_the_dashboard_has_data(scraped, panel):
    for target in panel["targets"]:
        values = query(scraped, in_grafana(target["expr"]))
        assert values and all(map(math.isfinite, values)), target["expr"]


def test_the_dashboard_offers_each_deployment_and_counts_a_review_once(scraped):
    _source, job = declared.dashboard()["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", job["query"]).groups()
    assert len(query(scraped, f"group by ({label}) ({metric})")) == len(JOBS)
    reviews = [settle(scraped, "compose")["reviews"]]
    (panel,) = [each for each in PANELS if each["title"] == "Reviews"]
    wait_until(lambda: query(scraped, in_grafana(panel["targets"][0]["expr"])) == reviews, "the count", 30)
    assert reviews[0] > BACKFILLED


def test_every_series_that_a_rule_selects_exists(scraped):
    (group,) = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]
    expressions = " ".join(rule["expr"] for rule in group["rules"])
    selectors = set(re.findall(r"\b(?<!:)(?:reviewstream_\w+|up)(?:\{.*?\})?", expressions))
    assert len(selectors) > 15
    assert [selector for selector in selectors if not query(scraped, selector)] == []
    recorded = {rule["record"] for rule in group["rules"] if "record" in rule}
    assert set(re.findall(r"job\w*:[\w:]+", expressions)) == recorded


def test_the_rules_run_and_find_nothing_wrong(scraped):
    (group,) = httpx.get(f"{scraped.prometheus.url}/api/v1/rules", trust_env=False).json()["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    # Pending ones count too, and those of the start must have cleared.
    wait_until(lambda: not query(scraped, "ALERTS"), "no alert", 30)
