"""Putting events on the reviews topic."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from reviewcore.contract import wire
from reviewcore.contract.events import Event
from reviewcore.log import Ends, Log


def send_events(log: Log, events: Iterable[Event]) -> Ends:
    """Returns once the events are durable, with the end offset of each partition that they went to."""
    groups = _by_partition(events, log.partitions("reviews"))
    messages = [(partition, array) for partition, group in groups.items() for array in wire.encode(group)]
    return log.append("reviews", messages)


def _by_partition(events: Iterable[Event], partitions: int) -> Mapping[int, Iterable[Event]]:
    """Agrees with Kafka's default partitioner, so that outside producers put a key in the same place."""
    if partitions == 1:
        return {0: events}
    from kafka.partitioner.default import murmur2

    groups = defaultdict(list)
    for event in events:
        groups[(murmur2(wire.key_of(event).encode()) & 0x7FFFFFFF) % partitions].append(event)
    return groups
