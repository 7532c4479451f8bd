import time

import msgspec
import numpy as np
import pytest

from reviewcore.contract.events import DeleteReview, DeleteUser, Review, Seen
from reviewcore.errors import Fenced
from reviewcore.formats.analysed import Analysed, Reject
from reviewcore.formats.outbox import unpack
from tests.support.shop import START, Shop


@pytest.fixture(scope="module")
def mixed(generated):
    events = generated[:1200]
    reviews = [event for event in events if isinstance(event, Review)]
    return [
        *events,
        *(msgspec.structs.replace(review, rating=1.0) for review in reviews[::40]),
        *(DeleteReview(review.user, review.item, review.time) for review in reviews[1::50]),
        *(Seen(review.user, reviews[0].item, review.time) for review in reviews[2::30]),
        DeleteUser(reviews[5].user, START),
        *generated[1200:1500],
    ]


@pytest.mark.parametrize(
    ("batch", "cache_rows", "restarts"), [(7, 200_000, False), (97, 1, False), (211, 50, True)]
)
def test_state_does_not_depend_on_batches_cache_or_restarts(
    tmp_path, mixed, text_with_aspects, batch, cache_rows, restarts
):
    whole = Shop(tmp_path / "whole", text_with_aspects)
    pieces = Shop(tmp_path / "pieces", text_with_aspects, cache_rows)
    expected = whole.send(mixed, live=True)["probabilities"]
    found = []
    for start in range(0, len(mixed), batch):
        found.append(pieces.send(mixed[start : start + batch], live=True)["probabilities"])
        if restarts:
            pieces.restart()
    assert (np.concatenate(found) == expected).all()
    assert pieces.state == whole.state


@pytest.mark.parametrize("cache_rows", [200_000, 400])
def test_state_is_the_same_when_each_commit_lands_during_the_next_batch(tmp_path, mixed, cache_rows):
    whole, pieces = Shop(tmp_path / "whole"), Shop(tmp_path / "pieces", cache_rows=cache_rows)
    whole.send(mixed, live=True)
    commit = pieces.store.commit
    pieces.store.commit = lambda *given: time.sleep(0.05) or commit(*given)
    for start in range(0, len(mixed), 97):
        events = mixed[start : start + 97]
        pieces.learner.learn(events, pieces.facts(events, live=True))
        pieces.learner.commit("", 0, wait=False)
    pieces.learner.state.finish_commit()
    assert pieces.state == whole.state


def test_each_review_is_scored_with_what_the_server_would_have_said(shop, generated):
    shop.send(generated[:150])  # the catalogue
    for review in generated[150:250]:
        (served,) = shop.ask.predict([(review.user, review.item)])
        assert shop.send([review])["probabilities"][0] == pytest.approx(served.probabilities, abs=1e-7)


def test_a_redelivered_message_is_learned_and_counted_once(shop):
    events = [Review("u", item, 4.0, "", "", START) for item in "abc"]
    facts = shop.facts(events)
    facts["index"] = [0, 1, 3]
    reject = Reject("rating", "is missing", "t:0", 0, 2, START, b"{}", None)
    shop.learner.apply([Analysed(events[:2], facts[:2].tobytes(), [reject], "t:0", (0, 3))])
    shop.learner.apply([Analysed(events, facts.tobytes(), [reject], "t:0", (1, 0))] * 2)
    checkpoint = shop.head.checkpoint
    assert (checkpoint.sequence, checkpoint.rejected, checkpoint.sources) == (
        3,
        {"rating": 1},
        {"t:0": (1, 0)},
    )


def test_a_learner_that_was_replaced_cannot_commit(shop):
    old = shop.learner
    shop.restart()
    with pytest.raises(Fenced):
        old.commit("", 0)


def test_what_is_handed_over_keeps_its_own_checkpoint(shop):
    handed = []
    for item in "ab":
        review = [Review("u", item, 4.0, "", "", START)]
        shop.learner.learn(review, shop.facts(review))
        handed.append(shop.learner.hand_over())
    assert [outgoing.checkpoint.sequence for outgoing in handed] == [1, 2]


def test_features_before_an_edit_leave_its_old_version_out(shop):
    shop.send([Review("u", "a", 2.0, "", "", START), Review("u", "b", 5.0, "", "", START)])
    shop.send([Review("u", "b", 4.0, "", "", START + 1)])
    outgoing, _ = unpack(shop.store.outbox(0, 9)[-1][1])
    before = np.frombuffer(outgoing.users_before, outgoing.users.records().dtype)
    assert before[["reviews", "half_stars"]].tolist() == [(1, 4)]
    assert outgoing.users.records()[["reviews", "half_stars"]].tolist() == [(2, 12)]


def test_no_row_grows_with_its_history(shop):
    def largest():
        return max(len(value) for (key, _), value in shop.state.items() if key[:1] in b"uil")

    for start in (0, 2000):
        shop.send([Review("fan", f"i{n}", 5.0, "", "", START + n) for n in range(start, start + 2000)])
        shop.send([Review(f"u{n}", "hit", 5.0, "", "", START + n) for n in range(start, start + 2000)])
        assert largest() < 1600
