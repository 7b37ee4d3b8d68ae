"""From a method's name and parameters to its result, for both transports."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pydantic import ValidationError

from recsys_core.errors import InvalidEvent, InvalidQuery, describe
from recsys_core.limits import MAX_INLINE
from recsys_core.queries import QUERIES, Query, RecommendMany
from streams.api import intake
from streams.api.meter import Meter
from streams.api.wire import Problem, Receipt, Refusal, query_adapter, result_to_json
from streams.connection import REDIS_ERRORS
from streams.errors import SlopestreamError, Unavailable
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import Store
from streams.worker import Worker

log = logging.getLogger(__name__)

METHODS = (*QUERIES, "update", "status")
MAX_PARAMETERS = 100
MAX_WAITING_QUERIES = 256
MAX_PENDING = 1000  # writes, and again long calls


class Dispatcher:
    """Answers a plain query on the caller's thread. What may wait or take long runs aside, as a Future."""

    def __init__(self, worker: Worker, publisher: Publisher, store: Store, settings: Settings) -> None:
        self._worker = worker
        self._publisher = publisher
        self._store = store
        self._scale = settings.scale
        self._validators = {name: query_adapter(name).validator for name in QUERIES}
        self.meter = Meter()
        # Apart, so that a crowd of one kind never delays another kind.
        # Each waiting query has its own thread, lest it queue behind one whose write never comes.
        self._waiting = _Lane("waiting queries", threads=MAX_WAITING_QUERIES, room=MAX_WAITING_QUERIES)
        self._writes = _Lane("writes", threads=16, room=MAX_PENDING)
        self._long = _Lane("long calls", threads=4, room=MAX_PENDING)

    def call(self, method: str, params: object) -> object:
        """The result or a Future of it. `refusal_of` turns what either raises into the caller's error."""
        if method not in METHODS:
            raise Refusal(Problem.METHOD, f"No such method. The methods are {', '.join(METHODS)}.")
        if not isinstance(params, dict):
            raise Refusal(Problem.PARAMS, "The parameters must be an object.")
        if method == "update":
            events = intake.events_in_params(params)
            return self.publish(lambda: events)
        if method == "status":
            return self._long.submit(self._store.status)
        return self._query(method, params)

    def publish(self, read: Callable[[], intake.Numbered]) -> Future[Receipt]:
        """Stores the valid ones among the events that `read` gives."""
        return self._writes.submit(lambda: intake.publish(read(), self._publisher, self._worker, self._scale))

    def close(self) -> None:
        """Finishes every call that has been taken."""
        for lane in (self._writes, self._waiting, self._long):
            lane.close()

    def _query(self, method: str, params: dict[str, Any]) -> object:
        started = time.perf_counter()
        try:
            after = params.pop("after", None)
            if not isinstance(after, str | None):
                raise InvalidQuery("after: must be the position that a write returned")
            _check_breadth(params)
            query = self._validators[method].validate_python(params)
            if after is not None and not self._worker.reached(after):
                return self._waiting.submit(lambda: self._answer(query, after, started))
            if isinstance(query, RecommendMany):
                return self._long.submit(lambda: self._answer(query, None, started))
        except Exception:
            self.meter.record(time.perf_counter() - started, failed=True)
            raise
        return self._answer(query, None, started)

    def _answer(self, query: Query[Any], after: str | None, started: float) -> object:
        failed = True
        try:
            result = result_to_json(query, self._worker.ask(query, after))
            failed = False
            return result
        finally:
            self.meter.record(time.perf_counter() - started, failed)


def _check_breadth(params: dict[str, Any]) -> None:
    """Pydantic stops early in a long list, but would spend seconds on every entry of a huge object."""
    if len(params) > MAX_PARAMETERS:
        raise InvalidQuery("there are more parameters than any query takes")
    if isinstance(ratings := params.get("ratings"), dict) and len(ratings) > MAX_INLINE:
        raise InvalidQuery(f"ratings: must hold at most {MAX_INLINE:,} items")


def refusal_of(error: Exception) -> Refusal:
    """What the caller is told about an exception."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ValidationError):
        return Refusal(Problem.PARAMS, describe(error))
    if isinstance(error, InvalidQuery | InvalidEvent):
        return Refusal(Problem.PARAMS, str(error))
    if isinstance(error, Unavailable):
        return Refusal(Problem.UNAVAILABLE, str(error))
    if isinstance(error, SlopestreamError):
        return Refusal(Problem.FAILED, str(error))
    if isinstance(error, REDIS_ERRORS):
        return Refusal(Problem.UNAVAILABLE, f"The worker cannot use Redis ({type(error).__name__}).")
    log.error("A call failed", exc_info=error)
    return Refusal(Problem.INTERNAL, "The call failed. The worker's log says why.")


class _Lane:
    """A thread pool that refuses work once too much is pending."""

    def __init__(self, name: str, threads: int, room: int) -> None:
        self._name = name
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._room = threading.Semaphore(room)

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        if not self._room.acquire(blocking=False):
            raise Unavailable(f"The worker has too many {self._name} pending. Try again shortly.")
        future = self._pool.submit(job)
        future.add_done_callback(lambda _: self._room.release())
        return future

    def close(self) -> None:
        self._pool.shutdown()
