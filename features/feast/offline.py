"""Feast's DuckDB offline store, reading Parquet in S3 through Arrow.

DuckDB itself would first have to download an extension. This file is copied into the repository of a service
with an object store, and imports only what Feast brings. The key comes from AWS's usual variables.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import ibis
from feast import FileSource
from feast.infra.offline_stores import duckdb
from feast.infra.offline_stores import ibis as queries
from pyarrow import dataset, fs

SCHEME = "s3://"


class BucketOfflineStoreConfig(duckdb.DuckDBOfflineStoreConfig):
    type: str = "reviewstream_offline.BucketOfflineStore"
    region: str | None = None


def _is_in_bucket(source: Any) -> bool:
    return isinstance(source, FileSource) and source.path.startswith(SCHEME)


def _files(region: str | None, source: FileSource) -> Any:
    bucket = fs.S3FileSystem(endpoint_override=source.s3_endpoint_override or None, region=region)
    return dataset.dataset(source.path.removeprefix(SCHEME), filesystem=bucket, format="parquet")


def _read(region: str | None, source: Any, repo_path: str) -> Any:
    if not _is_in_bucket(source):
        return duckdb._read_data_source(source, repo_path)
    backend, name = ibis.get_backend(), ibis.util.gen_name("bucket")
    backend.con.register(name, _files(region, source))
    return backend.table(name)


def _through_arrow(query: Callable[..., Any]) -> Any:
    def run(config: Any, *arguments: Any, **named: Any) -> Any:
        store = config.offline_store
        return query(
            config,
            *arguments,
            **named,
            data_source_reader=partial(_read, store.region),
            data_source_writer=duckdb._write_data_source,
            staging_location=store.staging_location,
            staging_location_endpoint_override=store.staging_location_endpoint_override,
        )

    return staticmethod(run)


class BucketOfflineStore(duckdb.DuckDBOfflineStore):
    get_historical_features = _through_arrow(queries.get_historical_features_ibis)
    pull_latest_from_table_or_query = _through_arrow(queries.pull_latest_from_table_or_query_ibis)
    pull_all_from_table_or_query = _through_arrow(queries.pull_all_from_table_or_query_ibis)

    def validate_data_source(self, config: Any, data_source: Any) -> None:
        """Feast's own check ignores the endpoint, and asks Amazon about the bucket."""
        if _is_in_bucket(data_source):
            _files(config.offline_store.region, data_source)
        else:
            super().validate_data_source(config, data_source)
