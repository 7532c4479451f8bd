"""Settings of the text analysis: the `[text]` table."""

from pydantic import Field, FilePath

from reviewcore.settings.section import Section

MAX_ASPECTS = 32


class TextSettings(Section):
    aspects: int = Field(15, ge=1, le=MAX_ASPECTS, description="How many aspects are learned.")
    seeds: dict[str, list[str]] = Field({}, description="Aspects of your own: each name with a few words.")
    sentiwordnet: FilePath | None = Field(None, description="SentiWordNet 3.0, in place of VADER's lexicon.")
