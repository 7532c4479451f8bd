"""Settings of the text analysis: the `[text]` table."""

from typing import Self

from pydantic import Field, FilePath, model_validator

from reviewcore.settings.section import Section

MAX_ASPECTS = 32


class TextSettings(Section):
    aspects: int = Field(15, ge=1, le=MAX_ASPECTS, description="The most aspects that are learned.")
    seeds: dict[str, list[str]] = Field({}, description="Aspects of your own: each name with a few words.")
    sentiwordnet: FilePath | None = Field(None, description="SentiWordNet 3.0, in place of VADER's lexicon.")
    careful: bool = Field(True, description="Read with pretrained models, where they are installed.")
    encoder: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2", description="The careful reader's model for aspects."
    )
    sentiment_model: str = Field("google/flan-t5-base", description="Its model for sentiment.")
    careful_threads: int = Field(1, ge=1, description="Threads that the careful reader may use.")

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if len(self.seeds) > self.aspects:
            raise ValueError(f"there are {len(self.seeds)} seeds, and only {self.aspects} aspects")
        for name, words in self.seeds.items():
            if not name.strip() or not any(map(str.isalpha, "".join(words))):
                raise ValueError(f"the seed {name!r} needs a name and at least one word")
        return self
