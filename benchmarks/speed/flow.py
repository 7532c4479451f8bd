"""How quickly reviews get in: through Kafka, through replay, and through the learner alone."""

import gzip
import json
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from multiprocessing.synchronize import Event
from pathlib import Path

import msgspec
import numpy as np
import psutil
from kafka import KafkaProducer
from river import reco

from benchmarks.inputs import HOTELS, present
from benchmarks.speed.bench import (
    HOTEL_REVIEWS,
    ROLES,
    VIEWS_A_VISITOR,
    Bench,
    cpu_seconds,
    generated_views,
    seconds_of,
    settle,
    show,
    warmed,
)
from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.backends import open_store
from reviewcore.contract.events import Review
from reviewcore.formats.analysed import Analysed
from reviewcore.log.brokers import topic_name
from reviewcore.settings import Settings
from reviewstream.client import KafkaSender
from streams.files import read
from streams.generator import generate
from tests.support.service import Process
from trainers.online.learner import Learner
from trainers.online.scratch import warm_up

LIVE_RATE = 200


def arrays(bench: Bench) -> None:
    if not present(HOTELS):
        return
    reviews = _produced(
        bench, "hotels from produce --kafka until pending is 0", HOTELS, HOTEL_REVIEWS, bench.plain_rate
    )
    views, visitors = bench.folder / "views.jsonl", bench.size(100_000)
    with views.open("wb") as file:
        file.writelines(map(msgspec.json.Encoder().encode_lines, generated_views(visitors)))
    _produced(
        bench, "generated views likewise, beside those reviews", views, VIEWS_A_VISITOR * visitors, reviews
    )


def _produced(bench: Bench, measure: str, file: Path, events: int, baseline: float) -> float:
    with bench.shop() as shop:
        service = warmed(shop)
        processes = {role: service.child(role) for role in ROLES}
        processes |= {
            name: psutil.Process(server.process.pid)
            for name, server in (("Kafka", bench.kafka), ("Redis", bench.redis))
        }
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        rate = events / seconds_of(lambda: (shop.command("produce", file), settle(service)))
        assert file != HOTELS or service.get("/v1/aspects")["aspects"]
        show(measure, rate, "events/s", baseline)
        for name, process in processes.items():
            show(f"  CPU of {name}", 1e6 * (cpu_seconds(process) - before[name]) / events, "µs an event")
    return rate


def singles(bench: Bench) -> None:
    if not present(HOTELS):
        return
    plain = bench.plain_rate
    with gzip.open(HOTELS) as file:
        messages = [(json.loads(line)["user"].encode(), line) for line in file]
    with (
        bench.shop() as shop,
        closing(
            KafkaProducer(bootstrap_servers=shop.settings.kafka, linger_ms=5, batch_size=2**18)
        ) as producer,
    ):
        service = warmed(shop)

        def send() -> None:
            for key, line in messages:
                producer.send(topic_name(shop.settings, "reviews"), line, key)
            producer.flush()
            settle(service)

        show("the same, one review a message", HOTEL_REVIEWS / seconds_of(send), "reviews/s", plain)
        assert service.stats()["reviews"] > 0.99 * HOTEL_REVIEWS


def replay(bench: Bench) -> None:
    if not present(HOTELS):
        return
    plain = bench.plain_rate
    with bench.shop(embedded=True) as shop:

        def rate(*options: str) -> float:
            return HOTEL_REVIEWS / seconds_of(lambda: shop.command("replay", HOTELS, "--out=out", *options))

        without_towers = rate("--no-towers")
        show("hotels through replay --no-towers", without_towers, "reviews/s", plain)
        show("  with --top 10", rate("--no-towers", "--top=10"), "reviews/s", plain)
        show("  with the towers, as by default, beside without", rate(), "reviews/s", without_towers)


def learner(bench: Bench) -> None:
    """From encoded messages to commits on Redis, outbox included."""
    if not present(HOTELS):
        return
    with bench.shop() as shop, closing(open_store(shop.settings)) as store:
        batches = list(read(HOTELS))
        text = TextModel.learned(shop.settings.text, batches[:3])
        messages = [Analysed(batch, facts_of(batch, text).tobytes()).encode() for batch in batches]
        ratings = [(review.user, review.item, review.rating) for review in chain(*batches)]
        warm_up()
        ours, bare = Learner(store, shop.settings), reco.BiasedMF(seed=1)
        ours.claim()

        def learn() -> None:
            for offset, message in enumerate(messages, 1):
                ours.apply([Analysed.decode(message)])
                ours.commit("", offset, wait=offset == len(messages))
                store.trim_outbox(2**62)

        def learn_bare() -> None:
            for user, item, rating in ratings:
                bare.predict_one(user, item)
                bare.learn_one(user, item, rating)

        rates = (len(ratings) / seconds_of(work) for work in (learn, learn_bare))
        show("the learner alone, beside River's bare loop", next(rates), "reviews/s", next(rates))


def _send_live(kafka: str, topic: str, sizes: dict[str, int], started: Event) -> None:
    events = chain.from_iterable(generate(20_000, 1, **sizes))
    reviews = [event for event in events if isinstance(event, Review)]
    producer, began = KafkaProducer(bootstrap_servers=kafka, metrics_enabled=False), time.perf_counter()
    started.set()
    for number, review in enumerate(reviews):
        time.sleep(max(0, began + number / LIVE_RATE - time.perf_counter()))
        review.time = None
        producer.send(topic, msgspec.json.encode(review), review.user.encode())


@contextmanager
def live_reviews(settings: Settings, **sizes: int) -> Iterator[None]:
    """Another process sends generated reviews one by one, at LIVE_RATE."""
    spawning = multiprocessing.get_context("spawn")
    started = spawning.Event()
    arguments = (settings.kafka, topic_name(settings, "reviews"), sizes, started)
    sender = spawning.Process(target=_send_live, args=arguments)
    sender.start()
    try:
        started.wait()
        time.sleep(3)
        yield
    finally:
        sender.kill()
        sender.join()


def freshness_ms(service: Process, settings: Settings) -> list[float]:
    """From Kafka's acknowledgement of a review until an answer shows it, while others arrive."""
    delays = []
    with KafkaSender(settings) as sender, live_reviews(settings, users=5000, items=500):
        for number in range(500):
            user = f"probe-{number}"
            sender.send(Review(user, "probed", 5.0, "", "Warm tone, and well built."))
            began = time.perf_counter()
            while not service.get("/v1/predict", user=user, item="other")["known_user"]:
                time.sleep(0.001)
            delays.append(1000 * (time.perf_counter() - began))
            time.sleep(0.02)
    return delays


def freshness(bench: Bench) -> None:
    with bench.shop(learning={"towers": False}) as shop:
        delays = freshness_ms(warmed(shop), shop.settings)
    for name, share in (("median", 50), ("p99", 99)):
        show(
            f"acknowledgement to changed answer at {LIVE_RATE}/s, {name}", np.percentile(delays, share), "ms"
        )
