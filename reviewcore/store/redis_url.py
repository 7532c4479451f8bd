"""What `--redis` names: one server, the Sentinels that know a primary, or the nodes of a cluster."""

from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from redis.connection import parse_url

from reviewcore.errors import BadInput

# They change only the form of replies, so a URL that is shared with other programs may hold them.
REPLY_OPTIONS = ("protocol", "decode_responses")
REDIS_PORT, SENTINEL_PORT = 6379, 26379
BAD_URL = (
    "--redis must be a URL such as redis://:password@host:6379/0, redis+cluster://host:6379 or"
    " redis+sentinel://host:26379,other:26379/primary, its password percent-encoded and its options"
    " those of redis-py"
)

Address = tuple[str, int]


@dataclass(frozen=True, repr=False)
class RedisUrl:
    """
    >>> url = RedisUrl.parse("redis+sentinel://a,b:5000/shop/2")
    >>> url.addresses, url.primary, url.options
    ([('a', 26379), ('b', 5000)], 'shop', {'db': 2})
    """

    kind: Literal["single", "sentinel", "cluster"]
    addresses: list[Address]
    options: dict[str, Any]  # of a connection, less its host and port
    primary: str = ""  # the name that the Sentinels know it by
    sentinel_password: str | None = None

    @property
    def place(self) -> str:
        return self.options.get("path") or ",".join(f"{host}:{port}" for host, port in self.addresses)

    @classmethod
    def parse(cls, url: str) -> "RedisUrl":
        try:
            return cls._parse(url)
        except ValueError:
            raise BadInput(BAD_URL) from None

    @classmethod
    def _parse(cls, url: str) -> "RedisUrl":
        scheme, _, rest = url.partition("://")
        scheme, _, kind = scheme.partition("+")
        if not kind:
            options = _options(url)
            return cls(
                "single", [(options.pop("host", "localhost"), options.pop("port", REDIS_PORT))], options
            )
        if scheme not in ("redis", "rediss") or kind not in ("sentinel", "cluster"):
            raise ValueError(scheme)
        parts = urlsplit(f"//{rest}")
        login, _, hosts = parts.netloc.rpartition("@")
        primary, _, database = (
            parts.path[1:].partition("/") if kind == "sentinel" else ("", "", parts.path[1:])
        )
        options = _options(f"{scheme}://{login}@/{int(database or 0)}?{parts.query}")
        addresses = [_address(host, SENTINEL_PORT if primary else REDIS_PORT) for host in hosts.split(",")]
        if kind == "cluster":
            if options.pop("db"):
                raise BadInput("a Redis Cluster has only database 0: leave the number out of --redis")
            return cls("cluster", addresses, options)
        if not primary:
            raise BadInput("--redis must name the Sentinels' primary, as in redis+sentinel://host/mymaster")
        return cls("sentinel", addresses, options, unquote(primary), options.pop("sentinel_password", None))


def _options(url: str) -> dict[str, Any]:
    return {name: value for name, value in parse_url(url).items() if name not in REPLY_OPTIONS}


def _address(text: str, default_port: int) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError(text)
    return parts.hostname, parts.port or default_port
