"""The validators of the deployment files: from PATH, or else fetched into the cache on first use."""

import shutil
import subprocess
import sys
from functools import partial

from deploy.servers.programs import Missing, ServiceError, cached, from_conda, run
from tests.support.services import required


def from_pypi(package, folder):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin" / "pip", "install", "--quiet", package)


SOURCES = {
    "docker-compose": partial(from_conda, "docker-compose>=2"),
    "kustomize": partial(from_conda, "kustomize>=5"),
    "kubernetes-validate": partial(from_pypi, "kubernetes-validate>=1.37,<2"),
}


def validator(name):
    with required():
        try:
            return shutil.which(name) or cached(name, SOURCES[name]) / "bin" / name
        except ServiceError as error:
            raise Missing(f"install {name} and put it on PATH: it cannot be fetched ({error})") from None


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
