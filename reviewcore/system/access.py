"""Who may ask what, on every port that the service opens."""

import functools
import hashlib
import hmac
import ipaddress
import re
from collections.abc import Mapping
from enum import IntEnum

from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.settings import Settings
from reviewcore.settings.server import split_keys

_HOST = re.compile(rb"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::\d+)?")


class Level(IntEnum):
    """Each level may do all that the lower ones may."""

    PUBLIC = 0
    READ = 1
    WRITE = 2
    ADMIN = 3


class Denied(ReviewstreamError):
    """The request has no valid key (401), or may not do this (403)."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Gate:
    """Refuses to exist for a host beyond loopback unless a key is set, so make it before any port opens."""

    def __init__(self, settings: Settings) -> None:
        server = settings.server
        given = {Level.READ: server.read_key, Level.WRITE: server.write_key, Level.ADMIN: server.admin_key}
        self._digests = [
            (_digest(key.encode()), level) for level, keys in given.items() for key in split_keys(keys)
        ]
        if not self._digests and not is_loopback(settings.host):
            raise BadInput(
                f"listening on {settings.host or 'every address'} needs an API key: "
                "set REVIEWSTREAM_SERVER__ADMIN_KEY (or __WRITE_KEY, __READ_KEY), or keep to 127.0.0.1"
            )

    def check(self, headers: Mapping[bytes, bytes], needed: Level) -> None:
        """Raises Denied unless the request may go on. Header names are in lower case."""
        if not self._digests:
            _check_local(headers, needed)
        elif needed:
            held = self._level(headers)
            if not held:
                raise Denied(401, "this needs a valid API key, sent as `Authorization: Bearer KEY`")
            if held < needed:
                raise Denied(
                    403, f"this needs the {needed.name.lower()} key, not the {held.name.lower()} key"
                )

    def _level(self, headers: Mapping[bytes, bytes]) -> Level:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        # Digests are compared, so that the time taken does not even tell a key's length.
        offered = _digest(token.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b""))
        matches = [level for digest, level in self._digests if hmac.compare_digest(digest, offered)]
        return max(matches, default=Level.PUBLIC)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _check_local(headers: Mapping[bytes, bytes], needed: Level) -> None:
    """With no key to prove anything, keeps out the pages of other sites that the user's browser runs."""
    host = headers.get(b"host", b"")
    if not _names_loopback(host):
        raise Denied(403, "without an API key, the Host header must be localhost or a loopback address")
    if needed and (
        headers.get(b"origin") not in (None, b"http://" + host)
        or headers.get(b"sec-fetch-site") not in (None, b"same-origin", b"none")
    ):
        raise Denied(403, "without an API key, pages of other sites are refused")


@functools.lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    parts = _HOST.fullmatch(host)
    return parts is not None and is_loopback((parts[1] or parts[2]).decode())


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
