"""Feast's entities, sources and feature views."""

import glob
import shutil
import tempfile
from pathlib import Path

from feast import Entity, FeatureStore, FeatureView, Field, FileSource, PushSource, RepoConfig, ValueType
from feast.data_format import ParquetFormat
from feast.types import Array, FeastType, Float32, Float64, Int32, Int64, String

from features.feast.layout import SIDES, feature_names, view_name
from features.feast.repo import FOLDER, REGISTRY
from reviewcore.contract.answers import Side
from reviewcore.system.files import written_whole

FEATURES: list[tuple[FeastType, str]] = [
    (Int64, "How many reviews there are."),
    (Float64, "The mean of their stars."),
    (Float64, "The mean sentiment of their text, from -1 to 1."),
    (Array(Int32), "Sentences about each aspect."),
    (Array(Float32), "The mean sentiment of those sentences, or 0."),
]


def definitions(side: Side, events: str) -> tuple[Entity, PushSource, FeatureView]:
    entity = Entity(name=side, join_keys=[side], value_type=ValueType.STRING)
    archive = FileSource(
        name=f"{side}_archive",
        path=f"{glob.escape(events)}/*.parquet",
        file_format=ParquetFormat(),
        timestamp_field="event_timestamp",
        created_timestamp_column="precedence",
        description="One row for each review, with the features as they stood just before it.",
    )
    source = PushSource(name=f"{side}_updates", batch_source=archive)
    features = [
        Field(name=name, dtype=dtype, description=meaning)
        for name, (dtype, meaning) in zip(feature_names(side), FEATURES, strict=True)
    ]
    schema = [Field(name=side, dtype=String), *features]
    return entity, source, FeatureView(name=view_name(side), entities=[entity], schema=schema, source=source)


def apply(data_dir: str, project: str, events: str) -> None:
    """Works on a copy, so that clients never read half a registry. Users' own definitions stay."""
    repo = Path(data_dir)
    with tempfile.TemporaryDirectory(dir=repo / FOLDER) as folder:
        copy = Path(folder, "registry.db")
        if (repo / REGISTRY).exists():
            shutil.copy(repo / REGISTRY, copy)
        config = RepoConfig(
            project=project,
            provider="local",
            registry=str(copy),
            offline_store={"type": "duckdb"},
            online_store=None,
            entity_key_serialization_version=3,
        )
        FeatureStore(folder, config).apply([part for side in SIDES for part in definitions(side, events)])
        with written_whole(repo / REGISTRY) as draft:
            copy.replace(draft)
