"""Sends batches to wherever they belong, and waits until queries see them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from recsys_core.batch import Batch
from streams.cli.backend import Backend, has_store, open_backend, remote, wait
from streams.cli.output import counted
from streams.client import Client
from streams.errors import SlopestreamError, Unavailable
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import merge_positions

INGEST_START_SECONDS = 20
ROOM_SECONDS = 120  # how long one write over HTTP may wait for room in the log


@dataclass
class Sent:
    destination: str = ""
    events: int = 0
    position: str = ""
    queryable: bool = False

    def outlook(self) -> str:
        return "Queries see them now." if self.queryable else "They count once the service has read them."


def send(settings: Settings, url: str | None, batches: Iterable[Batch], create: bool = True) -> Sent:
    sent = Sent()
    try:
        if url:
            _to_service(settings, url, batches, sent)
        elif settings.kafka and not has_store(settings):
            with Publisher(settings, None, wait=True) as publisher:
                sent.destination = publisher.destination
                _send_all(publisher.publish, batches, sent)
        else:
            with open_backend(settings, create) as backend:
                _to_namespace(backend, batches, sent)
    except SlopestreamError as error:
        if not sent.events:
            raise
        done = counted(sent.events, "event")
        raise SlopestreamError(
            f"{str(error).rstrip('.')}. Sent so far: {done}; a repeat does no harm."
        ) from None
    return sent


def _send_all(publish: Callable[[Batch], str | None], batches: Iterable[Batch], sent: Sent) -> None:
    for batch in batches:
        sent.position = merge_positions(sent.position, publish(batch))
        sent.events += len(batch)


def _to_service(settings: Settings, url: str, batches: Iterable[Batch], sent: Sent) -> None:
    sent.destination = "the service"
    with remote(settings, url) as client:
        feed = client.status()["feed"]  # a wrong address fails here, quickly
    with remote(settings, url, ROOM_SECONDS) as writer, remote(settings, url) as client:
        _send_all(lambda batch: writer.update(list(batch.events())).position, batches, sent)
        wait(lambda: _has_reached(client, sent.position), client.status, ingest=bool(feed))
    sent.queryable = True


def _to_namespace(backend: Backend, batches: Iterable[Batch], sent: Sent) -> None:
    settings, store = backend.settings, backend.store
    feed = store.feed()
    through_kafka = bool(settings.kafka or feed)
    with Publisher(settings, store, wait=True) as publisher:
        sent.destination = publisher.destination if through_kafka else f"namespace {settings.namespace}"
        if backend.unattended() and not through_kafka:
            _with_own_worker(backend, publisher, batches, sent)
            return
        _send_all(publisher.publish, batches, sent)
    if backend.workers() and (not through_kafka or (feed and _ingest_runs(backend))):
        with backend.client(timeout=5) as client:
            wait(lambda: _has_reached(client, sent.position), backend.status, ingest=through_kafka)
        # One worker has answered, but any other may take the next query.
        if len(backend.workers()) > 1:
            events = store.status(dead_letters=0).events
            wait(lambda: all(count >= events for count in _applied(backend)), backend.status)
        sent.queryable = True


def _with_own_worker(backend: Backend, publisher: Publisher, batches: Iterable[Batch], sent: Sent) -> None:
    """Somebody has to empty the log as it fills, and to leave statistics for the next command."""

    def publish(batch: Batch) -> str:
        if backend.store.blocked():
            backend.wait_until_stored(worker)
        return publisher.publish(batch)

    with backend.own_worker() as worker:
        _send_all(publish, batches, sent)
    sent.queryable = True


def _ingest_runs(backend: Backend) -> bool:
    """It may still be starting, as just after `serve`."""
    deadline = time.monotonic() + INGEST_START_SECONDS
    while not (reports := backend.store.reports("ingest")) and time.monotonic() < deadline:
        time.sleep(0.1)
    return bool(reports)


def _applied(backend: Backend) -> list[int]:
    return [report.figures["events_applied"] for report in backend.workers() if report.figures["ready"]]


def _has_reached(client: Client, position: str) -> bool:
    client.wait_for(position)
    with suppress(Unavailable):
        client.pair("-", "-")  # any query will do
        return True
    return False
