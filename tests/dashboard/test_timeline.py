from types import SimpleNamespace

import numpy as np
import pytest

from streams.api.meter import BOUNDS, Meter
from streams.dashboard.timeline import KEPT_SECONDS, Point, Timeline, quantile
from streams.store import Report


def worker(name, latencies=(), age=0.0, **figures):
    meter = Meter()
    for seconds in latencies:
        meter.record(seconds, failed=False)
    return Report("worker", name, age, {"queries": meter.figures(), "ready": True, **figures})


def record(timeline, now, *reports, events=0):
    timeline.record(now, SimpleNamespace(events=events, reports=reports))
    return timeline.points[-1]


def test_workers_add_up_and_the_slowest_sets_lag_and_freshness():
    timeline = Timeline()
    record(timeline, 100, worker("a", [1] * 500), worker("b"), events=1000)
    point = record(
        timeline,
        102,
        worker("a", [1] * 500 + [0.0008] * 90, events_applied=1300, events_behind=0, freshness=0.002),
        worker("b", [0.2] * 10, events_applied=1100, events_behind=200, freshness=0.9),
        worker("loading", ready=False, events_behind=1300),
        Report("ingest", "x", 0, {"lag": 5}),
        Report("ingest", "y", 0, {"lag": 7}),
        events=1300,
    )
    assert (point.events, point.queries) == (150, 50)
    assert (point.worker_lag, point.kafka_lag, point.freshness) == (200, 12, 0.9)
    assert 0.0005 < point.latency_median < 0.001
    assert 0.1 < point.latency_p99 < 0.25


def test_a_worker_that_joins_or_leaves_makes_no_spike():
    timeline = Timeline()
    record(timeline, 1, worker("a"))
    assert record(timeline, 2, worker("a", [0.001] * 10), worker("b", [0.001] * 9000)).queries == 10
    assert record(timeline, 3, worker("b", [0.001] * 9020)).queries == 20


def test_rates_follow_the_times_of_reports_and_not_of_looking():
    timeline = Timeline()
    record(timeline, 10, worker("a"))
    assert record(timeline, 11.9, worker("a", [0.001] * 10, age=0.9)).queries == pytest.approx(10)
    assert record(timeline, 12.9, worker("a", [0.001] * 10, age=1.9)).queries == pytest.approx(10)


def test_an_idle_service_has_no_latency_or_freshness():
    timeline = Timeline()
    idle = worker("a", [0.001], events_applied=5, events_behind=0, freshness=0.3)
    record(timeline, 1, idle, events=5)
    assert record(timeline, 2, idle, events=5) == Point(2, events=0, queries=0, worker_lag=0)


def test_an_outage_or_a_restore_is_a_gap():
    timeline = Timeline()
    record(timeline, 1, events=900)
    assert record(timeline, 2, events=100).events is None
    timeline.record(3, None)
    assert timeline.points[-1] == Point(3)
    assert record(timeline, 4, events=5000).events is None
    assert record(timeline, 5, events=5010).events == 10


def test_old_points_are_dropped():
    timeline = Timeline()
    for now in range(2 * KEPT_SECONDS):
        timeline.record(now, None)
    assert len(timeline.points) == KEPT_SECONDS + 1


def test_quantiles_lie_within_their_bucket():
    buckets = np.zeros(len(BOUNDS) + 1)
    buckets[BOUNDS.index(0.01)] = 100
    assert quantile(buckets, 0.5) == pytest.approx(0.0075)
    buckets[-1] = 100
    assert quantile(buckets, 0.99) == BOUNDS[-1]
