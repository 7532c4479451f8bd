"""The Python client: send events by HTTP or Kafka, and query."""

from reviewstream.client.asynchronous import AsyncClient
from reviewstream.client.errors import BadEvents, NotAllowed, NotFound
from reviewstream.client.http import Client
from reviewstream.client.kafka import KafkaSender

__all__ = ["AsyncClient", "BadEvents", "Client", "KafkaSender", "NotAllowed", "NotFound"]
