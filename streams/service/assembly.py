"""A worker with everything around it. The parts start from the bottom up and stop in reverse."""

import gc
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from recsys_core.recommender import warm_up
from streams.api import Api, check_exposure
from streams.connection import connect, describe, live_url
from streams.embedded import redis_for
from streams.errors import Unavailable
from streams.publisher import Publisher
from streams.service.ingest_child import supervised_ingest
from streams.service.lifetime import Failure, watching_threads
from streams.service.writer_child import ChildRounds
from streams.settings import Settings
from streams.store import Feed, Store
from streams.worker import Worker

logger = logging.getLogger(__name__)

_REDIS_PATIENCE = 10  # seconds, for a Redis that starts at the same time
_STOP_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Service:
    url: str
    redis_url: str
    store: Store
    publisher: Publisher
    worker: Worker
    failure: Failure

    def wait(self, seconds: float | None = None) -> None:
        """Sleep, for ever by default. Raises SlopestreamError as soon as a part has failed."""
        self.failure.wait(seconds)


@contextmanager
def assembled(settings: Settings, ingest: bool) -> Iterator[Service]:
    check_exposure(settings)
    with ExitStack() as parts:
        failure = parts.enter_context(watching_threads(_STOP_SECONDS))
        redis_url = parts.enter_context(redis_for(settings))
        store = _open_store(redis_url, settings)
        parts.callback(store.redis.close)
        for_children = partial(live_url, redis_url, store.redis, store.namespace.key("meta"))
        if ingest:
            _claim_topic(store, settings)
            parts.enter_context(supervised_ingest(settings, for_children))
        publisher = parts.enter_context(Publisher(settings, store))
        warm_up()  # here, so that no query waits for the compiler

        worker = Worker(store, settings, partial(ChildRounds, settings, for_children))
        api = Api(worker, publisher, store, settings)
        worker.start()
        parts.callback(worker.stop)
        api.start()
        parts.callback(api.stop)
        while not worker.ready:
            worker.wait_ready(0.1)
            failure.wait(0)

        parts.enter_context(_short_collections())
        logger.info("Ready at %s, on namespace %s of %s", api.url, settings.namespace, describe(redis_url))
        yield Service(api.url, redis_url, store, publisher, worker, failure)


def _open_store(url: str, settings: Settings) -> Store:
    with suppress(Unavailable):
        return Store(connect(url), settings)
    logger.warning("Waiting up to %d s for Redis at %s", _REDIS_PATIENCE, describe(url))
    deadline = time.monotonic() + _REDIS_PATIENCE
    while True:
        try:
            return Store(connect(url), settings)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _claim_topic(store: Store, settings: Settings) -> None:
    """Fail now on a wrong topic or password, and send even the first write through the topic."""
    from streams.kafka.topics import prepare

    with suppress(Unavailable):  # Ingest waits for a broker that is down, and says so.
        prepare(settings)
        store.set_feed(Feed(settings.kafka or "", settings.topic))


@contextmanager
def _short_collections() -> Iterator[None]:
    """A full collection would walk every object of the libraries, in the middle of some query."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
