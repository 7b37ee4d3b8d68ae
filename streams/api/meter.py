"""Counts a worker's queries and their latency, in a form that adds up across workers."""

import threading
from bisect import bisect_left
from typing import TypedDict

# Upper bounds in seconds. One more bucket holds what is slower.
BOUNDS = (
    *(0.00005, 0.0001, 0.00015, 0.00025, 0.0005),
    *(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05),
    *(0.1, 0.25, 0.5, 1.0, 2.5, 5.0),
)


class QueryFigures(TypedDict):
    """Totals since the worker started. Each query is in one bucket."""

    count: int
    errors: int
    seconds: float
    buckets: list[int]


class Meter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._errors = 0
        self._seconds = 0.0
        self._buckets = [0] * (len(BOUNDS) + 1)

    def record(self, seconds: float, failed: bool) -> None:
        with self._lock:
            self._errors += failed
            self._seconds += seconds
            self._buckets[bisect_left(BOUNDS, seconds)] += 1

    def figures(self) -> QueryFigures:
        with self._lock:
            buckets = list(self._buckets)
            return QueryFigures(
                count=sum(buckets), errors=self._errors, seconds=self._seconds, buckets=buckets
            )
