"""The Feast repository in the data folder, which a plain `feast.FeatureStore(repo_path=...)` opens."""

import hashlib
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from redis.connection import SSLConnection

from reviewcore.errors import Unavailable
from reviewcore.settings import Settings
from reviewcore.store.redis_url import RedisUrl
from reviewcore.system.files import written_whole

CONFIG = "feature_store.yaml"
VIEWS = "reviewstream_views.py"
FOLDER = "feast"
REGISTRY = f"{FOLDER}/registry.db"
ONLINE_DB = f"{FOLDER}/online.db"
SECRETS = {"password": "FEAST_REDIS_PASSWORD", "ssl_password": "FEAST_REDIS_SSL_PASSWORD"}
SENTINEL_SECRET = "FEAST_REDIS_SENTINEL_PASSWORD"
# Feast imports Torch wherever it is installed, which takes longer than all the rest.
_APPLY = (
    "import sys; sys.modules['torch'] = None; import features.feast.definitions as d; d.apply(*sys.argv[1:])"
)


def config_text(settings: Settings) -> str:
    if settings.redis is None:
        online = f"  type: sqlite\n  path: {ONLINE_DB}"
    else:
        url = settings.redis.get_secret_value()
        parsed, online = RedisUrl.parse(url), "  type: redis\n"
        if parsed.kind != "single":
            online += f"  redis_type: redis_{parsed.kind}\n"
        if parsed.primary:
            online += f"  sentinel_master: {json.dumps(parsed.primary)}\n"
        # A block scalar, since Feast expands the variables before it parses the YAML.
        online += f"  connection_string: |-\n    {connection_string(url)}"
    return (
        "# Written by reviewstream at each start.\n"
        f'project: "{settings.name}"\n'
        "provider: local\n"
        f"registry: {REGISTRY}\n"
        "entity_key_serialization_version: 3\n"
        "offline_store:\n  type: duckdb\n"
        f"online_store:\n{online}\n"
    )


def uses_redis(data_dir: Path) -> bool:
    """Whether the last writer in this folder did."""
    return (data_dir / CONFIG).exists() and "type: redis" in (data_dir / CONFIG).read_text("utf-8")


def connection_string(url: str) -> str:
    """Feast cuts this at commas and reads each value as JSON. Secrets become variables."""
    parsed = RedisUrl.parse(url)
    options = dict(parsed.options)
    if options.pop("connection_class", None) is SSLConnection:
        options["ssl"] = True
    # With no comma to use, the Sentinels can be given only one option.
    if parsed.kind == "sentinel" and "ssl" in options:
        options["sentinel_kwargs"] = {"ssl": True}
    elif parsed.sentinel_password:
        options["sentinel_kwargs"] = {"password": f"${{{SENTINEL_SECRET}}}"}
    if "path" in options:
        options["unix_socket_path"] = options.pop("path")
    options |= {name: f"${{{variable}}}" for name, variable in SECRETS.items() if name in options}
    values = [f"{name}={json.dumps(value)}".replace(",", r"\u002c") for name, value in options.items()]
    return ",".join([*(f"{host}:{port}" for host, port in parsed.addresses), *values])


def write_repository(settings: Settings) -> None:
    (settings.data_dir / FOLDER).mkdir(parents=True, exist_ok=True)
    views = Path(__file__).with_name("views.py").read_text("utf-8")
    # The views come first: without them, `feast apply` would delete every profile.
    for name, text in ((VIEWS, views), (CONFIG, config_text(settings))):
        with written_whole(settings.data_dir / name) as draft:
            draft.write_text(text, "utf-8")


class Registration:
    """Writes the repository, and has a child process apply the definitions if they changed."""

    def __init__(self, settings: Settings) -> None:
        repo = settings.data_dir.absolute()
        write_repository(settings)
        arguments, views = [str(repo), settings.name], (repo / VIEWS).read_text("utf-8")
        self._wanted = hashlib.sha256(json.dumps([arguments, views, version("feast")]).encode()).hexdigest()
        self._stamp = repo / FOLDER / "applied"
        self._log = repo / FOLDER / "apply.log"
        self._command = [sys.executable, "-P", "-c", _APPLY, *arguments]
        self._child: subprocess.Popen[bytes] | None = None
        self._done = (
            (repo / REGISTRY).exists() and self._stamp.exists() and self._stamp.read_text() == self._wanted
        )
        self.done()

    def done(self) -> bool:
        """Never waits. After a failure, the next call tries again."""
        if self._done:
            return True
        if self._child is None:
            with self._log.open("wb") as log:
                # Its own session: on Ctrl-C the writer decides when it ends.
                self._child = subprocess.Popen(
                    self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
                )
        status = self._child.poll()
        if status is not None:
            self._child = None
            if status != 0:
                raise Unavailable(f"Feast could not apply the feature definitions: see {self._log}")
            self._stamp.write_text(self._wanted)
            self._done = True
        return self._done

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.wait()
            self._child = None
