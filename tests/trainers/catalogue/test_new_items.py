import os
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from features.text.careful.process import NetworksProcess, is_enabled
from reviewcore.archive import Archive
from reviewcore.contract.events import Review
from reviewcore.errors import Unavailable
from reviewcore.settings.text import TextSettings
from tests.support.catalogue import entry, where
from tests.support.shop import DAY, START
from trainers.jobs.meanings import TitleBacklog, encoded

USERS = [f"u{n}" for n in range(200)]
TITLES = {"amp": "Valve guitar amplifier", "tea": "Oolong tea leaves"}


@pytest.fixture
def store(shop):
    """Even users take amplifiers and odd ones tea, from a catalogue that is a year old."""
    random, old = np.random.default_rng(0), START - 365 * DAY
    shop.send([entry(f"{k}{n}", old, [k], title=f"{TITLES[k]} no{n}") for k in TITLES for n in range(30)])
    shop.send(
        [
            Review(user, f"{('amp', 'tea')[n % 2]}{i}", 5, time=START + n * 600)
            for n, user in enumerate(USERS)
            for i in random.choice(30, 4, replace=False)
        ]
    )
    return shop


def new_in(items):
    return [item for item in items if item.startswith("new")]


def test_new_items_share_one_place_in_ten_and_leave_the_rest_as_it_was(store):
    before = {user: store.top(user) for user in USERS}
    store.send([entry(f"new{n}", START + DAY, ["Cards"], title=f"Gift card{n}") for n in range(300)])
    after = {user: store.top(user) for user in USERS}
    assert all(after[user][:9] == before[user][:9] and new_in(after[user][9:]) for user in USERS)
    assert len({items[9] for items in after.values()}) > 60
    assert 70 < sum(len(new_in(store.top(user, 5))) for user in USERS) < 130
    assert len(new_in(store.top("u0", 30))) == 3
    assert new_in(store.top("u0", filters=where("category=amp"))) == []
    assert new_in(each.item for each in store.ask.similar("amp0", 10).items) == []


def test_the_place_goes_to_the_new_item_that_fits(store):
    store.send([entry(f"new{n}", START + DAY, title=f"Gift card{n}") for n in range(300)])
    store.send([entry("new-amp", START + DAY, ["amp"]), entry("new-tea", START + DAY, kind="Oolong leaves")])
    shown = Counter((n % 2, *new_in(store.top(user))) for n, user in enumerate(USERS))
    assert min(shown[0, "new-amp"], shown[1, "new-tea"]) > 80


@pytest.mark.parametrize(
    "ending",
    [
        [Review("someone", "amp0", 5, time=START + 32 * DAY)],
        [Review(f"critic{n}", "new", 1, time=START + 2 * DAY) for n in range(2)],
        [Review("early", "new", 4, time=START - 90 * DAY)],
        [entry("new", START + 2 * DAY, available=False)],
    ],
    ids=["a month passes", "it is disliked", "it proves old", "it sells out"],
)
def test_the_help_ends(store, ending):
    store.send([entry("new", START + DAY, title="Gift card")])
    assert store.top("u0")[9] == "new"
    store.send(ending)
    assert "new" not in store.top("u0")


@pytest.mark.skipif(not is_enabled(TextSettings(careful=True)), reason="the extra `reader` is not installed")
def test_the_encoder_finds_a_new_item_that_shares_no_word(store, tmp_path):
    events = [entry(f"new{n}", START + DAY, title=f"Gift card{n}") for n in range(200)]
    events += [entry("new-amp", START + DAY, title="Marshall tube combo for electric guitarists")]
    events += [entry("new-tea", START + DAY, title="Loose sencha, a Japanese herbal infusion for the teapot")]
    events += [entry(f"new{n}", START + DAY, title=f"Gift card{n}") for n in range(200, 300)]
    events += [entry(f"{k}{n}", title=f"{TITLES[k]} no{n}") for k in TITLES for n in range(30)]
    archive = Archive(tmp_path, durable=False, aspects=0)
    store.learner.learn(events, store.facts(events))
    backlog = TitleBacklog(archive, store.text.settings.encoder)

    def archived():
        archive.append([store.learner.hand_over()])
        store.learner.commit("", 0)
        return store.head.checkpoint.sequence

    def fitting():
        return sum(f"new-{('amp', 'tea')[n % 2]}" in store.top(user) for n, user in enumerate(USERS))

    backlog.update(archived())
    assert (len(backlog), fitting() < 20) == (len(events), True)
    with closing(NetworksProcess(store.text.settings)) as networks:
        try:
            while len(backlog):
                store.learner.apply(encoded(backlog.take(), store.text, networks))
        except Unavailable as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    again = [replace(event, time=event.time + 1) for event in events]
    store.learner.learn(again, store.facts(again))
    restarted = TitleBacklog(archive, store.text.settings.encoder)
    restarted.update(archived())
    assert len(restarted) == 0
    assert fitting() > 160
