"""The tree ranker's fit and life cycle, on generated data."""

import time
from contextlib import closing

import numpy as np
import pytest

from reviewcore.contract.events import Review
from reviewcore.errors import ReviewstreamError
from reviewcore.formats.analysed import TowerOrder
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from streams.generator import generate
from tests.support.shop import START, Shop
from trainers.jobs.boosting import boost
from trainers.jobs.ranker import FIRST_FIT, Fitter, publish, task_of
from trainers.jobs.ranker_job import RankerJob
from trainers.ranking.examples import SHORTLIST, Examples, read_examples
from trainers.ranking.forest import Forest, predict
from trainers.ranking.linear import LinearRanker
from trainers.ranking.trees import LEAD, TreeRanker
from trainers.scoring.recommender import Recommender


@pytest.fixture(scope="module")
def stream():
    return [event for batch in generate(9000, users=900, items=80, end=START) for event in batch]


def ranker_of(shop):
    return shop.learner.pipeline.only(TreeRanker)


def states(shop):
    return {status.version: status.state for status in shop.head.towers}


def offer(shop, folder, forest):
    shop.learner.apply([publish(Registry(folder), forest, ranker_of(shop).names, 0, 0)])
    shop.learner.commit("", 0)


def upside_down():
    """Prefers whatever the linear ranker puts last."""
    forest = Forest.blank(1)
    forest.columns[:], forest.thresholds[:], forest.leaves[0, 0] = LEAD, -1.0, 20.0
    return forest


def test_the_flat_trees_give_what_lightgbm_gives_and_learn_what_no_line_can():
    random = np.random.default_rng(0)
    features = random.normal(size=(1500, SHORTLIST, 5)).astype(np.float16).astype(np.float32)
    features[..., LEAD] = 0
    chosen = np.abs(features[..., 2]).argmax(axis=1)
    examples = Examples(features[:1000], chosen[:1000])
    forest, later = Fitter().fit(examples), features[1000:].reshape(-1, 5)
    assert predict(forest, later) == pytest.approx(boost(task_of(examples)).predict(later), abs=1e-4)
    assert np.mean(predict(forest, later).reshape(-1, SHORTLIST).argmax(axis=1) == chosen[1000:]) > 0.6


def test_a_fit_that_fails_says_so():
    with pytest.raises(ReviewstreamError, match="ended with status 1"):
        Fitter().fit(Examples(np.zeros((0, SHORTLIST, 5), np.float32), np.zeros(0, np.int64)))


def test_trees_find_their_columns_by_name():
    forest = upside_down()
    assert Forest.of(forest.tensors(["a", "b"]), ["new", "b", "a"]).columns.tolist() == [[2] * 15]
    assert Forest.of(forest.tensors(["a", "b"]), ["a"]) is None


def test_bad_trees_never_serve_and_are_rolled_back_if_forced(shop, stream, tmp_path):
    plain = Shop(tmp_path / "plain")
    offer(shop, tmp_path, upside_down())
    for each in shop, plain:
        each.send(stream[:3000])
    users = [event.user for event in stream[2980:3000]]
    assert states(shop) == {1: "shadow"} and shop.head.towers[0].gain < 0
    assert [shop.top(user) for user in users] == [plain.top(user) for user in users]

    shop.command(TowerOrder("ranker", 1, "promote"))
    assert shop.head.model_version == "online+ranker.1"
    assert [shop.top(user) for user in users] != [plain.top(user) for user in users]
    linear = Recommender(shop.store, Settings(components={"ranker": {"trees": False}}))
    assert [listed.item for listed in linear.recommend(users[0], 10).items] == plain.top(users[0])

    shop.send(stream[3000:4000])
    assert (states(shop), shop.head.model_version) == ({1: "rolled back"}, "online")


def test_trees_that_rank_better_are_promoted(shop, stream, tmp_path, monkeypatch):
    monkeypatch.setattr(LinearRanker, "_train", lambda *_: None)
    ranker_of(shop).weights.values[:] = 0  # so that there is much to gain
    shop.send(stream[:4000])
    offer(shop, tmp_path, Fitter().fit(read_examples(shop.learner.state, ranker_of(shop).names)))
    shop.send(stream[4000:])
    assert states(shop) == {1: "active"}
    page = shop.ask.recommend(stream[-1].user, 40).items
    assert 0 < sum(listed.score for listed in page) <= 1 + 1e-6
    assert [listed.score for listed in page] == sorted((listed.score for listed in page), reverse=True)


def test_the_trainer_fits_when_due_and_offers_again_what_the_state_lacks(shop, stream, tmp_path):
    with closing(RankerJob(shop.store, Registry(tmp_path))) as job:
        shop.send([Review("a", "b", 5.0, time=START - 1e8)])
        assert (job.start_if_due(shop.head, asked=True), job.running) == ([], False)
        shop.send(stream[:4000])
        assert ranker_of(shop).logged >= FIRST_FIT
        job.start_if_due(shop.head, asked=False)
        while (messages := job.finished()) is None:
            time.sleep(0.05)
        assert (job.start_if_due(shop.head, asked=False), job.running) == ([], False)
    with closing(RankerJob(shop.store, Registry(tmp_path))) as restarted:
        assert restarted.start_if_due(shop.head, asked=False) == messages
    shop.learner.apply(messages)
    shop.learner.commit("", 0)
    assert states(shop) == {1: "shadow"}
