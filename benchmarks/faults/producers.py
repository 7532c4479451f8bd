"""Two producers that keep sending through the faults, and send again until each batch is acknowledged."""

import json
import random
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict

import httpx
from kafka.errors import KafkaError

from benchmarks.faults.ledger import Event, Ledger, Summary, WrongAnswer, expect, is_bad
from reviewcore.log.kafka import Producer as Client

BATCH_SECONDS = 0.1
MOST_EVENTS = 30  # in a batch
TIMEOUT_SECONDS = 3
WAITING_SHARE = 0.5  # of the writes over HTTP
BUSY = (429, 503)


def profile(http: httpx.Client, side: str, name: str) -> Summary:
    answer = http.get("/v1/profile", params={side: name})
    if answer.status_code == 404:
        return 0, None
    found = answer.raise_for_status().json()
    return found["reviews"], found["mean_rating"] and round(found["mean_rating"], 4)


class Producer(ABC):
    def __init__(self, ledger: Ledger, seed: int) -> None:
        self.ledger = ledger
        self._random = random.Random(seed)

    def produce(self, stop: threading.Event, give_up: threading.Event) -> None:
        """After `stop`, it still finishes the batch that it is sending."""
        while not stop.wait(BATCH_SECONDS):
            events = self.ledger.next_events(self._random.randint(1, MOST_EVENTS))
            while not (give_up.is_set() or self.send(events)):
                time.sleep(BATCH_SECONDS)

    @abstractmethod
    def send(self, events: list[Event]) -> bool:
        """Enters them in the ledger if they are acknowledged, and says whether they were."""


class HttpProducer(Producer):
    """Also reads what it wrote, whenever the receipt says that every answer shows it."""

    def __init__(self, ledger: Ledger, seed: int, url: str) -> None:
        super().__init__(ledger, seed)
        self._http = httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False)
        self.reads = 0

    def send(self, events: list[Event]) -> bool:
        good = [event for event in events if not is_bad(event)]
        try:
            if good != events:
                self._post(events, 422)
            answer = self._post(good, 200, 202) if good else None
        except (httpx.TransportError, httpx.HTTPStatusError):
            return False
        self.ledger.acknowledge(good)
        if answer and answer.status_code == 200:
            self._read_back(good[-1])
        return True

    def _post(self, events: list[Event], *statuses: int) -> httpx.Response:
        answer = self._http.post(
            "/v1/events", json=events, params={"wait": self._random.random() < WAITING_SHARE}
        )
        if answer.status_code in BUSY:
            answer.raise_for_status()
        if answer.status_code not in statuses:
            raise WrongAnswer(f"a write was answered with {answer.status_code}: {answer.text}")
        return answer

    def _read_back(self, event: Event) -> None:
        user = event["user"]
        try:
            expect(
                f"the visible profile of {user}", profile(self._http, "user", user), self.ledger.user(user)
            )
            listed = self._http.get("/v1/recommend", params={"user": user}).raise_for_status().json()["items"]
        except httpx.HTTPStatusError as error:
            expect("the status of a failed read", error.response.status_code, 503)
        except httpx.TransportError:
            pass
        else:
            reviewed = {entry["item"] for entry in listed} & self.ledger.standing[user].keys()
            expect(f"what is listed for {user} though reviewed", reviewed, set())
            self.reads += 1


class TopicProducer(Producer):
    """A plain Kafka client, as another team's would be: a message for each user, keyed by the user."""

    def __init__(self, ledger: Ledger, seed: int, brokers: str, topic: str) -> None:
        super().__init__(ledger, seed)
        self._brokers, self._topic = brokers, topic
        self._client: Client | None = None

    def send(self, events: list[Event]) -> bool:
        by_user = defaultdict(list)
        for event in events:
            by_user[event["user"]].append(event)
        try:
            self._client = self._client or Client(
                bootstrap_servers=self._brokers,
                bootstrap_timeout_ms=1000 * TIMEOUT_SECONDS,
                max_block_ms=1000 * TIMEOUT_SECONDS,
                reconnect_backoff_max_ms=200,
            )
            messages = [(json.dumps(own).encode(), user.encode()) for user, own in by_user.items()]
            for future in [self._client.send(self._topic, *message) for message in messages]:
                future.get(TIMEOUT_SECONDS)
        except (KafkaError, OSError):
            self.close()
            return False
        self.ledger.acknowledge(events)
        return True

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close(timeout=0)
