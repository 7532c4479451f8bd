"""Keeps bad rows, as JSON lines, in a file that is made only once there is one."""

import json
import os
import tempfile
from pathlib import Path
from typing import IO

_PROBLEMS_SHOWN = 10
_MOST_KEPT_CHARS = 200_000  # of a row, since a small archive can hold thousands of huge ones


class Rejects:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.count = 0
        self.problems: list[str] = []
        self._file: IO[str] | None = None

    def add(self, line: int, reason: str, original: object) -> None:
        self._file = self._file or self._open()
        row = original[:_MOST_KEPT_CHARS].rstrip("\r\n") if isinstance(original, str) else original
        entry = json.dumps({"line": line, "reason": reason, "row": row}, ensure_ascii=False, default=str)
        self._file.write(entry + "\n")
        self.count += 1
        if self.count <= _PROBLEMS_SHOWN:
            self.problems.append(f"line {line}: {reason}")

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _open(self) -> IO[str]:
        """Only the owner may read it: rows can be personal."""
        if self.path is None:
            descriptor, name = tempfile.mkstemp(prefix="reviewstream-rejects-", suffix=".jsonl")
            self.path = Path(name)
        else:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        return os.fdopen(descriptor, "w", encoding="utf-8", errors="backslashreplace")
