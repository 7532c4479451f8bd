"""What the Dockerfile, the Compose file and the manifests say, as their own tools resolve them."""

import json
import os
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from tests.deploy.validators import output_of, validator

DEPLOY = Path(__file__).parents[2] / "deploy"
ROLES = ("server", "analyser", "learner", "writer", "trainer")
NODES = ("redis-1", "redis-2", "redis-3")
SECRETS = {
    name: f"{name.lower()}-of-this-test"
    for name in ("READ_KEY", "WRITE_KEY", "ADMIN_KEY", "REDIS_PASSWORD", "S3_SECRET_KEY", "GRAFANA_PASSWORD")
}


@dataclass
class Container:
    arguments: list
    environment: dict


def image(instruction):
    """The text after each such instruction in the Dockerfile's last stage."""
    stage = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ").rpartition("\nFROM ")[2]
    return [line.split(maxsplit=1)[1] for line in stage.splitlines() if line.startswith(instruction + " ")]


def container(arguments, environment):
    assert json.loads(*image("ENTRYPOINT")) == ["reviewstream"]
    pairs = [pair.split("=", 1) for line in image("ENV") for pair in shlex.split(line)]
    settings = {name: value for name, value in pairs if name.startswith("REVIEWSTREAM_")}
    return Container(arguments, settings | environment)


def compose_config(secrets):
    """A developer's own deploy/.env is left out."""
    command = [validator("docker-compose"), "--env-file", os.devnull, "--file", DEPLOY / "compose.yaml"]
    return json.loads(output_of(*command, "config", "--format", "json", env=secrets))


@cache
def compose():
    return compose_config(SECRETS)["services"]


def compose_roles():
    return {role: container(compose()[role]["command"], compose()[role]["environment"]) for role in ROLES}


@cache
def built_manifests():
    return output_of(validator("kustomize"), "build", DEPLOY / "kubernetes")


def manifests(kind):
    found = yaml.safe_load_all(built_manifests())
    return {each["metadata"]["name"]: each for each in found if each["kind"] == kind}


def pod(role):
    return manifests("Deployment")[f"reviewstream-{role}"]["spec"]["template"]["spec"]


def kubernetes_roles(secret):
    roles = {}
    for role in ROLES:
        (spec,) = pod(role)["containers"]
        (source,) = spec["envFrom"]
        settings = manifests("ConfigMap")[source["configMapRef"]["name"]]["data"]
        secrets = {each["name"]: secret[each["valueFrom"]["secretKeyRef"]["key"]] for each in spec["env"]}
        roles[role] = container(spec["args"], settings | secrets)
    return roles


def scrape_config():
    return yaml.safe_load((DEPLOY / "prometheus.yml").read_text())


def dashboard():
    return json.loads((DEPLOY / "grafana" / "dashboards" / "reviewstream.json").read_text())
