"""A server's cache must never show through in an answer."""

import pytest

from reviewcore.contract.events import Item, Review
from reviewcore.state.keys import JOURNAL_LENGTH
from trainers.pipeline.request import Filters
from trainers.scoring.recommender import Recommender


def answers(recommender, reviews):
    pairs = [(review.user, review.item) for review in reviews]
    return recommender.predict(pairs), [recommender.recommend(user, 10) for user, _ in pairs]


@pytest.mark.parametrize(
    ("commits", "restart"), [(1, False), (5, False), (JOURNAL_LENGTH + 5, False), (2, True)]
)
def test_a_warm_server_answers_as_a_cold_one(shop, generated, commits, restart):
    asked = [event for event in generated[900:920] if isinstance(event, Review)]
    shop.send(generated[:1000])
    before = answers(shop.ask, asked)
    if restart:
        shop.restart()
    for n in range(commits):
        shop.send(generated[1000 + 10 * n : 1010 + 10 * n])
    assert before != answers(shop.ask, asked) == answers(Recommender(shop.store, shop.settings), asked)


def test_a_store_that_lost_its_data_is_noticed(shop, generated):
    shop.send(generated[:500])
    assert shop.top(None)
    shop.store.clear()
    assert shop.top(None) == []


def test_a_new_title_shows_at_once(shop):
    shop.send([Review("u", "a", 5.0, "", "", 1.0)])
    for time, title in enumerate([None, "First", "Second"]):
        if title:
            shop.send([Item("a", title, time=float(time))])
        assert [listed.title for listed in shop.ask.recommend(None, 1).items] == [title]


def test_a_preloaded_server_answers_the_same_from_fewer_reads(shop, generated):
    asked = [event for event in generated[900:920] if isinstance(event, Review)]
    shop.send(generated[:1000])
    cold, warm = (Recommender(shop.store, shop.settings) for _ in range(2))
    assert warm.sequence() == 1000
    assert list(warm.preload())
    loaded = warm._state.items.size
    assert answers(warm, asked) == answers(cold, asked)
    assert warm._state.items.size == loaded


def test_lists_asked_together_are_those_asked_alone(shop, generated):
    shop.send(generated[:1000])
    asks = [(event.user, 1 + n % 7, Filters(min_stars=n % 5)) for n, event in enumerate(generated[900:920])]
    alone = [shop.ask.recommend(user, n, filters=filters) for user, n, filters in asks]
    assert shop.ask.recommend_many(asks) == alone
