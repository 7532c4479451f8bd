"""Finding the header of a table, below any title, and naming each row's cells by it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from reviewcore.errors import BadInput
from streams.files import names
from streams.files.rows import Row

HEADER_WITHIN_ROWS = 30
# A line's number, its cells or else why it has none, and the row as the file has it.
Record = tuple[int, Sequence[str] | str, object]


def likeness(cells: Sequence[str], at: int, chosen: Mapping[str, str]) -> tuple[int, bool, int, int]:
    """Ranks the candidates for the header: by the columns recognised, or else the first that is no title."""
    plain = set(map(names.plain_name, cells[: names.MOST_COLUMNS]))
    named = sum(names.plain_name(column) in plain for column in chosen.values())
    known, width = named + len(names.recognised(cells)), sum(bool(cell.strip()) for cell in cells)
    return (known if known > 1 and not numbered(chosen) else 0), width >= 3, -at, width


def numbered(chosen: Mapping[str, str]) -> bool:
    """Columns given by number mean that the table has no header."""
    return bool(chosen) and all(column.isdecimal() for column in chosen.values())


def column_numbers(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def column_names(header: Sequence[str]) -> list[str]:
    columns = [cell.strip() for cell in header]
    while columns and not columns[-1]:
        columns.pop()
    for found in names.recognised(columns).values():
        if found.count(found[0]) > 1:
            raise BadInput(f"two columns are called {found[0]!r}: rename one")
    return columns


def title_note(rows_above: int) -> list[str]:
    return [f"the header is on line {rows_above + 1}"] if rows_above else []


def named(records: Iterable[Record], columns: Sequence[str]) -> Iterator[Row]:
    width = len(columns)
    for line, cells, original in records:
        if isinstance(cells, str):
            yield line, cells, original
        elif not (cells and cells[0].strip()) and not "".join(cells).strip():
            continue
        elif len(cells) == width or fits(cells, width):
            yield line, dict(zip(columns, cells)), original  # noqa: B905 (the keyword costs more than the pairing)
        else:
            yield line, f"the row has {len(cells)} cells where {width} are expected", original


def fits(cells: Sequence[str], width: int) -> bool:
    return len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())
