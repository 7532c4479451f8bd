"""Settings of the log, the store and the workers between them: the `[pipeline]` table."""

from pydantic import Field

from reviewcore.settings.section import Section


class PipelineSettings(Section):
    partitions: int = Field(4, ge=1, description="Partitions of the reviews topic, when it is created.")
    batch: int = Field(4000, ge=1, description="Most events that the learner commits at once.")
