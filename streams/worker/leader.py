"""Holding the lease, and the thread that writes back while it is held."""

import logging
import threading
import time
from contextlib import suppress

from recsys_core.state.memory import give_back
from streams.errors import SlopestreamError
from streams.store import Damaged, Full, Store
from streams.store.errors import LeaseLost
from streams.store.lease import Lease
from streams.store.writeback import Writer
from streams.worker.follower import Follower
from streams.worker.memory import Memory
from streams.worker.watchdog import Watchdog

logger = logging.getLogger(__name__)

LONGEST_PERIOD = 1.0  # between rounds, while they are cheap
LONGEST_PAUSE = 10.0  # and when they are not
HEAVY_RATE, HEAVY_REST = 1500, 10  # above so many events a second, it rests so many times a round's CPU
LONGEST_KEEP = 20.0  # of the log; with a pause and a round, this bounds how long erasure takes
ROUND_SECONDS = 600  # beyond which it counts as a stall
ROUND_EVENT_BYTES = 2_000  # of free memory, for each event in a round
LAST_ROUND_BYTES = 2**20  # of the log, that are still written back when stopping


class Leader:
    def __init__(self, store: Store, name: str, follower: Follower, memory: Memory) -> None:
        self.watchdog = Watchdog("writing back")
        self._store = store
        self._name = name
        self._follower = follower
        self._memory = memory
        self._seconds = store.settings.lease_seconds
        self._period = min(LONGEST_PERIOD, self._seconds / 2)
        self._lock = threading.Lock()
        self._lease: Lease | None = None
        self._ending = threading.Event()
        self._thread: threading.Thread | None = None
        self._paused = (0.0, 0)  # when the last round began, and the events applied by its end

    @property
    def leads(self) -> bool:
        return self._lease is not None

    def take(self) -> None:
        """Take the lease if it is free, and start writing."""
        with self._lock:
            if self._lease or self._ending.is_set() or (self._thread and self._thread.is_alive()):
                return
            lease = Lease(self._store.namespace, self._name, self._seconds)
            if lease.take():
                logger.info("This worker now writes the statistics")
                self._lease = lease
                self._thread = threading.Thread(target=self._write, args=[lease], name="writer", daemon=True)
                self._thread.start()

    def renew(self) -> None:
        if (lease := self._lease) and not lease.renew():
            self._let_go(lease)

    def resign(self) -> None:
        if lease := self._lease:
            self._let_go(lease)

    def stop(self, timeout: float) -> None:
        """Write back what little is left, and hand the lease on."""
        with self._lock:
            self._ending.set()
        if self._thread:
            self._thread.join(timeout)
        self.resign()

    def _let_go(self, lease: Lease) -> None:
        with self._lock:
            if self._lease is lease:
                self._lease = None
        lease.release()

    def _write(self, lease: Lease) -> None:
        writer, starved_until = None, 0.0
        self.watchdog.expect(ROUND_SECONDS)
        while self._lease is lease:
            last = self._ending.is_set()
            started, cpu = time.monotonic(), time.thread_time()
            try:
                if last and (writer is None or self._store.log_bytes() > LAST_ROUND_BYTES):
                    break
                writer = writer or Writer(lease, self._store.config(), min(2 * self._seconds, LONGEST_KEEP))
                self._round(writer, starved=started < starved_until)
                self.watchdog.expect(ROUND_SECONDS)
            except LeaseLost:
                logger.warning("Another process took over writing the statistics")
                break
            except Exception as error:
                writer = None
                self._complain(error)
                if isinstance(error, Full):
                    starved_until = time.monotonic() + self._seconds + 10 * (time.thread_time() - cpu)
            if last:
                break
            self._pause(started, time.thread_time() - cpu)
        self.watchdog.expect(float("inf"))
        self._let_go(lease)

    def _round(self, writer: Writer, starved: bool) -> None:
        if not starved:
            # Never beyond our own model: what is stored must fit in a worker's memory.
            writer.write_back(self._follower.position.entry, self._memory.room // ROUND_EVENT_BYTES)
        if starved or self._memory.full:
            writer.write_urgent()

    def _complain(self, error: Exception) -> None:
        if not isinstance(error, SlopestreamError):
            logger.exception("The write-back failed")
        self.watchdog.failed(error, ROUND_SECONDS)
        with suppress(SlopestreamError):
            if isinstance(error, Damaged):
                self._store.alert("damaged", str(error))
            elif isinstance(error, Full):
                self._store.alert(
                    "redis_full", f"the statistics cannot be written: {error}", 4 * self._seconds
                )

    def _pause(self, started: float, cpu: float) -> None:
        """Rest the longer the more a round cost: one large round is far cheaper than many small ones."""
        if cpu > 0.25:
            give_back()
        events = mirror.progress.events if (mirror := self._follower.mirror) else 0
        (since, before), self._paused = self._paused, (started, events)
        heavy = events - before > HEAVY_RATE * (time.monotonic() - since)
        until = time.monotonic() + min((HEAVY_REST if heavy else 2) * cpu, LONGEST_PAUSE)
        nap = max(started + self._period - time.monotonic(), min(2 * cpu, self._period / 2))
        while True:
            position = self._follower.position.entry
            if self._ending.wait(nap) or (left := until - time.monotonic()) <= 0:
                return
            idle = self._follower.position.entry == position
            with suppress(SlopestreamError):
                if idle or self._store.log_bytes() > self._store.settings.log_limit / 2:
                    return
            nap = min(left, self._period)
