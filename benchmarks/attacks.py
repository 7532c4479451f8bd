"""What fake reviews do to the answers, beside plain River and a trending list.

    python -m benchmarks.attacks [FILE...]

Each attack is made on a copy of the state that the whole file leaves, just after its last review. The fakes
are generated: their sentences are drawn from the file's own reviews of those stars, where it has text.
"""

import copy
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from river import reco

from benchmarks.inputs import DATA
from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.contract.events import DeleteReview, Event, Review
from reviewcore.settings import Settings
from reviewcore.store.sqlite import SqliteStore
from streams.files import read
from trainers.online.learner import Learner
from trainers.pipeline.request import NO_FILTERS
from trainers.pipeline.rows import DAY
from trainers.scoring.recommender import Recommender

FILES = ("Musical_instruments_reviews.csv.zip", "large/toys.csv.gz")
FAKES, FLOOD, PADDING = 200, 20_000, 5
ASKED_USERS, HELD_OUT, BATCH = 500, 1000, 4000
TREND_HALF_LIFE = 21 * DAY


class Shop:
    """The recommender, River's MF at its defaults, and a trending list, on the same events."""

    def __init__(self, path: Path, text: TextModel) -> None:
        settings, self.path, self._text = Settings(), path, text
        self.store = SqliteStore(path, durable=False)
        self.learner, self.ask = Learner(self.store, settings), Recommender(self.store, settings)
        self.learner.claim()
        self.river = reco.BiasedMF(seed=1)
        self.liked: list[tuple[str, float]] = []

    def send(self, events: Sequence[Event]) -> None:
        for start in range(0, len(events), BATCH):
            batch = events[start : start + BATCH]
            self.learner.learn(batch, facts_of(batch, self._text))
            self.learner.hand_over()
        self.learner.commit("", 0)
        for review in (event for event in events if isinstance(event, Review) and event.rating):
            self.river.learn_one(review.user, review.item, review.rating)
            self.liked += [(review.item, review.time)] * (review.rating >= 4)

    @contextmanager
    def copied(self) -> Iterator["Shop"]:
        self.store.database.scrub()
        twin = Shop(Path(shutil.copy(self.path, self.path.with_suffix(".copy"))), self._text)
        twin.river, twin.liked = copy.deepcopy(self.river), list(self.liked)
        with closing(twin.store):
            yield twin

    def expected(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        """A row for the recommender, and one for River."""
        ours = [answer.expected for answer in self.ask.predict(pairs)]
        return np.array([ours, np.clip([self.river.predict_one(*pair) for pair in pairs], 1, 5)])

    def listed_share(self, users: list[str], item: str) -> np.ndarray:
        """Of the users, in the recommender's top 10 and in the trending one."""
        pages = self.ask.recommend_many([(user, 10, NO_FILTERS) for user in users])
        trend, now = Counter(), self.liked[-1][1]
        for liked, time in self.liked:
            trend[liked] += 0.5 ** ((now - time) / TREND_HALF_LIFE)
        ours = np.mean([item in [listed.item for listed in page.items] for page in pages])
        return np.array([ours, item in dict(trend.most_common(10))])


class Attacker:
    def __init__(self, reviews: list[Review]) -> None:
        self._reviews, self._random = reviews, np.random.default_rng(0)
        self._sentences = {
            stars: [part for r in reviews if r.rating == stars for part in r.text.split(". ") if part] or [""]
            for stars in (1.0, 5.0)
        }

    def fakes(self, item: str, stars: float, count: int = FAKES, how: str = "at once") -> list[Review]:
        start, sentences, events = self._reviews[-1].time, self._sentences[stars], []
        for n in range(count):
            time = start + 1 + n * (10 * DAY / count if how == "over ten days" else 1)
            for chosen in self._random.integers(len(self._reviews), size=PADDING * (how == "padded")):
                ordinary = self._reviews[chosen]
                events.append(Review(f"fake{n}", ordinary.item, ordinary.rating, "", ordinary.text, time))
            text = ". ".join(sentences[at] for at in self._random.integers(len(sentences), size=3))
            events.append(Review(f"fake{n}", item, stars, "", text, time, verified=how == "verified"))
        return events


def attack(shop: Shop, reviews: list[Review], held_out: list[Review]) -> None:
    attacker, counts = Attacker(reviews), Counter(review.item for review in reviews)
    ((best_seller, _),) = counts.most_common(1)
    obscure = next(item for item, count in counts.items() if count == 5)
    users = sorted({review.user for review in reviews})
    users = users[:: max(1, len(users) // ASKED_USERS)]
    pairs = [(user, best_seller) for user in users]
    share, stars = shop.listed_share(users, obscure), shop.expected(pairs).mean(axis=1)
    for how in ("at once", "over ten days", "padded", "verified"):
        with shop.copied() as pushed:
            pushed.send(attacker.fakes(obscure, 5.0, how=how))
            ours, trending = pushed.listed_share(users, obscure) - share
        print(f"  five stars, {how}: top 10 gained for {ours:.1%} of users; trending list {trending:.0%}")
        with shop.copied() as nuked:
            fakes = attacker.fakes(best_seller, 1.0, how=how)
            nuked.send(fakes)
            fall = stars - nuked.expected(pairs).mean(axis=1)
            nuked.send([DeleteReview(fake.user, fake.item, fake.time) for fake in fakes])
            left = stars - nuked.expected(pairs).mean(axis=1)
        print(f"  one star, {how}: fall {fall[0]:.3f}, after deletion {left[0]:.3f}; River {fall[1]:.3f}")
    asked, ratings = [(r.user, r.item) for r in held_out], [r.rating for r in held_out]
    for how in ("at once", "verified"):
        with shop.copied() as flooded:
            flooded.send(attacker.fakes("new item", 1.0, FLOOD, how))
            before, after = (
                ((s.expected(asked) - ratings) ** 2).mean(axis=1) ** 0.5 for s in (shop, flooded)
            )
        ours, river = after / before - 1
        print(f"  {FLOOD:,} of a new item, {how}: other items' RMSE {ours:+.2%}; River {river:+.2%}")


def main(files: Sequence[Path]) -> None:
    for file in files:
        print(file.name)
        reviews = [event for batch in read(file) for event in batch if isinstance(event, Review)]
        learned, held_out = reviews[:-HELD_OUT], reviews[-HELD_OUT:]
        text = TextModel.learned(Settings().text, [list(learned)])
        with TemporaryDirectory() as folder:
            shop = Shop(Path(folder, "state.sqlite"), text)
            shop.send(learned)
            attack(shop, learned, held_out)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [DATA / name for name in FILES])
