"""Puts the data folder's copy of `views` into Feast's registry."""

import runpy
import shutil
import tempfile
from pathlib import Path

from feast import Entity, FeatureStore, FeatureView, PushSource, RepoConfig

from features.feast.repo import FOLDER, REGISTRY, VIEWS
from reviewcore.system.files import written_whole


def apply(data_dir: str, project: str) -> None:
    """Works on a copy, so that clients never read half a registry. Users' own definitions stay."""
    repo = Path(data_dir)
    defined = runpy.run_path(str(repo / VIEWS)).values()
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
        parts = [part for part in defined if isinstance(part, Entity | PushSource | FeatureView)]
        FeatureStore(folder, config).apply([*parts])
        with written_whole(repo / REGISTRY) as draft:
            copy.replace(draft)
