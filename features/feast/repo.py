"""The Feast repository in the data folder, which a plain `feast.FeatureStore(repo_path=...)` opens.

With an object store, its registry and offline store are in the bucket, and any folder can hold the rest.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from redis.connection import SSLConnection

from reviewcore.backends import open_storage
from reviewcore.errors import Unavailable
from reviewcore.settings import Settings
from reviewcore.storage import Entry, Expected
from reviewcore.store.redis_url import RedisUrl
from reviewcore.system.files import written_whole

CONFIG = "feature_store.yaml"
VIEWS = "reviewstream_views.py"
OFFLINE_MODULE = "reviewstream_offline"
FOLDER = "feast"
REGISTRY = f"{FOLDER}/registry.db"
STAMP = f"{FOLDER}/applied"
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
    registry, offline = REGISTRY, "  type: duckdb\n"
    if settings.storage:
        registry = json.dumps(f"{open_storage(settings)}/{REGISTRY}")
        offline = f"  type: {OFFLINE_MODULE}.BucketOfflineStore\n  region: {json.dumps(settings.s3.region)}\n"
    return (
        "# Written by reviewstream at each start.\n"
        f'project: "{settings.name}"\n'
        "provider: local\n"
        f"registry: {registry}\n"
        "entity_key_serialization_version: 3\n"
        f"offline_store:\n{offline}"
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


def write_repository(settings: Settings, repo: Path | None = None) -> None:
    """Into the data folder, unless another is given."""
    repo, here = repo or settings.data_dir, Path(__file__).parent
    (repo / FOLDER).mkdir(parents=True, exist_ok=True)
    # The views come first: without them, `feast apply` would delete every profile.
    files = {VIEWS: (here / "views.py").read_text("utf-8")}
    if settings.storage:
        places = {
            "HISTORY_URL": f"{open_storage(settings)}/{FOLDER}/history",
            "ENDPOINT": settings.s3.endpoint,
        }
        for name, value in places.items():
            files[VIEWS] = files[VIEWS].replace(
                f"{name}: str | None = None", f"{name}: str | None = {value!r}"
            )
        files[f"{OFFLINE_MODULE}.py"] = (here / "offline.py").read_text("utf-8")
    for name, text in (files | {CONFIG: config_text(settings)}).items():
        with written_whole(repo / name) as draft:
            draft.write_text(text, "utf-8")


class Registration:
    """Writes the repository, and has a child process apply the definitions if they changed.

    The child works on the data folder's registry, which is a copy if the real one is in a bucket.
    """

    def __init__(self, settings: Settings) -> None:
        repo, self._storage = settings.data_dir.absolute(), open_storage(settings)
        write_repository(settings)
        arguments, views = [str(repo), settings.name], (repo / VIEWS).read_text("utf-8")
        basis = [[str(self._storage), settings.name], views, version("feast")]
        self._wanted = hashlib.sha256(json.dumps(basis).encode()).hexdigest().encode()
        self._copy = repo / REGISTRY if self._storage.is_remote else None
        self._copied: Entry | Expected = Expected.NOTHING
        self._log = repo / FOLDER / "apply.log"
        self._scratch = repo / FOLDER / "scratch"  # for the temporary files that a killed child leaves
        self._command = [sys.executable, "-P", "-c", _APPLY, *arguments]
        self._child: subprocess.Popen[bytes] | None = None
        self._done = False
        with suppress(FileNotFoundError):
            self._done = self._storage.read(STAMP)[0] == self._wanted and bool(self._storage.entry(REGISTRY))
        self.done()

    def done(self) -> bool:
        """Never waits. After a failure, the next call tries again."""
        if self._done:
            return True
        if self._child is None:
            self._fetch_copy()
            self._scratch.mkdir(exist_ok=True)
            with self._log.open("wb") as log:
                # Its own session: on Ctrl-C the writer decides when it ends.
                self._child = subprocess.Popen(
                    self._command,
                    env=os.environ | {"TMPDIR": str(self._scratch)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        status = self._child.poll()
        if status is not None:
            self.close()
            if status != 0:
                raise Unavailable(f"Feast could not apply the feature definitions: see {self._log}")
            if self._copy:  # refused, and so done again, if a user has changed the registry meanwhile
                self._storage.write(REGISTRY, self._copy.read_bytes(), self._copied)
            self._storage.write(STAMP, self._wanted)
            self._done = True
        return self._done

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.wait()
            self._child = None
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _fetch_copy(self) -> None:
        if self._copy:
            self._copy.unlink(missing_ok=True)
            self._copied = Expected.NOTHING
            with suppress(FileNotFoundError):
                content, self._copied = self._storage.read(REGISTRY)
                self._copy.write_bytes(content)
