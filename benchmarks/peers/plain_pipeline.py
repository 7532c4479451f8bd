"""The baseline for throughput: the same libraries, wired as a careful engineer would at first.

    python -m benchmarks.peers.plain_pipeline REVIEWS.jsonl.gz REDIS_PORT

Each review gets VADER's sentiment, and River predicts it and learns it. Each batch is pushed to Feast, and
its latent vectors are written to Redis, which must be a scratch one. There is no Kafka, and there are no
aspects or lists. It prints reviews a second.
"""

import gzip
import json
import sys
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import pandas as pd
import redis
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, PushSource, RepoConfig, ValueType
from feast.types import Float64, String
from river import reco, stats
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

SIDES = ("user", "item")
BATCH, BATCHES = 1000, 5
HOST = "127.0.0.1"


class PlainPipeline:
    def __init__(self, folder: str, port: int) -> None:
        self._vader, self._model = SentimentIntensityAnalyzer(), reco.BiasedMF(seed=1)
        self._sentiments = {side: defaultdict(stats.Mean) for side in SIDES}
        self._redis, self._feast = redis.Redis(HOST, port), _feature_store(folder, port)

    def learn(self, reviews: list[dict]) -> None:
        for review in reviews:
            sentiment = self._vader.polarity_scores(review["text"])["compound"]
            self._model.predict_one(review["user"], review["item"])
            self._model.learn_one(review["user"], review["item"], review["rating"])
            for side in SIDES:
                self._sentiments[side][review[side]].update(sentiment)
        for side, vectors in (("user", self._model.u_latents), ("item", self._model.i_latents)):
            ids = list({review[side] for review in reviews})
            means = [self._sentiments[side][name].get() for name in ids]
            self._feast.push(side, pd.DataFrame({side: ids, "sentiment": means, "ts": datetime.now(UTC)}))
            self._redis.mset({f"plain:{side}:{name}": vectors[name].tobytes() for name in ids})


def _feature_store(folder: str, port: int) -> FeatureStore:
    store = FeatureStore(
        config=RepoConfig(
            project="plain",
            provider="local",
            registry=f"{folder}/registry.db",
            online_store={"type": "redis", "connection_string": f"{HOST}:{port}"},
            entity_key_serialization_version=3,
        )
    )
    for side in SIDES:
        entity = Entity(name=side, join_keys=[side], value_type=ValueType.STRING)
        history = FileSource(name=f"{side}_file", path=f"{folder}/{side}.parquet", timestamp_field="ts")
        source = PushSource(name=side, batch_source=history)
        schema = [Field(name=side, dtype=String), Field(name="sentiment", dtype=Float64)]
        store.apply([entity, source, FeatureView(name=side, entities=[entity], schema=schema, source=source)])
    return store


def reviews_per_second(path: Path, port: int) -> float:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        lines = list(islice(file, BATCH * BATCHES))
    with tempfile.TemporaryDirectory() as folder:
        pipeline, began = PlainPipeline(folder, port), time.perf_counter()
        for start in range(0, len(lines), BATCH):
            pipeline.learn([json.loads(line) for line in lines[start : start + BATCH]])
        return len(lines) / (time.perf_counter() - began)


if __name__ == "__main__":
    _, path, port = sys.argv
    print(round(reviews_per_second(Path(path), int(port))))
