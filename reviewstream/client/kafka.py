"""Sends events straight to Kafka, with no server or Redis in between."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

from reviewcore.errors import BadInput
from reviewstream.client.checking import Sendable, checked

if TYPE_CHECKING:
    from reviewcore.settings import Settings


class KafkaSender:
    """Takes the brokers' address, or Settings where SASL, TLS or a deployment's name are needed."""

    def __init__(self, kafka: "str | Settings") -> None:
        from reviewcore.backends import open_log
        from reviewcore.settings import Settings

        settings = Settings.load(kafka=kafka) if isinstance(kafka, str) else kafka
        if settings.kafka is None:
            raise BadInput("KafkaSender needs the address of a broker, such as localhost:9092")
        self._log = open_log(settings)

    def send(self, events: Sendable | Iterable[Sendable]) -> int:
        """Sends all of them, or none if one is bad. Gives their number once Kafka holds them."""
        from reviewcore.log.sending import send_events

        good = checked(events)
        send_events(self._log, good)
        return len(good)

    def close(self) -> None:
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
