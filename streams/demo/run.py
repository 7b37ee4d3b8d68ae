"""Starts the service, fills it, says where to look, and keeps the events coming."""

import shlex
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from urllib.parse import quote, urlencode

import numpy as np

from recsys_core.batch import Batch
from streams.client import Client
from streams.demo.audience import SCALE, Audience
from streams.demo.sandbox import sandbox
from streams.demo.traffic import EVENT_RATE, asking, live_events
from streams.embedded import redis_for
from streams.files.pace import paced
from streams.publisher import Publisher
from streams.service import serving
from streams.service.lifetime import until_signalled
from streams.settings import Settings

HISTORY_VISITS = 12_000


@dataclass(frozen=True, slots=True)
class _Script:
    history: list[Batch]  # loaded before the dashboard is announced
    stream: Iterable[Batch]
    user_id: str  # whose list is suggested


def run_demo(
    settings: Settings,
    batches: Iterable[Batch] | None = None,
    rate: float | None = None,
    chosen: Collection[str] = (),
) -> None:
    """Run until Ctrl-C, on invented events unless `batches` are given, at `rate` events a second.

    `data_dir`, `namespace` and `topic` count only if `chosen` names them. Otherwise they are throwaways.
    """
    if batches is None:
        settings = settings.model_copy(update={"scale": SCALE})
    with until_signalled():
        print("Starting the demo. The first run takes longer, since it compiles the kernels.", flush=True)
        script = _invented(rate) if batches is None else _replayed(iter(batches), rate)
        with sandbox(settings, chosen) as own, redis_for(own):
            _load(own, script.history)
            _perform(own, script)


def _invented(rate: float | None) -> _Script:
    audience = Audience()
    history = Batch.of(audience.history(HISTORY_VISITS, time.time()))
    return _Script([history], live_events(audience, rate or EVENT_RATE), _busiest(history))


def _replayed(batches: Iterator[Batch], rate: float | None) -> _Script:
    """A catalogue that comes first is loaded at once, and without a rate so are the first users."""
    history: list[Batch] = []
    for batch in batches:
        if batch.users and rate:
            return _Script(history, paced(chain([batch], batches), rate), batch.users[batch.user[0]])
        history.append(batch)
        if batch.users:
            return _Script(history, batches, _busiest(batch))
    return _Script(history, [], "anyone")


def _busiest(batch: Batch) -> str:
    return batch.users[np.bincount(batch.user).argmax()]


def _load(settings: Settings, history: list[Batch]) -> None:
    """In a run of its own, since on the charts such a burst would flatten all that follows it."""
    if not history:
        return
    with serving(settings) as service, Publisher(settings, service.store, wait=True) as publisher:
        print(f"Loading the first {sum(map(len, history)):,} events.", flush=True)
        for position in filter(None, [publisher.publish(batch) for batch in history]):
            while not service.worker.reached(position):
                service.wait(0.05)


def _perform(settings: Settings, script: _Script) -> None:
    key = settings.read_key or settings.api_key
    with (
        serving(settings) as service,
        Publisher(settings, service.store, wait=True) as publisher,
        Client(service.url, api_key=key.get_secret_value() if key else None) as client,
        asking(client, service.worker),
    ):
        while settings.kafka and not service.store.reports("ingest"):
            service.wait(0.1)
        print(_welcome(settings, service.url, script.user_id), flush=True)
        for batch in script.stream:
            publisher.publish(batch)
            service.wait(0)
        print("All events are sent. The service keeps running.", flush=True)
        service.wait()


def _welcome(settings: Settings, url: str, user_id: str) -> str:
    request = shlex.quote(f"{url}/api/recommend/{quote(user_id, safe='')}?n=3")
    key = ' -H "X-API-Key: $SLOPESTREAM_API_KEY"' if settings.api_key or settings.read_key else ""
    route = f"Kafka topic {settings.topic}" if settings.kafka else "Redis"
    return f"""
  Slopestream is running, with events flowing through {route}.

  Dashboard   {url}/
  One user    {url}/#explore?{urlencode({"user": user_id})}
  Try         curl{key} {request}

  Press Ctrl-C to stop.
"""
