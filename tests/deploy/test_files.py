"""The deployment files, under their own validators and against each other."""

import tomllib
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest
import yaml

from tests.deploy import declared
from tests.deploy.declared import DEPLOY, NODES, ROLES, SECRETS, compose, image, manifests, pod
from tests.deploy.validators import output_of, validator

PROJECT = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
IMAGE = f"reviewstream:{PROJECT['project']['version']}"


def mounts(service):
    return {each["target"]: Path(each["source"]) for each in compose()[service].get("volumes", ())}


def test_the_build_context_is_the_package_and_no_more():
    everything, *lines = [
        line for line in (DEPLOY.parent / ".dockerignore").read_text().splitlines() if line[0] != "#"
    ]
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    wanted = {*packages, "LICENSE", "README.md", "pyproject.toml", "requirements-dev.txt"}
    assert (everything, {line[1:] for line in lines if line[0] == "!"}) == ("*", wanted)


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_for_a_secret(missing):
    declared.compose()
    with pytest.raises(AssertionError, match=f"required variable {missing} is missing"):
        declared.compose_config(SECRETS | {missing: ""})


def test_compose_publishes_on_loopback_and_checks_every_service():
    servers, jobs = {"kafka", *NODES, "objects", "prometheus", "grafana"}, {"redis-cluster", "bucket"}
    assert set(compose()) == {*ROLES, *servers, *jobs}
    assert all(set(compose()[role]["depends_on"]) == {"kafka", *jobs} for role in ROLES)
    assert len(image("HEALTHCHECK")) == 1
    for name, service in compose().items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert "healthcheck" in service or service["image"] == IMAGE or name in jobs, name
        assert all(source.exists() for source in mounts(name).values() if source.is_absolute()), name
    assert not any(map(mounts, ROLES))


def test_compose_joins_its_redis_nodes_by_addresses_that_no_other_container_can_get():
    (network,) = declared.compose_config(SECRETS)["networks"]["default"]["ipam"]["config"]
    addresses = [ip_address(compose()[node]["networks"]["default"]["ipv4_address"]) for node in NODES]
    assert compose()["redis-cluster"]["environment"]["NODES"].split() == [
        f"{each}:6379" for each in addresses
    ]
    assert all(
        each in ip_network(network["subnet"]) and each not in ip_network(network["ip_range"])
        for each in addresses
    )
    assert len({mounts(node)["/data"] for node in NODES}) == len(NODES)


def test_prometheus_finds_every_role(promtool):
    output_of(promtool, "check", "config", "--syntax-only", DEPLOY / "prometheus.yml")
    (job,) = declared.scrape_config()["scrape_configs"]
    assert job["dns_sd_configs"] == [{"names": list(ROLES), "type": "A", "port": int(*image("EXPOSE"))}]
    assert [job["authorization"]["credentials_file"]] == [
        secret["target"] for secret in compose()["prometheus"]["secrets"]
    ]


def test_grafana_finds_its_dashboard_and_prometheus():
    (provider,) = yaml.safe_load((DEPLOY / "grafana/dashboards/provider.yml").read_text())["providers"]
    (source,) = yaml.safe_load((DEPLOY / "grafana/datasources/prometheus.yml").read_text())["datasources"]
    assert (mounts("grafana")[provider["options"]["path"]] / "reviewstream.json").exists()
    assert source["url"] == f"http://prometheus:{compose()['prometheus']['ports'][0]['target']}"
    assert source["jsonData"]["timeInterval"] == declared.scrape_config()["global"]["scrape_interval"]


def test_the_manifests_fit_the_strict_schema(tmp_path):
    path = tmp_path / "all.yaml"
    path.write_text(declared.built_manifests())
    report = output_of(validator("kubernetes-validate"), "--strict", path)
    assert report.count("INFO") == len(list(yaml.safe_load_all(path.read_text()))), report


@pytest.mark.parametrize("role", ROLES)
def test_a_pod_is_not_root_and_shares_no_folder(role):
    spec = pod(role)
    (container,), (volume,) = spec["containers"], spec["volumes"]
    assert (container["image"], spec["enableServiceLinks"]) == (IMAGE, False)
    user = spec["securityContext"]
    assert user["runAsNonRoot"] and image("USER") == [f"{user['runAsUser']}:{user['fsGroup']}"]
    assert container["volumeMounts"] == [{"name": volume["name"], "mountPath": "/data"}]
    assert volume["emptyDir"] == {} and not manifests("PersistentVolumeClaim")


def test_analysers_and_servers_scale_and_a_learner_stands_by():
    deployments = manifests("Deployment")
    scaled = {
        each["spec"]["scaleTargetRef"]["name"] for each in manifests("HorizontalPodAutoscaler").values()
    }
    assert scaled == {"reviewstream-analyser", "reviewstream-server"}
    # Each `apply` would put a fixed number back.
    assert not any("replicas" in deployments[name]["spec"] for name in scaled)
    assert deployments["reviewstream-learner"]["spec"]["replicas"] == 2
    assert not manifests("Secret")
