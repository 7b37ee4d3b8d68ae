"""The last minutes of a whole namespace, worked out from the totals that its processes report."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recsys_core.arrays import Array
from streams.api.meter import BOUNDS
from streams.store import Report, Status

KEPT_SECONDS = 600
_SHORTEST_STEP = 0.5  # a rate over less time than this is noise


@dataclass(frozen=True, slots=True)
class Point:
    """Rates are per second and durations in seconds. None is unknown, or nothing to measure."""

    time: float
    events: float | None = None
    queries: float | None = None
    latency_median: float | None = None
    latency_p99: float | None = None
    freshness: float | None = None  # of the slowest worker
    kafka_lag: int | None = None  # messages that ingest has not read
    worker_lag: int | None = None  # events that the slowest worker has not applied


@dataclass(frozen=True, slots=True)
class _Reading:
    """One report of a worker, and what it did since the one before."""

    time: float
    buckets: Array
    applied: int
    rates: Array | None = None  # queries a second, by latency bucket
    freshness: float | None = None


class Timeline:
    def __init__(self) -> None:
        self.points: deque[Point] = deque()
        self._events: int | None = None
        self._readings: dict[str, _Reading] = {}

    def record(self, now: float, status: Status | None) -> None:
        """Add a point. Without a status, while Redis is out of reach, it is a gap."""
        if self.points and 0 <= now - self.points[-1].time < _SHORTEST_STEP:
            return
        self.points.append(self._point(now, status) if status else Point(now))
        self._events = status.events if status else None
        while self.points[0].time < now - KEPT_SECONDS:
            self.points.popleft()

    def _point(self, now: float, status: Status) -> Point:
        # A worker that is still loading answers nobody, so how far behind it is does not count.
        workers = [report for report in status.reports if report.role == "worker" and report.figures["ready"]]
        ingests = [report for report in status.reports if report.role == "ingest"]
        self._readings = {report.name: self._read(now, report) for report in workers}
        readings = self._readings.values()
        rates = [reading.rates for reading in readings if reading.rates is not None]
        by_bucket = np.sum(rates, axis=0)
        kafka_lags = _known(ingests, "lag")
        return Point(
            now,
            events=self._event_rate(now, status.events),
            queries=float(by_bucket.sum()) if rates else None,
            latency_median=quantile(by_bucket, 0.5),
            latency_p99=quantile(by_bucket, 0.99),
            freshness=max((one.freshness for one in readings if one.freshness is not None), default=None),
            kafka_lag=sum(kafka_lags) if kafka_lags else None,
            worker_lag=max(_known(workers, "events_behind"), default=None),
        )

    def _event_rate(self, now: float, total: int) -> float | None:
        # The total falls when Redis is restored from an older copy.
        if self._events is None or total < self._events or now <= self.points[-1].time:
            return None
        return (total - self._events) / (now - self.points[-1].time)

    def _read(self, now: float, report: Report) -> _Reading:
        """Each worker is compared with itself, so one that comes or goes makes no spike."""
        figures, last = report.figures, self._readings.get(report.name)
        time, applied = now - report.age, figures.get("events_applied") or 0
        buckets = np.array(figures["queries"]["buckets"] if "queries" in figures else [0] * (len(BOUNDS) + 1))
        if last is None or (buckets < last.buckets).any():
            return _Reading(time, buckets, applied)
        if time - last.time < _SHORTEST_STEP:  # the same report again
            return last
        freshness = figures.get("freshness") if applied != last.applied else None
        return _Reading(time, buckets, applied, (buckets - last.buckets) / (time - last.time), freshness)


def quantile(buckets: Array, share: float) -> float | None:
    """The latency below which that share of the queries lie, if they spread evenly within each bucket."""
    if not buckets.sum():
        return None
    running = buckets.cumsum()
    wanted = share * running[-1]
    index = int(running.searchsorted(wanted))
    low, high = (0, *BOUNDS)[index], (*BOUNDS, BOUNDS[-1])[index]
    return float(high - (high - low) * (running[index] - wanted) / buckets[index])


def _known(reports: Sequence[Report], key: str) -> list[int]:
    return [report.figures[key] for report in reports if report.figures.get(key) is not None]
