"""Starts the real command, `reviewstream up` or one role, in either mode.

with Deployment(tmp_path) as shop:                      # embedded
with Deployment(tmp_path, kafka, redis_url, deployment) as shop:
    service = shop.up()
    service.send([{"user": "u", "item": "i", "rating": 5}])
    assert service.settle()["reviews"] == 1
"""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil

from reviewcore.backends import open_log, open_store
from reviewcore.settings import DEFAULT_NAME, PREFIX, Settings
from reviewcore.settings.environment import environment_of

COMMAND = [sys.executable, "-m", "reviewstream"]
PATIENCE_SECONDS = 180


def wait_until(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def state_of(store):
    """Every cell but the journal, which tells the servers what each commit changed."""
    return {(key, field): value for key, field, value in store.cells() if key != b"journal"}


class Process:
    """A running command. Its output is in a file, and is printed at the end for pytest to show."""

    def __init__(self, arguments, folder, environment, key=None):
        self.path = Path(folder) / f"{arguments[0]}-{time.monotonic_ns()}.log"
        with self.path.open("wb") as output:
            self.process = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.pid = self.process.pid
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(timeout=60, headers=headers, trust_env=False)
        self.url = None

    @property
    def output(self):
        return self.path.read_text()

    def check(self):
        """Fails at once if the process has ended, or a worker has met a bug."""
        assert self.process.poll() is None, self.output
        bugs = [line for line in self.logged("failed; starting again") if "cause" not in line]
        assert not bugs, bugs[0]

    def ready(self):
        def address():
            self.check()
            return re.search(r"is ready at (\S+)\n", self.output)

        self.http.base_url = self.url = wait_until(address, "the address")[1]
        return self

    def logged(self, event):
        """The structured lines of that event."""
        lines = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == event]

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters).raise_for_status().json()

    def send(self, events, wait=False):
        return self.http.post("/v1/events", json=events, params={"wait": wait}).raise_for_status()

    def stats(self):
        """Empty while the service cannot tell."""
        self.check()
        with suppress(httpx.HTTPError):
            return self.get("/v1/stats")
        return {}

    def settle(self):
        """The stats, once nothing is pending."""
        return wait_until(lambda: (stats := self.stats()).get("pending") == 0 and stats, "pending to be 0")

    def child(self, role):
        """The process that `up` last started for the role."""
        return psutil.Process([line["pid"] for line in self.logged("started") if line["role"] == role][-1])

    def stop(self, number=signal.SIGTERM):
        """Gives the exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)


class Deployment:
    """One data folder and set of settings. Tables come as dicts. Models are pinned by default."""

    def __init__(self, folder, kafka=None, redis=None, name=DEFAULT_NAME, **tables):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        tables["learning"] = {"pinned": True} | tables.get("learning", {})
        self.settings = Settings(
            data_dir=self.folder / "data", port=0, kafka=kafka, redis=redis, name=name, **tables
        )
        self.environment = environment_of(self.settings)
        self._processes = []

    def start(self, *arguments, **variables):
        """Does not wait. A variable such as PIPELINE__BATCH="7" overrides a setting."""
        key = self.settings.server.admin_key
        environment = self.environment | {PREFIX + name: str(value) for name, value in variables.items()}
        self._processes.append(Process(arguments, self.folder, environment, key and key.get_secret_value()))
        return self._processes[-1]

    def up(self, *arguments, **variables):
        return self.start("up", *arguments, **variables).ready()

    def role(self, role, *arguments, **variables):
        return self.start("run", role, *arguments, **variables).ready()

    def command(self, *arguments, check=True):
        """Runs a command that ends, with these settings."""
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def log(self):
        return closing(open_log(self.settings))

    def store(self):
        return closing(open_store(self.settings))

    def state(self):
        with self.store() as store:
            return state_of(store)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.http.close()
            print(f"--- {process.path.name}\n{process.output[-6000:]}")
