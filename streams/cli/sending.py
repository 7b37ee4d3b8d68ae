"""Sends batches to wherever they belong, and waits until queries see them."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from recsys_core.batch import Batch
from streams.cli.backend import Backend, has_store, open_backend, remote
from streams.cli.output import counted, progress_bar
from streams.client import Client
from streams.errors import SlopestreamError, Unavailable
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import merge_positions

STALLED_SECONDS = 60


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
        _send_all(lambda batch: client.update(list(batch.events())).position, batches, sent)
        _wait(lambda: _has_reached(client, sent.position), lambda: client.status()["events_written"], sent)


def _to_namespace(backend: Backend, batches: Iterable[Batch], sent: Sent) -> None:
    settings, store = backend.settings, backend.store
    feed = store.feed()
    through_kafka = bool(settings.kafka or feed)
    with Publisher(settings, store, wait=True) as publisher:
        sent.destination = publisher.destination if through_kafka else f"namespace {settings.namespace}"
        if backend.unattended() and not through_kafka:
            # Somebody has to empty the log as it fills, and to leave statistics for the next command.
            with backend.own_worker() as worker:
                _send_all(publisher.publish, batches, sent)
                _wait(lambda: worker.reached(sent.position), lambda: worker.figures()["events_applied"], sent)
            return
        _send_all(publisher.publish, batches, sent)
    if (feed or not through_kafka) and backend.workers():
        with backend.client() as client:
            _wait(lambda: _has_reached(client, sent.position), lambda: _applied(backend), sent)
        # One worker has answered. Any other may take the next query.
        events = store.status(dead_letters=0).events
        if len(backend.workers()) > 1:
            _wait(lambda: min(_applied(backend), default=events) >= events, lambda: _applied(backend), sent)


def _applied(backend: Backend) -> list[int]:
    return [report.figures["events_applied"] for report in backend.workers() if report.figures["ready"]]


def _has_reached(client: Client, position: str) -> bool:
    client.wait_for(position)
    with suppress(Unavailable):
        client.pair("-", "-")  # any query will do
        return True
    return False


def _wait(done: Callable[[], bool], progress: Callable[[], object], sent: Sent) -> None:
    """Wait for as long as there is progress."""
    last, moved = None, time.monotonic()
    with progress_bar("Learning from the events"):
        while not done():
            if (now := progress()) != last:
                last, moved = now, time.monotonic()
            elif time.monotonic() - moved > STALLED_SECONDS:
                raise Unavailable(
                    "the events are stored, but no worker applies them: see `slopestream status`"
                )
            time.sleep(0.05)
    sent.queryable = True
