"""Settings of the HTTP API: the `[server]` table."""

from pydantic import Field

from reviewcore.settings.section import Section


class ServerSettings(Section):
    workers: int = Field(1, ge=1, description="Server processes behind the one port.")
