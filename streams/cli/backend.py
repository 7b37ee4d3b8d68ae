"""What a command talks to: a running worker, or the stored state itself."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar, cast

import psutil

from recsys_core.queries import Pair, Query
from streams.client import Client
from streams.connection import connect
from streams.embedded import redis_for
from streams.errors import SlopestreamError, Unavailable
from streams.settings import Settings
from streams.store import Report, Store

if TYPE_CHECKING:
    from streams.worker import Worker

R = TypeVar("R")
logger = logging.getLogger(__name__)

TIMEOUT = 30.0  # people wait longer than web pages do
_IN_COMMAND = "in_command"  # marks the report of a worker that takes no requests


@dataclass(frozen=True, slots=True)
class Backend:
    settings: Settings
    store: Store
    redis_url: str

    def workers(self) -> list[Report]:
        """The running workers that take requests."""
        return [
            report
            for report in self.store.reports("worker")
            if not report.figures.get(_IN_COMMAND) and not _died_here(self.settings, report)
        ]

    def unattended(self) -> bool:
        """Whether this is a data folder that nobody serves, so that a command must do a worker's job."""
        return not self.settings.redis and not self.workers()

    def client(self, timeout: float = TIMEOUT) -> Client:
        return Client(self.redis_url, namespace=self.settings.namespace, timeout=timeout)

    @contextmanager
    def own_worker(self) -> Iterator["Worker"]:
        """A worker inside this process. It writes back what it has applied when it stops."""
        from streams.worker import Worker

        worker = Worker(self.store, self.settings)
        worker.extra_figures[_IN_COMMAND] = lambda: True
        worker.start()
        try:
            worker.wait_ready()
            yield worker
        finally:
            worker.stop()


@contextmanager
def open_backend(settings: Settings, create: bool = False) -> Iterator[Backend]:
    if not (create or has_store(settings)):
        raise SlopestreamError(
            f"there is no data in {settings.data_dir}: run `slopestream publish FILE` first, "
            "or say where the data is with --data-dir, --redis or --url"
        )
    with redis_for(settings) as url, connect(url) as redis:
        yield Backend(settings, Store(redis, settings, create), url)


def has_store(settings: Settings) -> bool:
    return bool(settings.redis) or settings.data_dir.expanduser().exists()


def remote(settings: Settings, url: str) -> Client:
    key = settings.api_key or settings.read_key
    return Client(url, namespace=settings.namespace, api_key=key and key.get_secret_value(), timeout=TIMEOUT)


def ask(settings: Settings, url: str | None, query: Query[R]) -> R:
    if url:
        with remote(settings, url) as client:
            return client.ask(query)
    with open_backend(settings) as backend:
        if isinstance(query, Pair):
            from streams.store.pairs import read_pair

            return cast(R, read_pair(backend.store, query.item_a, query.item_b))
        if backend.unattended():
            with backend.own_worker() as worker:
                return worker.ask(query)
        if not backend.workers():
            raise Unavailable(f"no worker serves namespace {settings.namespace}: start `slopestream worker`")
        with backend.client() as client:
            return client.ask(query)


def _died_here(settings: Settings, report: Report) -> bool:
    """A killed worker's report lasts some seconds more. The embedded Redis serves only this machine."""
    here = not settings.redis and report.figures.get("host") == socket.gethostname()
    return here and not psutil.pid_exists(report.figures["pid"])
