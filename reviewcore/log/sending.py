"""Putting events on the reviews topic."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice

from reviewcore.contract import wire
from reviewcore.contract.events import Event
from reviewcore.log import Ends, Log


def send_events(log: Log, events: Iterable[Event]) -> Ends:
    """Returns once the events are durable, with the end offset of each partition that they went to."""
    ends, _ = send_and_place(log, events)
    return ends


def send_and_place(log: Log, events: Iterable[Event]) -> tuple[Ends, list[list[Event]]]:
    """Also gives the events of the message at each of the ends' places."""
    messages, contents = [], []
    for partition, group in _by_partition(events, log.partitions("reviews")).items():
        unplaced = iter(group)
        for array, length in wire.encode_counting(group):
            messages.append((partition, array))
            contents.append(list(islice(unplaced, length)))
    return log.append("reviews", messages), contents


def _by_partition(events: Iterable[Event], partitions: int) -> Mapping[int, list[Event]]:
    """Agrees with Kafka's default partitioner, so that outside producers put a key in the same place."""
    if partitions == 1:
        return {0: list(events)}
    from kafka.partitioner.default import murmur2

    groups = defaultdict(list)
    for event in events:
        groups[(murmur2(wire.key_of(event).encode()) & 0x7FFFFFFF) % partitions].append(event)
    return groups
