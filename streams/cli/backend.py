"""What a command talks to: a running worker, or the stored state itself."""

import functools
import socket
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from recsys_core.queries import History, Pair, Query, SearchItems
from recsys_core.results import PairStats
from streams.cli.output import counted, note, progress_bar
from streams.client import Client
from streams.connection import connect
from streams.embedded import redis_for
from streams.errors import SlopestreamError, Unavailable
from streams.settings import Settings
from streams.store import Report, Store
from streams.store.log import LOG_FULL

if TYPE_CHECKING:
    from streams.worker import Worker

Ask = Callable[[Query[Any]], Any]

TIMEOUT = 30.0  # for a worker that is known to be alive
SLOW_SECONDS = 3
TROUBLE_SECONDS = 30  # enough for a process to be restarted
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
        """A worker inside this process, up to date when it is given, and with all written back after."""
        from recsys_core.compiled import CACHE_FOLDER
        from streams.worker import Worker

        if not any(Path(CACHE_FOLDER).rglob("*.nbi")):
            note("Compiling the kernels. This happens only once.")
        worker = Worker(self.store, self.settings)
        worker.extra_figures[_IN_COMMAND] = lambda: True
        worker.start()
        try:
            with progress_bar("Loading the statistics"):
                worker.wait_ready()
            self.wait_until_stored(worker)
            yield worker
            self.wait_until_stored(worker)
        finally:
            worker.stop()

    def wait_until_stored(self, worker: "Worker | None" = None) -> None:
        """Wait until the stored statistics hold every event so far."""
        events = self.store.status(dead_letters=0).events

        def stored() -> bool:
            if worker and (figures := worker.figures())["events_applied"] < events:
                if trouble := figures["full"] or figures["problem"]:
                    raise Unavailable(trouble)
                return False
            return self.store.status(dead_letters=0).events_written >= events

        wait(stored, self.status)

    def status(self) -> dict[str, Any]:
        """As a client gives it."""
        return asdict(self.store.status(dead_letters=0))


def wait(done: Callable[[], bool], status: Callable[[], dict[str, Any]], ingest: bool = False) -> None:
    """Wait for as long as the service is well, however long its work takes."""
    well = time.monotonic()
    with progress_bar("Learning from the events"):
        while not done():
            if not (trouble := _trouble(status(), ingest)):
                well = time.monotonic()
            elif time.monotonic() - well > TROUBLE_SECONDS:
                raise Unavailable(f"the events are stored, but the service does not apply them: {trouble}")
            time.sleep(0.05)


def _trouble(status: dict[str, Any], ingest: bool) -> str | None:
    """What keeps events from being applied. A full log only means that the workers are busy."""
    if status["blocked"] not in (None, LOG_FULL):
        return str(status["blocked"])
    for role in ("worker", "ingest") if ingest else ("worker",):
        figures = [report["figures"] for report in status["reports"] if report["role"] == role]
        if not figures:
            return f"no {role} process is running"
        problem = next(filter(None, (each.get("problem") for each in figures)), None)
        if problem and (role == "worker" or not status["blocked"]):
            return str(problem)
    return None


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


def remote(settings: Settings, url: str, timeout: float = 5) -> Client:
    key = settings.api_key or settings.read_key
    return Client(
        url, namespace=settings.namespace, api_key=key.get_secret_value() if key else None, timeout=timeout
    )


@contextmanager
def asking(settings: Settings, url: str | None) -> Iterator[Ask]:
    """Gives a function that answers queries. If it must load the model for that, it does so once."""
    if url:
        with remote(settings, url) as client:
            yield client.ask
        return
    with open_backend(settings) as backend, ExitStack() as stack:

        @functools.cache
        def answerer() -> "Worker | Client":
            if backend.unattended():
                started = time.monotonic()
                worker = stack.enter_context(backend.own_worker())
                if time.monotonic() - started > SLOW_SECONDS and sys.stderr.isatty():
                    note("Answers come at once while `slopestream serve` runs in this folder.")
                return worker
            if not backend.workers():
                raise Unavailable(
                    f"no worker serves namespace {settings.namespace}: start `slopestream worker`"
                )
            return stack.enter_context(backend.client())

        yield lambda query: _stored_pair(backend, query) if isinstance(query, Pair) else answerer().ask(query)


def unknown_users(ask: Ask, user_ids: Iterable[str]) -> list[str]:
    return [user_id for user_id in user_ids if not ask(History(user_id=user_id, n=1))]


def unknown_items(ask: Ask, item_ids: Iterable[str]) -> list[str]:
    # A search puts the item with that very id first.
    found = {item_id: ask(SearchItems(text=item_id, n=1)) for item_id in item_ids}
    return [item_id for item_id, best in found.items() if not best or best[0].item_id != item_id]


def _stored_pair(backend: Backend, query: Pair) -> PairStats:
    from streams.store.pairs import read_pair

    status = backend.store.status(dead_letters=0)
    if behind := status.events - status.events_written:
        if backend.unattended():
            with backend.own_worker():
                pass
        elif backend.workers() and not status.blocked:
            backend.wait_until_stored()
        else:
            note(f"The stored statistics are {counted(behind, 'event')} behind: see `slopestream status`.")
    return read_pair(backend.store, query.item_a, query.item_b)


def _died_here(settings: Settings, report: Report) -> bool:
    """A killed worker's report lasts some seconds more. The embedded Redis serves only this machine."""
    here = not settings.redis and report.figures.get("host") == socket.gethostname()
    return here and not psutil.pid_exists(report.figures["pid"])
