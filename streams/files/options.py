"""What a caller may have to say about a file that does not speak for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reviewcore.errors import BadInput

# What `columns` may say in place of a column.
OFF, EACH_ROW, ALL = "off", "each-row", "all:"


@dataclass(frozen=True)
class ReadOptions:
    # Event field to column: its name, or its number from 1 in a table without a header.
    columns: Mapping[str, str] = field(default_factory=dict)
    scale: tuple[float, float] | None = None  # the worst and the best rating
    day_first: bool | None = None  # None lets the file's own dates decide
    encoding: str | None = None
    rejects: Path | None = None  # None makes a private file in the temporary folder
    ids_optional: bool = False  # for texts and stars alone: no user, item or time can refuse a row
    holds: str | None = None  # reviews, catalogue, views, carts or purchases; None lets the columns decide

    @property
    def named_columns(self) -> dict[str, str]:
        return {
            name: column
            for name, column in self.columns.items()
            if column not in (OFF, EACH_ROW) and not column.startswith(ALL)
        }

    def changed(self, changes: Mapping[str, Any]) -> "ReadOptions":
        return replace(self, **{**changes, "columns": {**self.columns, **changes.get("columns", {})}})


class NeedsOptions(BadInput):
    """A refusal that options would lift. `remedy` holds the likeliest, as changes to ReadOptions."""

    def __init__(self, message: str, **remedy: Any) -> None:
        super().__init__(message)
        self.remedy = remedy
