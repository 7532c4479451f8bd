"""Cost and memory as the shop grows, and the embedded mode."""

import time

import psutil

from benchmarks.inputs import HOTELS, INSTRUMENTS, present
from benchmarks.speed.answers import NO_TOWERS
from benchmarks.speed.bench import (
    HOTEL_REVIEWS,
    ROLES,
    Bench,
    cpu_seconds,
    fill,
    generated_views,
    seconds_of,
    settle,
    show,
    warmed,
)
from reviewcore.archive import Archive
from reviewcore.contract.events import DeleteUser
from reviewstream.client import Client, KafkaSender
from streams.generator import generate
from tests.support.service import wait_until

MILLION = 1_000_000


def growth(bench: Bench) -> None:
    for count in map(bench.size, (300_000, 3 * MILLION)):
        with bench.shop(learning=NO_TOWERS) as shop:
            service = warmed(shop)
            roles = {role: service.child(role) for role in ROLES}
            before = {role: cpu_seconds(process) for role, process in roles.items()}
            seconds = seconds_of(lambda s=shop, up=service, n=count: fill(s, up, generate(n)))
            show(f"{count:,} generated reviews through Kafka", count / seconds, "reviews/s")
            for role, process in roles.items():
                cost = 1e6 * (cpu_seconds(process) - before[role]) / count
                show(f"  {role}, at {process.memory_info().rss / 2**20:,.0f} MiB", cost, "µs a review")
            files = list(Archive(shop.settings.data_dir).events_folder.glob("*.parquet"))
            show(
                f"  archive of {len(files)} files",
                sum(file.stat().st_size for file in files) / count,
                "bytes a review",
            )
            show("  Redis", bench.redis_bytes / count, "bytes a review")


def memory(bench: Bench) -> None:
    with bench.shop(learning=NO_TOWERS) as shop:
        users = bench.size(MILLION)
        fill(shop, warmed(shop), generate(users, users=users))
        show(f"Redis for {users:,} users with one review each", bench.redis_bytes / 2**30, "GiB")
    with bench.shop(learning=NO_TOWERS) as shop:
        fill(shop, warmed(shop), generated_views(users))
        show(f"Redis for {users:,} visitors with five views each", bench.redis_bytes / 2**30, "GiB")


def analysers(bench: Bench) -> None:
    """Drains a backlog with the other roles stopped, since two cores have no room for them too."""
    rates, count = [], bench.size(400_000)
    for number in (1, 2):
        with bench.shop() as shop, shop.log() as log, KafkaSender(shop.settings) as sender:
            workers = [shop.role("analyser") for _ in range(number)]
            wait_until(lambda ws=workers: all(worker.logged("analysing") for worker in ws), "the partitions")
            processes = [psutil.Process(worker.pid) for worker in workers]
            batches = list(generate(count))
            for process in processes:
                process.suspend()
            for batch in batches:
                sender.send(batch)
            for process in processes:
                process.resume()
            began = changed = time.perf_counter()
            end = 0
            while time.perf_counter() - changed < 8:
                if (now := log.spans("analysed")[0].end) != end:
                    began, changed, end = began if end else time.perf_counter(), time.perf_counter(), now
                time.sleep(0.05)
            rates.append(count / (changed - began))
    show("two analysers, beside one", rates[1], "reviews/s", rates[0])


def embedded(bench: Bench) -> None:
    if present(HOTELS):
        plain = bench.plain_rate
        with bench.shop(embedded=True, learning=NO_TOWERS) as shop:
            service = warmed(shop)
            seconds = seconds_of(
                lambda: (shop.command("produce", HOTELS, "--url", service.url), settle(service))
            )
            show("hotels over HTTP into the embedded mode", HOTEL_REVIEWS / seconds, "reviews/s", plain)
    with bench.shop(embedded=True, learning=NO_TOWERS) as shop:
        service, users = warmed(shop), bench.size(MILLION)
        with Client(service.url) as client:
            for batch in generate(users, users=users):
                client.send(batch)
            settle(service)
            archive, gone = Archive(shop.settings.data_dir), batch[-1].user
            show(
                "erasure, until no answer shows the user",
                1000 * seconds_of(lambda: client.send(DeleteUser(gone), wait=True)),
                "ms",
            )
            show(
                "  and until the archive holds only their tombstone",
                seconds_of(lambda: wait_until(lambda: len(archive.export_user(gone)) == 1)),
                "s",
            )
        service.stop()
        began = time.perf_counter()
        service = shop.up()
        service.get("/readyz")
        show(f"embedded up to ready, with {users:,} users stored", time.perf_counter() - began, "s")
        service.send({"user": "one more", "item": "i", "rating": 5}, wait=True)
        show("  and until a new review is visible", time.perf_counter() - began, "s")
        service.stop()
        show("rebuild", users / seconds_of(lambda: shop.start("rebuild").process.wait()), "reviews/s")


def training(bench: Bench) -> None:
    if present(INSTRUMENTS):
        with bench.shop(embedded=True, learning={"first_training": MILLION}) as shop:
            service = warmed(shop)
            shop.command("produce", INSTRUMENTS, "--url", service.url)
            settle(service)
            show(
                "train: the text model and both towers, on Instruments",
                seconds_of(lambda: shop.start("train").process.wait()),
                "s",
            )
