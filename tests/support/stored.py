"""Searching everything that is stored for a phrase."""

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
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            content += repr(pl.read_parquet(content).rows()).encode()
        if phrase.encode() in content:
            found.append(str(path.relative_to(folder)))
    return found


def keys_holding(url, phrase):
    """The Redis keys that hold it, in their name or content."""
    with redis.Redis.from_url(url) as client:
        readers = {b"hash": client.hgetall, b"stream": client.xrange, b"string": client.get}
        return [
            key
            for key in client.scan_iter(count=5000)
            if phrase in repr((key, readers.get(client.type(key), client.dump)(key)))
        ]
