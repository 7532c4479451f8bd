"""What was acknowledged, and so what every answer must show. It shares no code with the learner."""

import json
import random
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

Event = dict[str, Any]
Summary = tuple[int, float | None]  # the number of reviews, and their mean rating

ITEMS = [f"item {number}" for number in range(60)]
ACTIVE_USERS = 150
# How often each comes, relative to the others.
MIX = {"review": 60, "edit": 20, "deletion": 10, "erasure": 1, "after erasure": 2, "bad": 3}


class WrongAnswer(AssertionError):
    pass


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise WrongAnswer(f"{what} is {found}, and should be {expected}")


class Ledger:
    """One producer's. Its users are its own, so their events reach the log in the order of the ledger."""

    def __init__(self, name: str, seed: int, texts: Sequence[str]) -> None:
        self.standing: dict[str, dict[str, float]] = defaultdict(dict)  # ratings, by user and item
        self.versions: set[tuple[str, str, float]] = set()  # of every review: user, item and time
        self.erased: list[str] = []
        self.changed: set[str] = set()  # users, since they were last checked
        self.acknowledged = 0
        self._name, self._texts = name, texts
        self._random = random.Random(f"{seed} {name}")
        self._active = [f"{name} {number}" for number in range(ACTIVE_USERS)]
        self._made, self._start = 0, int(time.time()) - 86_400

    def next_events(self, count: int) -> list[Event]:
        kinds = self._random.choices(list(MIX), list(MIX.values()), k=count)
        return [self._next_event(kind) for kind in kinds]

    def acknowledge(self, events: Iterable[Event]) -> None:
        for event in events:
            self.acknowledged += 1
            user, kind = event["user"], event.get("type")
            if is_bad(event) or user in self.erased:
                continue
            self.changed.add(user)
            if kind == "delete_user":
                self.erased.append(user)
                self.standing.pop(user, None)
            elif kind == "delete_review":
                self.standing[user].pop(event["item"], None)
            else:
                self.standing[user][event["item"]] = event["rating"]
                self.versions.add((user, event["item"], event["time"]))

    def user(self, name: str) -> Summary:
        return summary(self.standing[name].values())

    def _next_event(self, kind: str) -> Event:
        """Each has a time and a text of its own, so that sending it again must change nothing."""
        self._made += 1
        choose, number = self._random.choice, self._random.randrange(ACTIVE_USERS)
        user = choose(self.erased) if kind == "after erasure" and self.erased else self._active[number]
        event: Event = {"user": user, "time": self._start + self._made / 8}
        if kind == "erasure":
            self._active[number] = f"{self._name} {ACTIVE_USERS + self._made}"
            return event | {"type": "delete_user"}
        own = list(self.standing[user]) if kind in ("edit", "deletion") else []
        event["item"] = choose(own or ITEMS)
        if kind == "deletion":
            return event | {"type": "delete_review"}
        rating = 9 if kind == "bad" else choose([1, 2, 3, 4, 5])
        return event | {"rating": rating, "text": f"{choose(self._texts)} Order {self._made}."}


def is_bad(event: Event) -> bool:
    return bool(event.get("rating", 1) > 5)


def summary(ratings: Iterable[float]) -> Summary:
    ratings = list(ratings)
    return len(ratings), round(fmean(ratings), 4) if ratings else None


def item_summaries(ledgers: Iterable[Ledger]) -> dict[str, Summary]:
    users = [ratings for ledger in ledgers for ratings in ledger.standing.values()]
    return {item: summary(ratings[item] for ratings in users if item in ratings) for item in ITEMS}


class Rejects:
    """Counted from the topic itself, since a write of unknown outcome is repeated, and may be there twice."""

    def __init__(self) -> None:
        self.count = 0
        self._erased: set[str] = set()

    def read(self, message: bytes) -> None:
        for event in json.loads(message):
            if event.get("type") == "delete_user":
                self._erased.add(event["user"])
            else:
                self.count += is_bad(event) or event["user"] in self._erased
