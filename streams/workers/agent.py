"""The Faust agent that joins a consumer group and fills a worker's fetch buffer."""

import asyncio
import threading
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import Any

import faust
from aiokafka import errors
from faust.app.base import BootStrategy

from reviewcore.log.brokers import addresses, topic_name
from reviewcore.log.clients import NOT_AUTHORISED
from reviewcore.settings import Settings
from streams.workers.driver import Transport
from streams.workers.fetch_buffer import Fetch, FetchBuffer

WATCH_SECONDS = 0.1
LEAVE_SECONDS = 3.0
REJOIN_SECONDS = 2.0
_CAUSES = {
    errors.GroupAuthorizationFailedError: NOT_AUTHORISED,
    errors.TopicAuthorizationFailedError: f"its topic is refused: {NOT_AUTHORISED}",
    errors.InvalidSessionTimeoutError: "pipeline.session_seconds is not between the broker's "
    "group.min.session.timeout.ms and group.max.session.timeout.ms",
}


class _Unchanged(faust.Codec):
    def _loads(self, s: Any) -> Any:
        return s


class _ConsumingOnly(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _ConsumingOnly

    async def on_first_start(self) -> None:
        """Makes no folders, as there are no tables to keep."""


def run_agent(settings: Settings, role: str, buffer: FetchBuffer, stop: threading.Event) -> None:
    """Blocks until `stop` is set, then leaves the group so that the others take over at once."""
    group = f"{settings.name}.{role}"
    buffer.revoke()  # from now on, the group must answer in time
    while not stop.is_set():
        try:
            asyncio.run(_consume(settings, group, buffer, stop))
        except errors.KafkaError as error:
            cause = _CAUSES.get(type(error), type(error).__name__)
            buffer.fail(f"cannot use the consumer group {group} of Kafka at {settings.kafka}: {cause}")
            stop.wait(REJOIN_SECONDS)


async def _consume(settings: Settings, group: str, buffer: FetchBuffer, stop: threading.Event) -> None:
    app = _App(
        group,
        env={},  # or variables such as BROKER_URL would override all this
        broker=[f"kafka://{address}" for address in addresses(settings)],
        stream_buffer_maxsize=16,
        stream_wait_empty=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.transport = transport = Transport(app, settings, buffer)

    async def fill(stream: AsyncIterable[Fetch]) -> None:
        async for fetch in stream:
            buffer.put(fetch)

    async def on_assigned(*arguments: Any, **_: Any) -> None:
        _app, partitions = arguments
        buffer.assign(place.partition for place in partitions)

    async def on_revoked(*_arguments: Any, **_: Any) -> None:
        buffer.revoke()

    app.agent(app.topic(topic_name(settings, buffer.topic), value_serializer=_Unchanged(), acks=False))(fill)
    app.on_partitions_assigned.connect(on_assigned)
    app.on_partitions_revoked.connect(on_revoked)
    app.finalize()
    starting = asyncio.create_task(app.start())
    try:
        while not stop.is_set():
            await asyncio.sleep(WATCH_SECONDS)
            if failure := transport.failure or app.crash_reason or (starting.done() and starting.exception()):
                raise failure
    finally:
        buffer.revoke()
        with suppress(TimeoutError):
            await asyncio.wait_for(app.stop(), LEAVE_SECONDS)
