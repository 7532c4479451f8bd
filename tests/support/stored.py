"""Searching everything that is stored for a phrase."""

from contextlib import suppress

import polars as pl
import redis


def files_holding(folder, phrase):
    """The names of the files that hold it, with Parquet decompressed."""
    found = []
    for path in sorted(folder.rglob("*")):
        try:
            content = path.read_bytes()
        except (IsADirectoryError, FileNotFoundError):
            continue
        if _holds(content, phrase):
            found.append(str(path.relative_to(folder)))
    return found


def objects_holding(folder, phrase):
    """The same for a `Folder`, on a disk or in a bucket."""
    found = [name for inner in folder.folders() for name in objects_holding(inner, phrase)]
    for name in folder.files():
        with suppress(FileNotFoundError):
            if _holds(folder.read(name)[0], phrase):
                found.append(f"{folder}/{name}")
    return found


def _holds(content, phrase):
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        content += repr(pl.read_parquet(content).rows()).encode()
    return phrase.encode() in content


def keys_holding(url, phrase):
    """The Redis keys that hold it, in their name or content."""
    with redis.Redis.from_url(url) as client:
        readers = {b"hash": client.hgetall, b"stream": client.xrange, b"string": client.get}
        return [
            key
            for key in client.scan_iter(count=5000)
            if phrase in repr((key, readers.get(client.type(key), client.dump)(key)))
        ]
