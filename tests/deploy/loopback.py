"""Runs the declared commands and environments without containers. Only addresses and folders change."""

import os
import re
import subprocess
from pathlib import Path

import yaml

from deploy.servers.process import HOST
from deploy.servers.programs import java, run
from deploy.services import Kafka, Prometheus, Redis, SeaweedFS, free_port, program
from tests.deploy.declared import DEPLOY, SECRETS, compose, scrape_config
from tests.support.service import Process


class ComposeKafka(Kafka):
    """`address` stands for the roles' listener, and `published` for the one that the host sees."""

    def prepare(self):
        ports = {"19092": self.port, "9092": free_port(), "9093": free_port()}
        self.published = f"{HOST}:{ports['9092']}"
        environment = compose()["kafka"]["environment"] | {"KAFKA_LOG_DIRS": str(self.folder / "data")}
        # The image makes its properties from the variables in this way.
        properties = "".join(
            f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={value}\n"
            for name, value in environment.items()
            if name.startswith("KAFKA_")
        )
        config = self.folder / "server.properties"
        config.write_text(re.sub(r"[\w.]+:(\d+)", lambda found: f"{HOST}:{ports[found[1]]}", properties))
        run(*java(), "kafka.tools.StorageTool", "format", "-t", environment["CLUSTER_ID"], "-c", config)
        return [*java(), "kafka.Kafka", str(config)]


class ComposeRedis(Redis):
    def prepare(self):
        mounted = {each["target"]: each["source"] for each in compose()["redis-1"]["volumes"]}
        name, *arguments = [mounted.get(word, word) for word in compose()["redis-1"]["command"]]
        ports = ["--port", str(self.port), "--cluster-port", str(free_port())]
        return [program(name), *arguments, "--bind", HOST, *ports]


class ComposeSeaweedFS(SeaweedFS):
    def command(self):
        service = compose()["objects"]
        arguments = [word.replace("0.0.0.0", HOST).replace("=/data", "=data") for word in service["command"]]
        variables = [f"{name}={value}" for name, value in service["environment"].items()]
        return ["env", *variables, program("weed"), *arguments, *self.sockets]

    def make_bucket(self):
        run_job("bucket", self.folder, "weed", {f"{HOST}:9333": self.master})


def run_job(name, folder, beside, swaps, **variables):
    """Runs a service that ends, twice, as each `up` does. Its programs are beside that one."""
    service = compose()[name]
    *shell, script = [*(service.get("entrypoint") or ()), *service["command"]]
    for old, new in {"$$": "$", **swaps}.items():
        script = script.replace(old, new)
    path = f"{Path(program(beside)).parent}{os.pathsep}{os.environ['PATH']}"
    environment = service.get("environment", {}) | variables | {"PATH": path, "TMPDIR": str(folder)}
    for _ in range(2):
        subprocess.run([*shell, script], cwd=folder, env=environment, check=True, timeout=120)


class ComposePrometheus(Prometheus):
    """`targets` holds a list of addresses for each job."""

    def prepare(self):
        command, config = super().prepare(), scrape_config()
        (job,) = config["scrape_configs"]
        del job["dns_sd_configs"]
        (self.folder / "read_key").write_text(SECRETS["READ_KEY"])
        job["authorization"]["credentials_file"] = "read_key"
        config["global"] = dict.fromkeys(config["global"], f"{self.interval}s")
        config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
        config["scrape_configs"] = [
            job | {"job_name": name, "static_configs": [{"targets": addresses}]}
            for name, addresses in self.targets.items()
        ]
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        return command


def start(container, folder, addresses):
    """Gives the process, without waiting for it."""
    port = str(free_port())
    swaps = addresses | {"0.0.0.0": HOST, "8000": port, "/data": str(folder / "data")}
    pattern = re.compile("|".join(map(re.escape, swaps)))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("REVIEWSTREAM_")}
    inherited["REVIEWSTREAM_TEXT__CAREFUL"] = "false"
    given = {
        name: pattern.sub(lambda found: swaps[found[0]], value)
        for name, value in container.environment.items()
    }
    assert given["REVIEWSTREAM_HOST"] == HOST
    assert all(HOST in given[f"REVIEWSTREAM_{name}"] for name in ("KAFKA", "REDIS", "S3__ENDPOINT"))
    (folder / "data").mkdir(exist_ok=True)
    return Process(container.arguments, folder, inherited | given, SECRETS["READ_KEY"])


def end(process):
    process.kill()
    process.http.close()
    print(f"--- {process.process.args[-1]}\n{process.output[-3000:]}")
