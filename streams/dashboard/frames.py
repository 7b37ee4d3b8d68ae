"""What the page shows of one moment.

The model is this worker's, which is the same as every other's. All that differs by process comes from Redis.
"""

from typing import Any

from recsys_core.algorithms import ALGORITHMS
from recsys_core.algorithms.hybrid.signals import SIGNALS
from recsys_core.batch import RATING_UNIT
from recsys_core.queries import Recommend
from recsys_core.state.catalog import CatalogEntry
from recsys_core.state.model import Model
from streams.settings import Settings
from streams.store import Report, Status
from streams.worker import Worker

TRENDING = 10
LATEST_EVENTS = 7
_SIZES = ("users", "items", "ratings", "interactions", "pairs")
_PROCESS = ("lease", "events_behind", "write_back_age", "memory_bytes", "memory_limit", "lag", "partitions")


def describe(
    worker: Worker, settings: Settings, status: Status | None, trouble: str | None
) -> dict[str, Any]:
    """`trouble` says why there is no status."""
    figures = worker.figures()
    processes = [_process(report) for report in status.reports] if status else []
    alerts = [trouble, None if worker.ready else "This worker is loading the model."]
    alerts += _alerts(status, processes) if status else []
    return {
        "namespace": settings.namespace,
        "worker": worker.name,
        "algorithms": list(ALGORITHMS),
        "alerts": list(dict.fromkeys(filter(None, alerts))),
        "processes": processes,
        "model": {name: figures[name] if worker.ready else None for name in _SIZES},
        "learner": _learner(figures["learner"] or {}),
        "topic": status.feed.topic if status and status.feed else None,
        "events": status and status.events,
        "redis_bytes": status and status.redis_bytes,
        "dead_letter_count": status and status.dead_letter_count,
        "dead_letters": status.dead_letters if status else [],
        **(_activity(worker, settings) if worker.ready else {"scale": None, "trending": [], "latest": []}),
    }


def _process(report: Report) -> dict[str, Any]:
    figures = report.figures
    identity = {"role": report.role, "name": report.name, "age": report.age}
    health = {"ready": figures.get("ready", True), "problem": figures.get("problem")}
    return identity | health | {name: figures.get(name) for name in _PROCESS}


def _alerts(status: Status, processes: list[dict[str, Any]]) -> list[str]:
    alerts = [alert.message for alert in status.alerts]
    if status.blocked:
        alerts = [f"No events are taken: {status.blocked}", *(one for one in alerts if one != status.blocked)]
    alerts += [f"{one['role']} {one['name']}: {one['problem']}" for one in processes if one["problem"]]
    if status.feed and not any(one["role"] == "ingest" for one in processes):
        alerts.append(f"No ingest process is running, so events wait in Kafka topic {status.feed.topic}.")
    return alerts


def _learner(state: dict[str, Any]) -> dict[str, Any]:
    known = state.get("weights", {})
    return {
        "samples": state.get("samples", 0),
        "pinned": state.get("pinned", False),
        "accuracy": state.get("accuracy", {}),
        "signals": [
            signal._asdict() | {"weight": known[signal.name]} for signal in SIGNALS if signal.name in known
        ],
    }


def _activity(worker: Worker, settings: Settings) -> dict[str, Any]:
    model = worker.recommender.model
    listed = worker.ask(Recommend(algorithm="trending", n=TRENDING))
    rated = model.sums.rating_range
    return {
        "scale": settings.scale or (rated and [end / RATING_UNIT for end in rated]),
        "trending": [
            {"item_id": item.item_id, "score": item.score} | _labels(model, item.item_id)
            for item in listed
            if item.source == "trending" and item.score > 0
        ],
        "latest": [
            {name: event.get(name) for name in ("type", "user_id", "item_id", "rating")}
            | _labels(model, event.get("item_id"))
            for event in worker.latest_events()[:LATEST_EVENTS]
        ],
    }


def _labels(model: Model, item_id: str | None) -> dict[str, Any]:
    entry = model.catalog.entries.get(model.items.numbers.get(item_id or "", -1)) or CatalogEntry()
    return {"title": entry.title, "categories": entry.categories[:3]}
