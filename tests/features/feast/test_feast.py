"""What we write, as a plain Feast client reads it."""

import json
from contextlib import closing
from urllib.parse import quote

import feast
import numpy as np
import pandas as pd
import pytest
import redis
from feast.infra.key_encoding_utils import serialize_entity_key
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import FloatList, Int32List, Value
from hypothesis import given
from hypothesis import strategies as st

from features.feast import definitions, layout
from features.feast.layout import View
from features.feast.online import open_online, publish
from features.feast.profiles import ProfileReader
from features.feast.repo import write_repository
from reviewcore.contract.answers import AspectOpinion, Profile
from reviewcore.formats.facts import PROFILE
from reviewcore.formats.profiles import features_of
from reviewcore.settings import Settings
from tests.support.outgoing import profiles

ODD_IDS = ["ann", "a,b c*", "أحمد", "1", "x" * 512, "nul\x00"]


def references(side, group="profile"):
    view = View(side, group)
    return [f"{view.name}:{name}" for name in view.features]


def client_of(settings):
    write_repository(settings)
    definitions.apply(str(settings.data_dir), settings.name)
    return feast.FeatureStore(repo_path=str(settings.data_dir))


def put(settings, side, counts):
    with closing(open_online(settings)) as online:
        rows = np.frombuffer(profiles(count for _, count in counts), PROFILE)
        publish(online, View(side, "profile"), [id_ for id_, _ in counts], rows, settings.text.aspects)


def online_features(client, side, ids, group="profile"):
    return client.get_online_features(references(side, group), [{side: id_} for id_ in ids]).to_dict()


@pytest.fixture(params=["sqlite", "redis"])
def settings(request, tmp_path, deployment):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    return Settings(data_dir=tmp_path, name=deployment, redis=url, text={"aspects": 3})


@given(st.integers(1, 32), st.integers(0, 2**32), st.sampled_from([2, 128, 129, 2**31]), st.text(min_size=1))
def test_our_bytes_are_the_ones_that_feast_writes(aspects, seed, below, id_):
    rows = (
        np.random.default_rng(seed).integers(0, below, (3, PROFILE.itemsize // 4), "i4").view(PROFILE)[:, 0]
    )
    rows["reviews"] = np.maximum(rows["reviews"], 1)
    features = features_of(rows, aspects)
    for place, row in enumerate(layout.encode(features)):
        count, *means, mentions, opinions = (column[place].tolist() for column in features)
        means = [None if np.isnan(mean) else mean for mean in means]
        values = [Value(int64_val=count), *(Value(double_val=mean) for mean in means)]
        values += [
            Value(int32_list_val=Int32List(val=mentions)),
            Value(float_list_val=FloatList(val=opinions)),
        ]
        assert row == tuple(value.SerializeToString() for value in values)
        assert layout.decode(row) == (count, *means, mentions, opinions)
    key = EntityKey(join_keys=["user"], entity_values=[Value(string_val=id_)])
    assert layout.entity_keys("user", [id_]) == [serialize_entity_key(key)]


def test_a_plain_client_reads_the_latest_profile_of_any_id(settings):
    put(settings, "user", [(id_, 1) for id_ in [*ODD_IDS, "gone"]])
    put(settings, "user", [("ann", 2), ("gone", 2), ("ann", 300), ("gone", 0)])  # within the same second
    put(settings, "item", [("ann", 7)])
    client = client_of(settings)
    users = online_features(client, "user", [*ODD_IDS, "gone"])
    assert users["user_reviews"] == [300, 1, 1, 1, 1, 1, None]
    assert [users[name][0] for name in View("user", "profile").features] == [
        300,
        4,
        0.5,
        [0, 300, 0],
        [0, 0.5, 0],
    ]
    assert online_features(client, "item", ["ann"])["item_reviews"] == [7]
    with closing(ProfileReader(settings)) as reader:
        assert reader.read("user", "ann", "abc") == Profile(300, 4.0, 0.5, [AspectOpinion("b", 300, 0.5)])
        assert reader.read("user", "ann", []).aspects == []
        assert reader.read("user", "gone", "abc") is None


def test_a_mean_of_nothing_is_null(settings):
    starless = np.frombuffer(profiles([1]), PROFILE).copy()
    starless["rated"] = starless["half_stars"] = 0
    with closing(open_online(settings)) as online, closing(ProfileReader(settings)) as reader:
        publish(online, View("user", "profile"), ["ann"], starless, 3)
        assert reader.read("user", "ann", []) == Profile(1, None, 0.5, [])
    assert online_features(client_of(settings), "user", ["ann"])["user_mean_rating"] == [None]


def test_we_read_what_feast_pushes(settings):
    put(settings, "item", [("amp", 1)])
    values = dict(
        zip(View("item", "profile").features, ([9], [3.5], [0.25], [[2, 0, 0]], [[-1.0, 0, 0]]), strict=True)
    )
    later = pd.Timestamp.now("UTC") + pd.Timedelta(seconds=2)
    pushed = pd.DataFrame({"item": ["amp"], **values, "event_timestamp": later, "precedence": later})
    client_of(settings).push("item_updates", pushed)
    with closing(ProfileReader(settings)) as reader:
        assert reader.read("item", "amp", "abc") == Profile(9, 3.5, 0.25, [AspectOpinion("a", 2, -1.0)])


def test_clearing_spares_a_project_whose_name_ends_the_same(settings):
    other = settings.model_copy(update={"name": f"x{settings.name}"})
    for each in (settings, other):
        put(each, "user", [("ann", 1)])
    with closing(open_online(settings)) as ours, closing(open_online(other)) as theirs:
        ours.clear()
        assert ours.get(View("user", "profile"), "ann") is None
        assert theirs.get(View("user", "profile"), "ann")


@pytest.mark.parametrize("password", ["271828e31", 'a,b="c\\ #$d'])
def test_passwords_and_tls_reach_feast_and_no_file(tmp_path, own_redis, certificate, monkeypatch, password):
    server = own_redis(password=password, tls=certificate)
    url = f"rediss://:{quote(password, safe='')}@127.0.0.1:{server.port}/2?ssl_ca_certs={certificate.cert}"
    settings = Settings(data_dir=tmp_path, redis=url)
    put(settings, "user", [("ann", 3)])
    monkeypatch.setenv("FEAST_REDIS_PASSWORD", json.dumps(password)[1:-1].replace(",", r"\u002c"))
    assert online_features(client_of(settings), "user", ["ann"])["user_reviews"] == [3]
    assert password not in (tmp_path / "feature_store.yaml").read_text()
    assert password.encode() not in (tmp_path / "feast" / "registry.db").read_bytes()


def test_a_row_takes_little_of_redis(own_redis, tmp_path):
    settings = Settings(data_dir=tmp_path, redis=own_redis().url)
    with redis.Redis.from_url(settings.redis.get_secret_value()) as client:
        before = client.info("memory")["used_memory"]
        put(settings, "user", [(f"A{n:013d}", 1) for n in range(20_000)])
        assert (client.info("memory")["used_memory"] - before) / 20_000 < 350
