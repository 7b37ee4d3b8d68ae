"""Prometheus metrics, worked out at each scrape from figures that are kept anyway."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from streams.api.meter import BOUNDS, Meter, QueryFigures
from streams.errors import Unavailable
from streams.store import Status, Store
from streams.worker import Worker

# A key of the worker's figures, with its metric's name and help.
_WORKER_FIGURES = {
    "ready": ("ready", "1 if this worker answers queries."),
    "lease": ("lease_holder", "1 if this worker writes the statistics back."),
    "events_applied": ("events_applied_total", "Events in this worker's model."),
    "events_behind": ("events_behind", "Events in the log that this worker has yet to apply."),
    "freshness": ("freshness_seconds", "From the log to queryable, for the last batch."),
    "write_back_age": ("write_back_age_seconds", "How long the oldest event not written back has waited."),
    "reloads": ("reloads_total", "Times that this worker had to load the model again."),
    "memory_bytes": ("memory_bytes", "This worker's memory."),
    "memory_limit": ("memory_limit_bytes", "The memory that this worker may use."),
    "users": ("users", "Users in the model."),
    "items": ("items", "Items in the model."),
    "ratings": ("ratings", "Ratings in the model."),
    "pairs": ("pairs", "Pairs of items in the model."),
}
_ACCURACY = {
    "hit_rate": "Live hit rate",
    "ndcg": "Live nDCG",
    "coverage": "Live catalogue coverage",
    "rmse": "Live root mean squared error",
    "mae": "Live mean absolute error",
}


def render(worker: Worker, store: Store, meter: Meter) -> bytes:
    return generate_latest(_Scrape(worker, store, meter))


@dataclass
class _Scrape(Collector):
    worker: Worker
    store: Store
    meter: Meter

    def collect(self) -> Iterator[Metric]:
        yield from _of_queries(self.meter.figures())
        yield from _of_worker(self.worker.figures())
        try:
            status = self.store.status(dead_letters=0)
        except Unavailable:
            status = None
        yield _single("redis_up", "1 if Redis answered this scrape.", status is not None)
        if status:
            yield from _of_namespace(status)


def _of_queries(figures: QueryFigures) -> Iterator[Metric]:
    buckets = list(zip([*map(str, BOUNDS), "+Inf"], accumulate(figures["buckets"]), strict=True))
    about = "This worker's query latency, including any wait for `after`."
    yield HistogramMetricFamily("slopestream_query_seconds", about, buckets, figures["seconds"])
    yield _single("query_errors_total", "Queries that this worker refused or failed.", figures["errors"])


def _of_worker(figures: dict[str, Any]) -> Iterator[Metric]:
    for key, (name, about) in _WORKER_FIGURES.items():
        yield _single(name, about, figures.get(key))
    accuracy = (figures.get("learner") or {}).get("accuracy", {})
    for measure, about in _ACCURACY.items():
        values = {algorithm: measures.get(measure) for algorithm, measures in accuracy.items()}
        yield _labelled(f"live_{measure}", f"{about} on sampled events.", "algorithm", values)


def _of_namespace(status: Status) -> Iterator[Metric]:
    """Every worker reports these alike, so take their `max` and not their `sum`."""
    roles = [report.role for report in status.reports]
    lags = [report.figures.get("lag") for report in status.reports if report.role == "ingest"]
    known_lags = [lag for lag in lags if lag is not None]
    yield _single("events_total", "Events taken by the namespace.", status.events)
    yield _single("dead_letters_total", "Messages that were no valid event.", status.dead_letter_count)
    yield _single(
        "kafka_lag", "Messages that ingest has yet to read.", sum(known_lags) if known_lags else None
    )
    yield _single("log_bytes", "The part of the log that is not yet written back.", status.log_bytes)
    yield _single("stored_bytes", "The statistics and histories in Redis.", status.stored_bytes)
    yield _single("redis_memory_bytes", "The memory of the Redis server.", status.redis_bytes)
    yield _single("blocked", "1 while events are refused for lack of room.", status.blocked is not None)
    counts = {role: roles.count(role) for role in ("ingest", "worker")}
    yield _labelled("processes", "Live processes.", "role", counts)
    alerts = {alert.name: 1 for alert in status.alerts}
    yield _labelled("alert", "An alert is raised; `slopestream status` has its message.", "name", alerts)


def _single(name: str, about: str, value: float | None) -> Metric:
    """A figure that is not known has no sample, since zero would look like good news."""
    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return family(f"slopestream_{name}", about, value)


def _labelled(name: str, about: str, label: str, values: dict[str, Any]) -> Metric:
    family = GaugeMetricFamily(f"slopestream_{name}", about, labels=[label])
    for text, value in values.items():
        if value is not None:
            family.add_metric([text], value)
    return family
