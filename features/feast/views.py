"""reviewstream's entities, sources and feature views.

The writer copies this file into the data folder at each start, where `feast apply` finds it. Put definitions
of your own in other files there. It imports only Feast, so it works wherever Feast does.
"""

import glob
from pathlib import Path

from feast import Entity, FeatureView, Field, FileSource, PushSource, ValueType
from feast.data_format import ParquetFormat
from feast.types import Array, FeastType, Float32, Float64, Int32, Int64, String

FEATURES: dict[str, tuple[FeastType, str]] = {
    "reviews": (Int64, "How many reviews there are."),
    "mean_rating": (Float64, "The mean of their stars."),
    "sentiment": (Float64, "The mean sentiment of their text, from -1 to 1."),
    "aspect_mentions": (Array(Int32), "Sentences about each aspect."),
    "aspect_sentiment": (Array(Float32), "The mean sentiment of those sentences, or 0."),
}


def _define(side: str) -> tuple[Entity, PushSource, FeatureView]:
    entity = Entity(name=side, join_keys=[side], value_type=ValueType.STRING)
    folder = Path(__file__).resolve().parent / "feast" / "history" / side
    history = FileSource(
        name=f"{side}_archive",
        path=f"{glob.escape(str(folder))}/*.parquet",
        file_format=ParquetFormat(),
        timestamp_field="event_timestamp",
        created_timestamp_column="precedence",
        description="One row for each change of a profile, from the time at which it was served.",
    )
    source = PushSource(name=f"{side}_updates", batch_source=history)
    features = [
        Field(name=f"{side}_{name}", dtype=dtype, description=meaning)
        for name, (dtype, meaning) in FEATURES.items()
    ]
    schema = [Field(name=side, dtype=String), *features]
    return (
        entity,
        source,
        FeatureView(name=f"{side}_profile", entities=[entity], schema=schema, source=source),
    )


user, user_updates, user_profile = _define("user")
item, item_updates, item_profile = _define("item")
