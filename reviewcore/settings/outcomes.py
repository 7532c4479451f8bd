"""Settings of the record of served lists: the `[outcomes]` table."""

from pydantic import Field

from reviewcore.settings.section import Section


class OutcomeSettings(Section):
    record: bool = Field(True, description="Record the lists that are served, to count what they earn.")
    list_days: float = Field(30, gt=0, description="How long the archive keeps a served list.")
    credit_hours: float = Field(
        24, gt=0, description="How long after a list an event without its `request` is credited to it."
    )
