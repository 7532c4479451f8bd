"""Estimates the events that wait in a topic. A message may hold one event or thousands."""

import time
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from statistics import fmean
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from reviewcore.contract import wire
from reviewcore.formats.analysed import Position
from reviewcore.log import Fingerprint, Log, Span, Topic

# These bound what a reading costs, however many partitions there are and however often it is asked for.
SAMPLED_PARTITIONS = 4
SAMPLES_A_PARTITION = 8
SAMPLE_SECONDS = 1.0


class _Sample(NamedTuple):
    mean: float  # events a message
    expires: float


class _Contents(Struct):
    """Of an analysed message."""

    events: list[Raw] = []
    rejects: list[Raw] = []


_samples: dict[tuple[Log, Topic], _Sample] = {}


def unread_events(
    log: Log, topic: Topic, spans: Sequence[Span], learned: Sequence[tuple[Position, Fingerprint | None]]
) -> int:
    """Both are by partition. It is 0 only if no message waits, and no loss that has yet to be recorded."""
    offsets = [offset for (offset, _), _ in learned]
    waiting = [range(max(offset, start), end) for offset, (start, end) in zip(offsets, spans, strict=True)]
    if messages := sum(map(len, waiting)):
        begun = sum(index for (_, index), _ in learned)
        return max(1, round(_mean_events(log, topic, waiting) * messages) - begun)
    _samples.pop((log, topic), None)
    read = {partition: last for partition, (_, last) in enumerate(learned) if last}
    suspects = [partition for partition, span in enumerate(spans) if offsets[partition] != span.end]
    return int(
        any(
            log.locate(topic, partition, offsets[partition], read.get(partition))
            != (offsets[partition], read.get(partition))
            for partition in suspects or log.rewritten(topic, read)
        )
    )


def _mean_events(log: Log, topic: Topic, waiting: list[range]) -> float:
    sample = _samples.get((log, topic))
    if sample is None or time.monotonic() > sample.expires:
        fullest = sorted(enumerate(waiting), key=lambda each: len(each[1]))[-SAMPLED_PARTITIONS:]
        identity = log.identity(topic)
        means, weights = [], []
        for partition, offsets in (each for each in fullest if each[1]):
            means.append(
                fmean(_events_at(log, topic, identity, partition, at) for at in _stratified(offsets))
            )
            weights.append(len(offsets))
        sample = _samples[log, topic] = _Sample(fmean(means, weights), time.monotonic() + SAMPLE_SECONDS)
    return sample.mean


def _stratified(offsets: range) -> list[int]:
    """One from each stratum, seeded by it, so that the same samples serve again while a backlog drains.

    Even spacing would be fooled by a producer whose large and small messages take turns.
    """
    width = 1 << ((len(offsets) - 1) // SAMPLES_A_PARTITION).bit_length()
    strata = range(offsets.start - offsets.start % width, offsets.stop, width)
    return [at for start in strata if (at := start + Random(start).randrange(width)) in offsets]


@lru_cache(maxsize=4096)
def _events_at(log: Log, topic: Topic, _identity: str, partition: int, offset: int) -> int:
    messages = log.read(topic, partition, offset, 1)
    if not messages:  # it is in an open transaction
        return 1
    if topic == "reviews":
        return wire.count(messages[0].value)
    try:
        contents = msgspec.msgpack.decode(messages[0].value, type=_Contents)
    except msgspec.DecodeError:
        return 0
    return len(contents.events) + len(contents.rejects)
