"""How to reach an object store: the `[s3]` table, and the form of a URL in one."""

import re
from typing import Self

from pydantic import Field, FilePath, SecretStr, model_validator

from reviewcore.settings.section import Section

SCHEME = "s3://"
_URL = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,62}(/(?!\.+(/|$))[\w.=:+ -]+)*/?")


def checked_url(url: str) -> str:
    """The message leaves the URL out, since a wrong one may hold a key."""
    if not _URL.fullmatch(url):
        raise ValueError("must be s3://BUCKET or s3://BUCKET/PREFIX; the endpoint and the key go in [s3]")
    return url.rstrip("/")


class S3Settings(Section):
    endpoint: str | None = Field(
        None, pattern=r"^https?://[^@/\s]+/?$", description="The store's address, unless it is Amazon's."
    )
    region: str | None = Field(None, pattern=r"^[\w-]+$", description="The bucket's region.")
    access_key: str | None = Field(None, description="Without one, AWS's usual sources are tried.")
    secret_key: SecretStr | None = Field(None, description="That key's secret.")
    ca: FilePath | None = Field(None, description="Certificates to trust, in place of the system's.")
    lease_seconds: float = Field(15, ge=1, description="Silence after which a standby takes over.")
    cache_gigabytes: float = Field(8, ge=0, description="Temporary files that a process keeps of a table.")

    @model_validator(mode="after")
    def _need_both_halves(self) -> Self:
        if (self.access_key is None) != (self.secret_key is None):
            raise ValueError("access_key and secret_key go together")
        return self
