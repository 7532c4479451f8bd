"""A Prometheus server."""

import json
from collections.abc import Sequence
from pathlib import Path

from deploy.servers.process import Server
from deploy.servers.programs import program


class Prometheus(Server):
    """Scrapes each host:port in `targets` as the job `reviewstream`, every `interval` seconds."""

    ready = "Server is ready to receive web requests"

    def __init__(
        self,
        folder: Path,
        targets: Sequence[str] = (),
        rules: Sequence[Path] = (),
        interval: float = 1,
        port: int | None = None,
    ) -> None:
        super().__init__(folder, port)
        self.targets, self.rules, self.interval = targets, rules, interval
        self.url = f"http://{self.address}"

    def prepare(self) -> list[str]:
        every = f"{round(self.interval * 1000)}ms"
        config = {
            "global": {"scrape_interval": every, "evaluation_interval": every},
            "rule_files": [str(Path(rule).resolve()) for rule in self.rules],
            "scrape_configs": [{"job_name": "reviewstream", "static_configs": [{"targets": self.targets}]}],
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config, indent=2))  # JSON is YAML
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return [program("prometheus"), *flags, f"--web.listen-address={self.address}"]
