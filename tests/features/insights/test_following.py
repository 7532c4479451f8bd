"""The table against a plain model of what stands, whatever the batches and wherever the events are read."""

import doctest
import os
import random

import pytest

from features.insights import numbering, rises
from features.insights.quotes import best_quotes
from features.insights.reviews import reviews
from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Seen
from reviewcore.contract.insights import ReviewsQuery
from reviewcore.formats.facts import Kind
from reviewcore.log.erasure import admin_message
from tests.support.insights import NAMES, Said, said
from tests.support.shop import DAY, START

USERS, ITEMS = [f"u{n}" for n in range(6)], ["amp", "بيانو", "u1"]


def opinions(chance, mark):
    aspects = chance.sample(NAMES, chance.randint(0, 3))
    return [(aspect, chance.choice([-80, 60]), f"Ça va {mark} {aspect}\0!") for aspect in aspects]


def shown(shop, view):
    page = reviews(view, shop.insights.source, ReviewsQuery(n=100), names_writers=True)
    quotes = {
        (item, quote)
        for item in ITEMS
        for aspect in NAMES
        for sign in (False, True)
        for quote in best_quotes(view, view.rows(item), aspect, sign)
    }
    return {(each.user, each.item): (each.text, each.time, each.aspects) for each in page.reviews}, quotes


def expected(standing):
    listed = {
        pair: (
            each.review.text,
            each.review.time,
            {aspect: value / 100 for aspect, value, _ in each.opinions},
        )
        for pair, each in standing.items()
    }
    sentences = {(item, text) for (_, item), each in standing.items() for _, _, text in each.opinions}
    return listed, {(item, text.replace("\0", " ")) for item, text in sentences}


@pytest.mark.parametrize("seed", range(4))
def test_it_shows_what_stands(shop, seed):
    chance, standing, erased, batch = random.Random(seed), {}, set(), []

    def flush():
        if batch:
            shop.tell(*batch)
        batch.clear()

    for step in range(160):
        user, item = pair = chance.choice(USERS), chance.choice(ITEMS)
        action, time, old = chance.random(), START + step * DAY, standing.get(pair)
        if user in erased:
            flush()
            shop.learner.apply([admin_message(DeleteUser(user, time))])
            shop.learner.commit("", 0)
            erased.remove(user)
        elif action < 0.1:
            batch.append(DeleteReview(user, item, time))
            standing.pop(pair, None)
        elif action < 0.15:
            batch.append(DeleteUser(user, time))
            erased.add(user)
            standing = {pair: each for pair, each in standing.items() if pair[0] != user}
        elif action < 0.2:
            batch.append(chance.choice([Seen(user, item, time), Item(item, f"title {step}", time=time)]))
        elif action < 0.35 and old:  # sent again later, which changes nothing
            again = said(user, item, 3, day=step).review
            again.text = old.review.text
            batch.append(Said(again, old.opinions, old.revision, Kind.REVIEW))
        elif action < 0.6 and old and not old.revision:
            standing[pair] = old.again(3, *[(a, -value, text) for a, value, text in old.opinions[1:]])
            batch.append(standing[pair])
        else:
            new = said(user, item, 3, *opinions(chance, step), day=step, revision=chance.choice([0, 2]))
            new.review.text += f" Take {step}."
            standing[pair] = new
            batch.append(new)
        if chance.random() < 0.2:
            flush()
        if chance.random() < 0.1:
            shop.archive_outbox()
        if chance.random() < 0.08:
            flush()
            assert shown(shop, shop.view()) == expected(standing)
    flush()
    assert shown(shop, shop.view()) == expected(standing)
    assert shown(shop, shop.view_afresh()) == expected(standing)


def test_no_withdrawn_sentence_stays_in_the_temporary_file(shop):
    shop.tell(
        *(said(user, "amp", 5, ("sound", 90, f"So says {user}.")) for user in ("kept", "gone", "edited"))
    )
    shop.view()
    shop.tell(DeleteUser("gone", START), said("edited", "amp", 5, day=1))
    content = os.pread(shop.view().table.excerpts._file.fileno(), 1000, 0)
    assert content.replace(b"\0", b"") == b"So says kept."


def test_an_empty_shop_has_nothing(shop):
    assert shown(shop, shop.view()) == ({}, set())


@pytest.mark.parametrize("module", [numbering, rises])
def test_the_examples_run(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed
