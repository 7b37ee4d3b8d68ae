"""Starts the service, fills it, says where to look, and keeps the events coming."""

import logging
import shlex
import time
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import quote, urlencode

from recsys_core.batch import Batch
from recsys_core.queries import SearchUsers
from streams.client import Client
from streams.demo.audience import SCALE, Audience
from streams.demo.sandbox import sandbox
from streams.demo.traffic import EVENT_RATE, asking, live_events
from streams.files.pace import paced
from streams.publisher import Publisher
from streams.service import serving
from streams.service.assembly import Service
from streams.service.lifetime import until_signalled
from streams.settings import Settings

logger = logging.getLogger(__name__)

HISTORY_VISITS = 12_000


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
        audience = Audience()
        history: Iterable[Batch] = [Batch.of(audience.history(HISTORY_VISITS, time.time()))]
        stream = live_events(audience, rate or EVENT_RATE)
    else:
        stream = paced(batches, rate)
        history = _until_a_user(stream)

    with (
        until_signalled(),
        sandbox(settings, chosen) as own,
        serving(own) as service,
        Publisher(own, service.store, wait=True) as publisher,
        Client(service.redis_url, namespace=own.namespace) as client,
    ):
        logger.info("Loading the first events")
        for batch in history:
            _wait_for(service, publisher.publish(batch))
        print(_welcome(service, own), flush=True)
        with asking(client, service.worker):
            for batch in stream:
                publisher.publish(batch)
                service.wait(0)
            logger.info("All events are sent. The service keeps running.")
            service.wait()


def _until_a_user(stream: Iterator[Batch]) -> Iterator[Batch]:
    """The start of a stream, up to someone whose list can be suggested. A catalogue may come first."""
    for batch in stream:
        yield batch
        if batch.users:
            return


def _wait_for(service: Service, position: str) -> None:
    while position and not service.worker.reached(position):
        service.wait(0.05)


def _welcome(service: Service, settings: Settings) -> str:
    users = service.worker.ask(SearchUsers(n=1))
    user_id = users[0].user_id if users else "anyone"
    request = shlex.quote(f"{service.url}/api/recommend/{quote(user_id, safe='')}?n=3")
    key = ' -H "X-API-Key: $SLOPESTREAM_API_KEY"' if settings.api_key or settings.read_key else ""
    route = f"Kafka topic {settings.topic}" if settings.kafka else "Redis"
    return f"""
  Slopestream is running, with events flowing through {route}.

  Dashboard   {service.url}/
  One user    {service.url}/#explore?{urlencode({"user": user_id})}
  Try         curl{key} {request}

  Press Ctrl-C to stop.
"""
