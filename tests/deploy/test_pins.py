import tomllib
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_every_dependency_is_pinned_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements-dev.txt").read_text().splitlines()
    pins = [line.split()[0].split("==") for line in lines if not line.startswith("#")]
    unpinned = [
        str(wanted)
        for wanted in map(
            Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())
        )
        if not any(name == canonicalize_name(wanted.name) and pin in wanted.specifier for name, pin in pins)
    ]
    assert not unpinned, "run the command at the top of requirements-dev.txt"
