"""Files, frames and events, as the file reader's readings."""

import os
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from reviewcore.errors import BadInput
from reviewstream.client.checking import checked
from reviewstream.client.frames import is_frame
from streams.files import NeedsOptions, Reading, ReadOptions, read


def is_table(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or is_frame(source)


def reading_of(source: Any, options: dict[str, Any]) -> Reading:
    """A frame goes through a file, so that its columns are chosen by the same rules."""
    try:
        if isinstance(source, str | os.PathLike):
            return read(Path(source).expanduser(), ReadOptions(**options))
        with tempfile.TemporaryDirectory(prefix="reviewstream-") as folder:
            path = Path(folder, "frame" if is_frame(source) else "events")
            _write(source, path)
            try:
                return read(path, ReadOptions(**options))
            except BadInput as error:
                error.args = (str(error).replace(str(path), f"the {path.name}", 1),)
                raise
    except NeedsOptions as refusal:
        arguments = ", ".join(f"{name}={value!r}" for name, value in refusal.remedy.items())
        hint = f". For example, these arguments would read it: {arguments}" if arguments else ""
        raise BadInput(f"{str(refusal).rstrip('.')}{hint}") from None


def _write(source: Any, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not is_frame(source):
        path.write_bytes(msgspec.json.Encoder().encode_lines(checked(source)))
    elif hasattr(source, "lazy"):
        source.lazy().sink_parquet(path, compression="uncompressed")
    else:
        frame = source.reset_index() if any(source.index.names) else source
        try:
            table = pa.table({str(name): _array(cells) for name, cells in frame.items()})
        except (pa.ArrowException, AttributeError) as error:
            raise BadInput(f"the frame cannot be read: {error}") from None
        pq.write_table(table, path, compression=None, use_dictionary=False)


def _array(cells: Any) -> Any:
    """A column of pandas may mix numbers and text, as one of a CSV file does."""
    import pyarrow as pa

    try:
        return pa.array(cells, from_pandas=True)
    except pa.ArrowException:
        return pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True)
