"""Settings of the online learner and of the background training: the `[learning]` table."""

from pydantic import Field

from reviewcore.settings.section import Section


class LearningSettings(Section):
    cache_rows: int = Field(200_000, ge=1, description="Rows of each kind that a process keeps in memory.")
    pinned: bool = Field(False, description="Train nothing in the background: keep the models as they are.")
    towers: bool = Field(True, description="Train ADLRP and RANM, where Torch is installed.")
