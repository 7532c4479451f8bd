"""One Redis server, or one Sentinel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from deploy.servers.process import HOST, STOP_SECONDS, Certificate, Server, quoted
from deploy.servers.programs import DEPLOY, program


class Redis(Server):
    """`url` holds the password and, for TLS, the certificate to trust. `extra` is further settings."""

    ready = "Ready to accept connections"

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        password: str | None = None,
        tls: Certificate | None = None,
        extra: Sequence[str] = (),
    ) -> None:
        super().__init__(folder, port)
        self.password, self.tls, self.extra = password, tls, extra
        self._client: Any = None
        place = (f":{quote(password, safe='')}@" if password else "") + f"{self.address}/0"
        self.url = f"rediss://{place}?ssl_ca_certs={quote(str(tls.cert))}" if tls else f"redis://{place}"

    def prepare(self) -> list[str]:
        settings: dict[str, object] = {"bind": HOST, "port": 0 if self.tls else self.port}
        if self.password:
            settings["requirepass"] = self.password
        if self.tls:
            settings |= {"tls-port": self.port, "tls-auth-clients": "no"}
            settings |= {"tls-cert-file": self.tls.cert.resolve(), "tls-key-file": self.tls.key.resolve()}
        lines = [*(f"{key} {quoted(value)}" for key, value in settings.items()), *self.extra]
        return self.configure("".join(f"{line}\n" for line in lines))

    def configure(self, added: str) -> list[str]:
        (self.folder / "redis.conf").write_text((DEPLOY / "redis.conf").read_text() + added, "utf-8")
        return [program("redis-server"), "redis.conf"]

    def ask(self, *command: object, text: bool = True) -> Any:
        """Sends one command, and gives the reply as it comes."""
        import redis  # one server starts without it

        if self._client is None:
            self._client = redis.Redis.from_url(self.url, decode_responses=True, socket_timeout=STOP_SECONDS)
            self._client.response_callbacks.clear()
        return self._client.execute_command(*command, **({} if text else {"NEVER_DECODE": True}))


class Sentinel(Redis):
    ready = "+monitor master"

    def configure(self, added: str) -> list[str]:
        (self.folder / "sentinel.conf").write_text(added, "utf-8")
        return [program("redis-server"), "sentinel.conf", "--sentinel"]
