"""Finds the servers' programs on PATH, or else fetches them into the user's cache."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

DEPLOY = Path(__file__).resolve().parents[1]
FAILURE = re.compile(r"\berror\b|^E: |Exception|Failed", re.IGNORECASE)
DEBIAN_PACKAGES = {"redis-server": ("redis-server", "redis-tools"), "prometheus": ("prometheus",)}
CONDA_PACKAGES = {"redis-server": "redis-server", "prometheus": "prometheus", "weed": "seaweedfs>=4.18"}
# The quick compiler and the serial collector start soonest, and leave the cores to the service.
JVM = ("-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


class ServiceError(Exception):
    """A failure that one line explains."""


class Missing(ServiceError):
    """A program is not installed and cannot be fetched."""


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).resolve() / "reviewstream"


def run(*command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ServiceError(f"{Path(command[0]).name} failed: {last_words(done.stdout + done.stderr)}")


def last_words(output: str) -> str:
    """The line of a program's output that most likely says why it failed."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if FAILURE.search(line)), lines[-1]).strip()[:400]


def cached(name: str, download: Callable[[Path], None]) -> Path:
    """The cache folder `name`, filled once however many processes ask for it."""
    folder = user_folder("XDG_CACHE_HOME", ".cache") / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            download(folder)
            (folder / "complete").touch()
    return folder


def tool(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise Missing(f"no {name}")


def from_debian(package: str, folder: Path) -> None:
    """Unpacks a package and the libraries that this system lacks. Nothing is installed or started."""
    scratch = folder / "apt"
    apt = [tool("apt-get"), "-qq", "-oDebug::NoLocking=1", f"-oDir::Cache={scratch}"]
    apt += [f"-oDir::State::Lists={scratch}/lists", "--no-install-recommends"]
    for part in ("apt/lists/partial", "apt/archives/partial", "bin"):
        (folder / part).mkdir(parents=True)
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--reinstall", *DEBIAN_PACKAGES[package])
    for archive in scratch.glob("archives/*.deb"):
        run("dpkg", "-x", archive, folder)
    shutil.rmtree(scratch)

    libraries = shlex.quote(":".join({str(path.parent) for path in folder.rglob("lib*.so*")}))
    for binary in folder.glob("usr/bin/*"):
        launcher = folder / "bin" / binary.name
        launcher.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {shlex.quote(str(binary))} "$@"\n')
        launcher.chmod(0o755)


def from_conda(package: str, folder: Path) -> None:
    run(
        tool("micromamba"), "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", package
    )


def program(name: str) -> str:
    """The path of redis-server, prometheus, promtool or weed: from PATH, or else fetched."""
    if path := shutil.which(name):
        return path
    package = "prometheus" if name == "promtool" else name
    sources = [(from_debian, package)] if package in DEBIAN_PACKAGES else []
    sources += [(from_conda, CONDA_PACKAGES[name])] if name in CONDA_PACKAGES else []
    reasons = []
    for source, wanted in sources:
        try:
            folder = cached(f"{package}-{source.__name__}", partial(source, wanted))
            return tool(str(folder / "bin" / name))
        except ServiceError as error:
            reasons.append(str(error))
    raise Missing(f"install {name} and put it on PATH: it cannot be fetched ({'; '.join(reasons)})")


def java() -> list[str]:
    """The command that runs a class of Kafka's, whose jars Maven fetches."""
    pom = DEPLOY / "pom.xml"

    def download(folder: Path) -> None:
        run(tool("mvn"), "-B", "-f", pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    try:
        binary = tool("java")
        jars = cached("kafka-" + hashlib.sha256(pom.read_bytes()).hexdigest()[:12], download)
    except ServiceError as error:
        raise Missing(f"install Java 17 or later and Maven, which fetches Kafka ({error})") from None
    return [binary, *JVM, f"-Dlog4j2.configurationFile={DEPLOY}/log4j2.properties", "-cp", f"{jars}/*"]
