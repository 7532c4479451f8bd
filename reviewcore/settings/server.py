"""Settings of the HTTP API: the `[server]` table."""

import re

from pydantic import Field, SecretStr, field_validator

from reviewcore.settings.section import Section

MIN_KEY_CHARS = 16


class ServerSettings(Section):
    workers: int = Field(1, ge=1, description="Server processes behind the one port.")
    read_key: SecretStr | None = Field(None, description="Key for queries and metrics. Commas part several.")
    write_key: SecretStr | None = Field(None, description="Key that may also send events.")
    admin_key: SecretStr | None = Field(None, description="Key that may also erase and export users.")
    most_backlog: int = Field(20_000, ge=1, description="Unlearned messages at which new events get 429.")
    wait_seconds: float = Field(10, gt=0, le=50, description="How long ?wait=true waits before it gives 202.")

    @field_validator("read_key", "write_key", "admin_key")
    @classmethod
    def _refuse_weak_keys(cls, keys: SecretStr | None) -> SecretStr | None:
        if not all(re.fullmatch(rf"[!-~]{{{MIN_KEY_CHARS},}}", key) for key in split_keys(keys)):
            raise ValueError(f"a key needs at least {MIN_KEY_CHARS} ASCII characters and no spaces")
        return keys


def split_keys(keys: SecretStr | None) -> list[str]:
    return [] if keys is None else [key.strip() for key in keys.get_secret_value().split(",")]
