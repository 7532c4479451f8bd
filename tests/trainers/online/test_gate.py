"""Shadow, promotion and roll-back, with ADLRP's real head over encodings made by hand."""

import numpy as np
import pytest
import safetensors.numpy

from reviewcore.contract.events import DeleteUser, Review
from reviewcore.formats.analysed import Encodings, TowerOffer, TowerOrder
from reviewcore.formats.facts import id_key
from tests.support.shop import START, Shop

HEAD = safetensors.numpy.save({"offset": np.zeros(1, np.float32), "scales": np.zeros(1, np.float32)})
COUNT = 3000
# Each item is reviewed once, so only a tower that knows it beforehand can tell its stars.
LEANS = np.random.default_rng(0).normal(0, 0.6, 3 * COUNT)


def tower(version, leans):
    vectors = [np.array([lean, 1], np.float16).tobytes() for lean in leans]
    keys = [id_key(f"i{n}") for n in range(len(leans))]
    return TowerOffer("adlrp", version, HEAD), Encodings("adlrp", version, "item", keys, vectors)


def squared_error(shop, part, sign=1):
    """Sends the part's reviews."""
    numbers = range(part * COUNT, (part + 1) * COUNT)
    noise = np.random.default_rng(part + 1).normal(0, 0.5, COUNT)
    ratings = (3 + 2 * np.tanh(sign * LEANS[numbers]) + noise).round().clip(1, 5)
    reviews = [
        Review(f"u{n}", f"i{n}", stars, "", "", START + n)
        for n, stars in zip(numbers, ratings.tolist(), strict=True)
    ]
    return np.mean((shop.send(reviews)["means"][:, 0] - ratings) ** 2)


def states(shop):
    return {status.version: status.state for status in shop.head.towers}


def test_a_tower_that_helps_is_promoted_and_served(shop, tmp_path):
    shop.command(*tower(1, LEANS))
    assert (states(shop), shop.head.model_version) == ({1: "shadow"}, "online")
    assert squared_error(shop, 0) < 0.6 * squared_error(Shop(tmp_path / "plain"), 0)
    best, worst = shop.ask.predict(
        [("x", f"i{COUNT + pick(LEANS[COUNT:])}") for pick in (np.argmax, np.argmin)]
    )
    assert (best.model_version, best.stars, worst.stars) == ("online+adlrp.1", 5, 1)


@pytest.mark.parametrize(
    "leans",
    [np.random.default_rng(9).normal(0, 1, COUNT), -LEANS, np.full(COUNT, np.nan), np.full(COUNT, np.inf)],
)
def test_a_useless_or_broken_tower_changes_no_answer(shop, tmp_path, leans):
    shop.command(*tower(1, leans))
    assert squared_error(shop, 0) == squared_error(Shop(tmp_path / "plain"), 0)
    assert states(shop) == {1: "shadow" if np.isnan(leans).all() else "declined"}


def test_a_tower_that_turns_bad_is_rolled_back(shop):
    shop.command(*tower(1, LEANS))
    squared_error(shop, 0)
    squared_error(shop, 1, sign=-1)
    assert (states(shop), shop.head.model_version) == ({1: "rolled back"}, "online")


def test_a_new_version_replaces_the_active_one_only_if_it_is_better(shop):
    blurred = LEANS + np.random.default_rng(5).normal(0, 0.5, len(LEANS))
    shop.command(*tower(1, blurred))
    squared_error(shop, 0)
    shop.command(*tower(2, np.random.default_rng(6).normal(0, 1, len(LEANS))))
    squared_error(shop, 1)
    assert states(shop) == {1: "active", 2: "shadow"}
    shop.command(*tower(3, LEANS))
    squared_error(shop, 2)
    assert states(shop) == {1: "replaced", 3: "active"}


def test_an_answer_never_uses_another_versions_encodings(shop):
    pair = [("x", f"i{COUNT + np.argmax(LEANS[COUNT:])}")]
    shop.command(*tower(1, LEANS))
    squared_error(shop, 0)
    shop.command(TowerOrder("adlrp", 1, "roll back"))
    (without,) = shop.ask.predict(pair)
    # The second version takes the first one's slot, where the old encodings still lie.
    shop.command(TowerOffer("adlrp", 2, HEAD), TowerOrder("adlrp", 2, "promote"), tower(1, LEANS)[1])
    (answer,) = shop.ask.predict(pair)
    assert (answer.model_version, answer.expected) == ("online+adlrp.2", without.expected)


def test_an_encoding_that_arrives_after_an_erasure_is_dropped(shop):
    shop.send([Review("u", "a", 4.0, "", "", START), DeleteUser("u", START)])
    shop.command(TowerOffer("adlrp", 1, HEAD))
    before = shop.state
    shop.command(Encodings("adlrp", 1, "user", [id_key("u")], [bytes(4)]))
    assert shop.state == before
