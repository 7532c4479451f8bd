"""Copies the client and the contract into the wheel, under its one package, so that they are written once."""

import re
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "reviewstream_client"
# Each module or package of the repository, and its name in the wheel.
NAMES = {
    "reviewstream.client": f"{PACKAGE}.client",
    "reviewcore.contract": f"{PACKAGE}.contract",
    "reviewcore.errors": f"{PACKAGE}.errors",
}
# Sending to Kafka needs the service's settings and libraries.
LEFT_OUT = ("reviewstream/client/__init__.py", "reviewstream/client/kafka.py")
_IMPORT = re.compile(rf"(?m)^(\s*from )({'|'.join(map(re.escape, NAMES))})\b")


class Vendoring(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        repository, self._copies = Path(self.root).parent, tempfile.TemporaryDirectory()
        for old, new in NAMES.items():
            source = repository / old.replace(".", "/")
            for module in sorted(source.glob("*.py")) or [source.with_suffix(".py")]:
                is_left_out = module.relative_to(repository).as_posix() in LEFT_OUT
                if is_left_out and module.name != "__init__.py":
                    continue
                name = new.replace(".", "/") + (f"/{module.name}" if source.is_dir() else ".py")
                code = "" if is_left_out else module.read_text("utf-8")
                copy = Path(self._copies.name, name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(_IMPORT.sub(lambda found: found[1] + NAMES[found[2]], code), "utf-8")
                build_data["force_include"][str(copy)] = name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._copies.cleanup()
