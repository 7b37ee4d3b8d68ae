"""Rounds of write-back for one term of the lease. Orders and outcomes are plain, so they can cross a pipe."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from recsys_core.heap import give_back
from streams.errors import SlopestreamError
from streams.store.errors import Damaged, Full, LeaseLost
from streams.store.lease import Lease
from streams.store.positions import EntryId
from streams.store.store import Store
from streams.store.writeback import Writer

logger = logging.getLogger(__name__)

LONGEST_KEEP = 20.0  # of the log; with a pause and a round, this bounds how long erasure takes
LARGE_ROUND = 0.2  # seconds of CPU. Freed memory is given back after such a round, and when events stop.


@dataclass(frozen=True, slots=True)
class Order:
    holder: str
    term: str
    until: EntryId
    most_events: int
    memory_full: bool


@dataclass(frozen=True, slots=True)
class Outcome:
    cpu: float = 0.0
    trouble: str | None = None
    lease_lost: bool = False
    died: bool = False  # the process that was to do it


class Rounds(Protocol):
    def run(self, order: Order) -> Outcome: ...
    def memory(self) -> int: ...  # bytes that are held outside the worker's own process
    def interrupt(self) -> None: ...  # from any thread
    def close(self) -> None: ...


class OwnRounds:
    """In the calling thread. A failed round is reported, and the next starts afresh from Redis."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seconds = store.settings.lease_seconds
        self._writer: Writer | None = None
        self._until, self._moving = (0, 0), False
        self._starved_until = 0.0  # Redis had no room for a round

    def run(self, order: Order) -> Outcome:
        started, trouble = time.thread_time(), None
        try:
            self._write(order)
        except LeaseLost:
            return Outcome(lease_lost=True)
        except Exception as error:
            self._writer, trouble = None, str(error) or repr(error)
            self._complain(error)
            if isinstance(error, Full):
                self._starved_until = time.monotonic() + self._seconds + 10 * (time.thread_time() - started)
        moving = order.until != self._until
        if time.thread_time() - started > LARGE_ROUND or (self._moving and not moving):
            give_back()
        self._until, self._moving = order.until, moving
        return Outcome(time.thread_time() - started, trouble)

    def memory(self) -> int:
        return 0

    def interrupt(self) -> None:
        """A thread cannot be stopped. Its next write fails for want of the lease."""

    def close(self) -> None:
        self._writer = None

    def _write(self, order: Order) -> None:
        lease = Lease(self._store.namespace, order.holder, self._seconds, order.term)
        keep = min(2 * self._seconds, LONGEST_KEEP)
        writer = self._writer = self._writer or Writer(lease, self._store.config(), keep)
        starved = time.monotonic() < self._starved_until
        if not starved:
            writer.write_back(order.until, order.most_events)
        if starved or order.memory_full:
            writer.write_urgent()

    def _complain(self, error: Exception) -> None:
        if not isinstance(error, SlopestreamError):
            logger.exception("The write-back failed")
        with suppress(SlopestreamError):
            if isinstance(error, Damaged):
                self._store.alert("damaged", str(error))
            elif isinstance(error, Full):
                message = f"the statistics cannot be written: {error}"
                self._store.alert("redis_full", message, 4 * self._seconds)
