"""An object store that speaks S3: SeaweedFS, with all its parts in one process."""

import json
import os
import secrets
import subprocess
import time
from pathlib import Path
from typing import Self

from deploy.servers.process import HOST, START_SECONDS, Server, lasting_ports
from deploy.servers.programs import ServiceError, last_words, program

# Each part has a port for HTTP and one for gRPC. Only S3's asks for a key.
PORT_FLAGS = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
WARM_UP_SECONDS = 15  # after its start, during which it holds writes back


class SeaweedFS(Server):
    """It has one bucket, which `url` names, and one key, which is made at the first start in the folder."""

    ready = "Start Seaweed S3 API Server"
    bucket, region, access_key = "reviewstream", "us-east-1", "reviewstream"
    url = f"s3://{bucket}"
    sockets = ("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock")

    def __init__(self, folder: Path, port: int | None = None) -> None:
        super().__init__(folder, port)
        self._identities = self.folder / "identities.json"
        self._ports: dict[str, int] = {}
        self._warm_at = 0.0

    @property
    def settings(self) -> dict[str, str]:
        """The service's `[s3]` table."""
        (identity,) = json.loads(self._identities.read_text())["identities"]
        login = {"access_key": self.access_key, "secret_key": identity["credentials"][0]["secretKey"]}
        return {"endpoint": f"http://{self.address}", "region": self.region, **login}

    @property
    def master(self) -> str:
        return f"{HOST}:{self._ports['-master.port']}.{self._ports['-master.port.grpc']}"

    def prepare(self) -> list[str]:
        self._ports = dict(zip(PORT_FLAGS, lasting_ports(self.folder, len(PORT_FLAGS)), strict=True))
        self._ports["-s3.port"] = self.port
        (self.folder / "data").mkdir(exist_ok=True)
        return [*self.command(), *(f"{flag}={port}" for flag, port in self._ports.items())]

    def command(self) -> list[str]:
        if not self._identities.exists():
            key = {"accessKey": self.access_key, "secretKey": secrets.token_hex(20)}
            identity = {"name": self.access_key, "credentials": [key], "actions": ["Admin"]}
            self._identities.write_text(json.dumps({"identities": [identity]}))
        return [
            *(program("weed"), "server", "-dir=data", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=100"),
            *("-volume.preStopSeconds=0", "-master.peers=none"),
            *("-s3", f"-s3.config={self._identities.name}", "-s3.port.iceberg=0"),
            *self.sockets,
        ]

    def start(self, detach: bool = False) -> Self:
        super().start(detach)
        self._warm_at = time.monotonic() + WARM_UP_SECONDS
        try:
            self.make_bucket()
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self) -> None:
        if self.process:
            super().kill()
            for port in self._ports.values():  # it has no setting for the place of these
                for socket in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    socket.unlink(missing_ok=True)

    def wait_until_warm(self) -> None:
        """For a caller that does not try a write again, as the service's roles do."""
        time.sleep(max(0.0, self._warm_at - time.monotonic()))

    def make_bucket(self) -> None:
        """It does nothing to one that is there."""
        done = subprocess.run(
            [program("weed"), "shell", f"-master={self.master}"],
            input=f"s3.bucket.create -name {self.bucket}\ns3.bucket.list\n",
            cwd=self.folder,
            env=os.environ | {"HOME": str(self.folder), "TMPDIR": str(self.folder)},  # for its history
            capture_output=True,
            text=True,
            timeout=START_SECONDS,
        )
        if f"{self.bucket}\tsize" not in done.stdout:
            raise ServiceError(f"SeaweedFS made no bucket: {last_words(done.stdout + done.stderr)}")
