"""Counts of requests, in memory that the server's processes share, so that any of them reports the total."""

import bisect
import itertools
import math
import mmap
import os
from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

Route = tuple[str, str]
OTHER: Route = ("other", "other")
STATUSES = (200, 202, 401, 403, 404, 405, 409, 413, 422, 429, 500, 503)
BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)

_STATUS_COLUMN = {status: column for column, status in enumerate(STATUSES)}
_FIRST_BUCKET = len(STATUSES)
_SECONDS = _FIRST_BUCKET + len(BOUNDS) + 1
_COLUMNS = _SECONDS + 1


class Tally:
    """A file has a table for each process, with a row for each route. Each writes only its own.

    A last row counts the served lists that went unrecorded.
    """

    def __init__(self, descriptor: int, routes: Sequence[Route], processes: int, process: int) -> None:
        self._routes = [*routes, OTHER]
        self.answered = 0  # by this process
        shape = processes, len(self._routes) + 1, _COLUMNS
        size = math.prod(shape) * np.dtype(float).itemsize
        if not os.fstat(descriptor).st_size:
            os.write(descriptor, bytes(size))  # not a hole, which a full disk could not fill later
        shared = np.frombuffer(mmap.mmap(descriptor, size)).reshape(shape)
        self._tables, self._dropped, self._process = shared[:, :-1], shared[:, -1, 0], process
        self._rows = {route: row.data for route, row in zip(self._routes, self._tables[process], strict=True)}

    def add(self, route: Route, status: int, seconds: float) -> None:
        self.answered += 1
        row = self._rows[route]
        row[_STATUS_COLUMN[status]] += 1
        row[_FIRST_BUCKET + bisect.bisect_left(BOUNDS, seconds)] += 1
        row[_SECONDS] += seconds

    def add_dropped(self, lists: int) -> None:
        self._dropped[self._process] += lists

    @property
    def dropped(self) -> int:
        return int(self._dropped.sum())

    def collect(self) -> Iterator[Metric]:
        labels = ["method", "path"]
        requests = CounterMetricFamily(
            "reviewstream_http_requests", "Requests answered.", labels=[*labels, "status"]
        )
        latency = HistogramMetricFamily(
            "reviewstream_http_request_seconds", "Time from a request's arrival to its answer.", labels=labels
        )
        for route, row in zip(self._routes, self._tables.sum(axis=0).tolist(), strict=True):
            for status, count in zip(STATUSES, row, strict=False):
                # A rate misses the first failures unless their series is there from the start.
                if count or status in (200, 500, 503):
                    requests.add_metric([*route, str(status)], count)
            latency.add_metric(route, buckets(BOUNDS, row[_FIRST_BUCKET:_SECONDS]), row[_SECONDS])
        yield from (requests, latency)
        yield CounterMetricFamily("reviewstream_lists_dropped", "Lists that went unrecorded.", self.dropped)


def buckets(bounds: Sequence[float], counts: Sequence[float]) -> list[tuple[str, float]]:
    """Prometheus's running totals, from a count up to each bound and one beyond the last."""
    return list(zip([*map(str, bounds), "+Inf"], itertools.accumulate(counts), strict=True))
