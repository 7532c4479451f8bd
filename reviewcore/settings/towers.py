"""Settings of the ADLRP and RANM models: the `[towers]` table."""

from typing import Literal

from pydantic import Field, FilePath

from reviewcore.settings.section import Section


class AdlrpSettings(Section):
    features: Literal["all", "text", "sem", "senti"] = Field(
        "all",
        description="Aspect vectors alone (text), with semantics (sem), with sentiment (senti), or all.",
    )
    one_aspect: bool = Field(False, description="Treat all sentences as one aspect: the paper's DLRP.")
    sides: Literal["both", "user", "item"] = Field("both", description="Whose reviews are read.")
    filters: int = Field(2, ge=1, le=64, description="Filters in each convolution.")
    stride: int = Field(4, ge=1, le=6, description="Stride of the first convolution along the vectors.")
    factors: int = Field(16, ge=1, le=64, description="Length of the latent factors.")


class RanmSettings(Section):
    projection: Literal["aspect", "shared", "none"] = Field(
        "aspect", description="One projection for each aspect, one for all, or a plain CNN."
    )
    aspects: int = Field(5, ge=1, le=16, description="Aspect projections, K.")
    self_attention: bool = Field(True, description="Attend over the CNN's features before pooling.")
    positions: bool = Field(True, description="Add position embeddings to the neighbours.")
    pretraining: bool = Field(True, description="Begin with feed-forward networks in the attention's place.")
    neighbours: int = Field(5, ge=1, le=12, description="Neighbours attended to, M.")
    hops: int = Field(5, ge=1, le=10, description="Hops of attention, H.")
    alpha: float = Field(0.1, ge=0, le=1, description="Weight of the short term; 0 leaves neighbours out.")


class TowerSettings(Section):
    glove: FilePath | None = Field(None, description="Word vectors; without them they are learned.")
    most_reviews: int = Field(50_000, ge=100, description="Only this many of the latest are trained on.")
    document_reviews: int = Field(10, ge=1, le=64, description="Latest reviews that make up a document.")
    learning_rate: float = Field(0.005, gt=0, le=1, description="Adam's step size.")
    adlrp: AdlrpSettings = AdlrpSettings()
    ranm: RanmSettings = RanmSettings()
