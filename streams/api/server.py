"""Puts a worker on Redis RPC and HTTP, and takes it off again without dropping a call."""

import threading
from functools import partial

from streams import dashboard
from streams.api import metrics
from streams.api.dispatcher import Dispatcher
from streams.api.guard import Guard
from streams.api.http import create_app
from streams.api.listener import Listener, is_loopback
from streams.api.rpc import RpcServer
from streams.errors import SlopestreamError
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import Store
from streams.worker import Worker


def check_exposure(settings: Settings) -> None:
    """Refuses settings under which strangers could call, or readers could write."""
    if settings.read_key and settings.read_key == settings.api_key:
        raise SlopestreamError("The read-only key is the same as the API key, so it could write. Change it.")
    if not (settings.api_key or settings.read_key or is_loopback(settings.host)):
        raise SlopestreamError(
            f"Anyone who reaches {settings.host} could read and write. "
            "Set an API key (SLOPESTREAM_API_KEY), or listen on 127.0.0.1."
        )


class Api:
    """Start it at any time; stop it before the worker and the publisher."""

    def __init__(self, worker: Worker, publisher: Publisher, store: Store, settings: Settings) -> None:
        check_exposure(settings)
        self._worker = worker
        self._stopping = threading.Event()
        self._dispatcher = Dispatcher(worker, publisher, store, settings)
        self._rpc = RpcServer(self._dispatcher, store.redis, settings.namespace, lambda: worker.ready)
        meter = self._dispatcher.meter
        worker.extra_figures["queries"] = meter.figures

        scrape = partial(metrics.render, worker, store, meter)
        app = create_app(self._dispatcher, self._why_not_live, self._why_not_ready, scrape)
        app.state.stopping = self._stopping
        app.include_router(dashboard.routes(worker, store, settings))
        self._listener = Listener(Guard(app, settings), settings.host, settings.port)

    @property
    def url(self) -> str:
        return self._listener.url

    def start(self) -> None:
        self._listener.start()
        self._rpc.start()

    def stop(self) -> None:
        """Takes no new calls, and answers all that it has taken."""
        self._stopping.set()
        self._rpc.stop()
        self._listener.stop()
        self._dispatcher.close()

    def _why_not_live(self) -> str | None:
        return self._worker.problem() or self._rpc.problem()

    def _why_not_ready(self) -> str | None:
        if self._stopping.is_set():
            return "The worker is stopping."
        return self._why_not_live() or (None if self._worker.ready else "The worker is loading the model.")
