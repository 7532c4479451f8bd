"""Fetches the optional word lists that the papers use."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import IO

import httpx
from tqdm import tqdm

from features.text.lexicon import sentiwordnet_valences
from reviewcore.errors import BadInput, Unavailable
from reviewcore.system.files import written_whole

SENTIWORDNET, GLOVE = "SentiWordNet_3.0.0.txt", "glove.6B.50d.txt"
MOST_BYTES = 2 << 30


def download_sentiwordnet(url: str, path: Path) -> None:
    with written_whole(path) as draft:
        with draft.open("wb") as file:
            _fetch(url, file)
        try:
            sentiwordnet_valences(draft)
        except BadInput:
            raise BadInput(f"{url} does not hold SentiWordNet 3.0") from None


def download_glove(url: str, path: Path) -> None:
    """Keeps only the 50-number vectors of the archive."""
    with written_whole(path) as draft, tempfile.TemporaryFile(dir=path.parent) as packed:
        _fetch(url, packed)
        try:
            with zipfile.ZipFile(packed) as archive, archive.open(GLOVE) as vectors, draft.open("wb") as file:
                _check_size(url, archive.getinfo(GLOVE).file_size)
                shutil.copyfileobj(vectors, file)
        except (zipfile.BadZipFile, zlib.error, KeyError):
            raise BadInput(f"{url} is not a sound zip archive with {GLOVE} in it") from None


def _fetch(url: str, file: IO[bytes]) -> None:
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as answer:
            if not answer.is_success:
                raise Unavailable(f"cannot download {url}: the server answered {answer.status_code}")
            size = int(answer.headers.get("content-length", 0)) or None
            with tqdm(
                desc=url.rpartition("/")[2], total=size, unit="B", unit_scale=True, disable=None
            ) as bar:
                for piece in answer.iter_bytes():
                    bar.update(file.write(piece))
                    _check_size(url, file.tell())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(f"cannot download {url}: {error}") from None


def _check_size(url: str, size: int) -> None:
    if size > MOST_BYTES:
        raise BadInput(f"{url} holds more than {MOST_BYTES >> 30} GiB, so it is not the file that is meant")
