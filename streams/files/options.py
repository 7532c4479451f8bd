"""What a caller may have to say about a file that does not speak for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    # Event field to column: its name, or its number from 1 in a table without a header.
    columns: Mapping[str, str] = field(default_factory=dict)
    scale: tuple[float, float] | None = None  # the worst and the best rating
    day_first: bool | None = None  # None lets the file's own dates decide
    encoding: str | None = None
    rejects: Path | None = None  # None makes a private file in the temporary folder
    ids_optional: bool = False  # for texts alone: a missing user or item column is filled with row numbers
