"""Settings of the ADLRP and RANM models: the `[towers]` table."""

from pydantic import Field, FilePath

from reviewcore.settings.section import Section


class TowerSettings(Section):
    glove: FilePath | None = Field(None, description="Word vectors; without them they are learned.")
