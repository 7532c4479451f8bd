import subprocess
import sys

import numpy as np
import pytest
import torch

from trainers.towers import heads
from trainers.towers.heads import CLUSTERS, FEATURES, OWN, POOL, SLOT


@pytest.fixture
def pairs(tower, reviews, text):
    return [tower.encode(side, reviews[side].to_list(), reviews.head(500), text) for side in ("user", "item")]


def test_numpy_agrees_with_torch(tower, pairs):
    with torch.no_grad():
        expected = heads.HEADS[tower.kind](torch, tower.network.head(), torch.tensor(np.array(pairs)).float())
    np.testing.assert_allclose(heads.predict(tower.kind, tower.head, *pairs), expected, atol=1e-4)


def test_a_row_does_not_depend_on_its_batch(tower, pairs):
    (users, items), head = pairs, tower.head
    alone = [
        heads.predict(tower.kind, head, users[[row]], items[[row]])[0] for row in range(0, len(users), 7)
    ]
    assert heads.predict(tower.kind, head, users, items)[::7].tolist() == alone
    assert heads.predict(tower.kind, head, users[:0], items[:0]).shape == (0,)


def test_a_missing_side_gets_about_the_mean(tower, pairs):
    users, items = pairs
    for pair in ((users * 0, items), (users, items * 0), (users * 0, items * 0)):
        assert np.abs(heads.predict(tower.kind, tower.head, *pair) - 3).mean() < 0.45


def test_encodings_and_heads_are_small(tower, pairs):
    assert pairs[0][0].nbytes <= {"adlrp": 64, "ranm": 600}[tower.kind]
    assert sum(weight.nbytes for weight in tower.head.values()) < 4_096


def test_ranm_follows_its_equations():
    rng = np.random.default_rng(0)
    square, shapes = (
        (2, FEATURES, FEATURES),
        {"linear": 2 * FEATURES, "factors": (2 * FEATURES, 4), "offset": 1},
    )
    shapes |= {
        "attention": square,
        "fusion": square,
        "surprise": (2, 1, FEATURES),
        "positions": (2, 5, FEATURES),
    }
    weights = {name: rng.normal(0, 0.2, shape) for name, shape in shapes.items()}
    weights |= {"alpha": np.array([0.5]), "hops": np.array([3.0])}
    pair = rng.normal(0, 0.5, (2, OWN + POOL * SLOT))
    pair[:, OWN::SLOT] = 1
    pair[0, OWN : OWN + 9 * SLOT] = 0  # the user has only three items
    pair = pair.astype(np.float16)

    def softmax(scores):
        return np.exp(scores) / np.exp(scores).sum()

    vectors = []
    for side, (own, other) in enumerate([pair.astype(float), pair[::-1].astype(float)]):
        pool, query = [slot for slot in other[OWN:].reshape(POOL, SLOT) if slot[0]], other[1 : 1 + FEATURES]
        alike = np.argsort([slot[-CLUSTERS:] @ own[OWN - CLUSTERS : OWN] for slot in pool])[-5:]
        memory = np.array(
            [pool[at][2:-CLUSTERS] + pool[at][1] * weights["surprise"][side, 0] for at in sorted(alike)]
        )
        memory += weights["positions"][side, -len(alike) :]
        union = query
        for _ in range(3):
            attention = softmax(memory @ (union @ weights["attention"][side]))
            union = attention @ memory
        both = np.array([union, memory[attention.argmax()]])
        vectors.append(own[1 : 1 + FEATURES] + 0.5 * softmax(both @ (query @ weights["fusion"][side])) @ both)
    joined = np.concatenate(vectors)
    second_order = np.triu(weights["factors"] @ weights["factors"].T * np.outer(joined, joined), 1).sum()
    score = weights["offset"] + pair[:, 0].astype(float).sum() + joined @ weights["linear"] + second_order
    assert heads.predict("ranm", weights, pair[:1], pair[1:]) == pytest.approx(
        3 + 2 * np.tanh(score), abs=1e-6
    )


def test_serving_does_not_import_torch():
    code = "import sys, trainers.towers.heads; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
