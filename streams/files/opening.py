"""From a path, or standard input, to the bytes inside any gzip or zip wrapping."""

import io
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, cast

from isal import igzip, isal_zlib

from reviewcore.errors import BadInput
from streams.files.expansion import Limits

_GZIP, ZIP, PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"PAR1"
WORKBOOK_PART = "xl/workbook.xml"
_MOVIELENS_RATINGS = ("ratings.csv", "ratings.dat", "u.data")
_BAD_DEFLATE = cast(type[Exception], isal_zlib.error)  # its stub declares an instance
_DAMAGE = (EOFError, igzip.BadGzipFile, _BAD_DEFLATE, zlib.error, zipfile.BadZipFile)


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """Gives a path that can be read more than once, which a pipe cannot."""
    piped = str(path) == "-"
    if not piped and not path.exists():
        raise BadInput("there is no such file")
    if not piped and path.is_dir():
        raise BadInput("this is a folder: name one file in it")
    if not piped and path.is_file():
        yield path
        return
    with ExitStack() as stack:
        copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="reviewstream-input-"))
        shutil.copyfileobj(sys.stdin.buffer if piped else stack.enter_context(path.open("rb")), copy)
        copy.flush()
        yield Path(copy.name)


@contextmanager
def unwrapped(file: IO[bytes], limits: Limits) -> Iterator[IO[bytes]]:
    """Gives the content. Damage that shows while it is read refuses the whole file."""
    try:
        with ExitStack() as stack:
            if head(file, 2) == _GZIP:
                file = cast(IO[bytes], stack.enter_context(igzip.IGzipFile(fileobj=file, mode="rb")))
                _check_packed_again(file, limits)
            if head(file, 4) == ZIP:
                archive = stack.enter_context(zipfile.ZipFile(file))
                if WORKBOOK_PART not in archive.namelist():
                    name = _data_name(archive)
                    limits.check_streamed(archive.getinfo(name).file_size)
                    file = stack.enter_context(member(archive, name))
                    _check_packed_again(file, limits)
            file.seek(0)
            yield file
    except _DAMAGE as error:
        raise BadInput(f"the archive is cut off or damaged ({error}): fetch it again") from None


def head(file: IO[bytes], size: int) -> bytes:
    start = file.read(size)
    file.seek(0, io.SEEK_SET)
    return start


def _check_packed_again(file: IO[bytes], limits: Limits) -> None:
    """Such a file's index is read whole, and its own sizes are believed."""
    if head(file, 4) in (ZIP, PARQUET):
        limits.check_held(file.seek(limits.most_held + 1))
        file.seek(0)


def _data_name(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not _is_packing(name)]
    names = [name for name in names if PurePosixPath(name).name in _MOVIELENS_RATINGS] or names
    if len(names) != 1:
        raise BadInput(f"the zip holds {len(names)} data files {names[:10]}: unpack it and name one")
    return names[0]


def member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    # Python unpacks the other methods a whole block at a time, and one block can hold gigabytes.
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadInput("the zip is not packed in the usual way, with deflate: unpack it first")
    try:
        return archive.open(name)
    except RuntimeError as error:
        raise BadInput(f"the zip cannot be opened ({error}): unpack it first") from None


def _is_packing(name: str) -> bool:
    base = PurePosixPath(name).name.lower()
    return name.endswith("/") or base.startswith((".", "readme", "license", "licence"))
