"""reviewstream's entities, sources and feature views.

The writer copies this file into the data folder at each start, where `feast apply` finds it. Put definitions
of your own in other files there. It imports only Feast, so it works wherever Feast does.
"""

import glob
from pathlib import Path

from feast import Entity, FeatureView, Field, FileSource, PushSource, ValueType
from feast.data_format import ParquetFormat
from feast.types import Array, FeastType, Float32, Float64, Int32, Int64, String

Features = dict[str, tuple[FeastType, str]]

# With an object store, the writer fills these in: the offline store's URL, and the store's address.
HISTORY_URL: str | None = None
ENDPOINT: str | None = None

PROFILE: Features = {
    "reviews": (Int64, "How many reviews there are."),
    "mean_rating": (Float64, "The mean of their stars."),
    "sentiment": (Float64, "The mean sentiment of their text, from -1 to 1."),
    "aspect_mentions": (Array(Int32), "Sentences about each aspect."),
    "aspect_sentiment": (Array(Float32), "The mean sentiment of those sentences, or 0."),
}
ACTIVITY: Features = {
    "views": (Int64, "How many views there were."),
    "carts": (Int64, "How many additions to a cart there were."),
    "purchases": (Int64, "How many purchases there were."),
}


def _define(entity: Entity, group: str, features: Features, stem: str) -> tuple[PushSource, FeatureView]:
    side, name = entity.name, f"{entity.name}_{group}"
    folder = Path(__file__).resolve().parent / "feast" / "history" / name
    history = FileSource(
        name=f"{stem}_archive",
        path=f"{HISTORY_URL}/{name}" if HISTORY_URL else f"{glob.escape(str(folder))}/*.parquet",
        s3_endpoint_override=ENDPOINT,
        file_format=ParquetFormat(),
        timestamp_field="event_timestamp",
        created_timestamp_column="precedence",
        description="One row for each change, from the time at which it was served.",
    )
    source = PushSource(name=f"{stem}_updates", batch_source=history)
    schema = [Field(name=side, dtype=String)]
    schema += [
        Field(name=f"{side}_{key}", dtype=dtype, description=meaning)
        for key, (dtype, meaning) in features.items()
    ]
    return source, FeatureView(name=name, entities=[entity], schema=schema, source=source)


user, item = (Entity(name=side, join_keys=[side], value_type=ValueType.STRING) for side in ("user", "item"))
user_updates, user_profile = _define(user, "profile", PROFILE, "user")
item_updates, item_profile = _define(item, "profile", PROFILE, "item")
user_activity_updates, user_activity = _define(user, "activity", ACTIVITY, "user_activity")
item_activity_updates, item_activity = _define(item, "activity", ACTIVITY, "item_activity")
