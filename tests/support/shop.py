"""A learner and a recommender on one SQLite store, driven directly."""

import numpy as np

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.formats.analysed import Analysed
from reviewcore.settings import Settings
from reviewcore.store.sqlite import SqliteStore
from tests.support.service import state_of
from trainers.online.learner import Learner
from trainers.scoring.recommender import Recommender

START = 1_400_000_000.0
DAY = 86_400.0


class Shop:
    def __init__(self, folder, text=None, cache_rows=200_000):
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = Settings(learning={"cache_rows": cache_rows})
        self.text = text or TextModel.initial(self.settings.text)
        self.store = SqliteStore(folder / "state.sqlite", durable=False)
        self.ask = Recommender(self.store, self.settings)
        self.restart()

    def restart(self):
        self.learner = Learner(self.store, self.settings)
        self.learner.claim()

    def facts(self, events, live=False):
        facts = facts_of(events, self.text)
        facts["logged"] = facts["time"] if live else np.inf
        return facts

    def send(self, events, live=False):
        """Gives the learner's steps."""
        steps = self.learner.learn(events, self.facts(events, live))
        self.learner.commit("", 0)
        return steps

    def command(self, *commands):
        self.learner.apply([Analysed(command=command) for command in commands])
        self.learner.commit("", 0)

    def top(self, user, n=10, **options):
        return [listed.item for listed in self.ask.recommend(user, n, **options).items]

    @property
    def head(self):
        return self.learner.head

    @property
    def state(self):
        return state_of(self.store)
