"""Holding the lease, and the thread that orders write-backs while it is held."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from streams.errors import SlopestreamError
from streams.store import Store
from streams.store.lease import Lease
from streams.store.rounds import Order, Rounds
from streams.worker.follower import Follower
from streams.worker.memory import Memory
from streams.worker.watchdog import Watchdog

logger = logging.getLogger(__name__)

LONGEST_PERIOD = 1.0  # between rounds, while they are cheap
LONGEST_PAUSE = 10.0  # and when they are not
HEAVY_RATE, HEAVY_REST = 1500, 10  # above so many events a second, it rests so many times a round's CPU
ROUND_SECONDS = 600  # beyond which it counts as a stall
MOST_DEATHS = 5  # of the writer's process in a row, beyond which it counts as one too
ROUND_EVENT_BYTES = 2_000  # of free memory, for each event in a round
LAST_ROUND_BYTES = 2**20  # of the log, that are still written back when stopping


class Leader:
    def __init__(
        self, store: Store, name: str, follower: Follower, memory: Memory, rounds: Callable[[], Rounds]
    ) -> None:
        self.watchdog = Watchdog("writing back")
        self._store = store
        self._name = name
        self._follower = follower
        self._memory = memory
        self._new_rounds = rounds
        self._rounds: Rounds | None = None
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
                self._lease, self._rounds = term = lease, self._new_rounds()
                self._thread = threading.Thread(target=self._write, args=term, name="writer", daemon=True)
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
            if self._lease is lease and self._rounds:
                self._lease = None
                self._rounds.interrupt()
        lease.release()

    def _write(self, lease: Lease, rounds: Rounds) -> None:
        under_way, deaths, self._memory.of_writer = False, 0, rounds.memory
        self.watchdog.expect(ROUND_SECONDS)
        try:
            while self._lease is lease:
                last, started = self._ending.is_set(), time.monotonic()
                if last and not (under_way and self._little_is_left()):
                    break
                # Never beyond our own model: what is stored must fit in a worker's memory.
                until, most_events = self._follower.position.entry, self._memory.room // ROUND_EVENT_BYTES
                outcome = rounds.run(
                    Order(self._name, lease.term, until, most_events, bool(self._memory.full))
                )
                if outcome.lease_lost:
                    logger.warning("Another process took over writing the statistics")
                if last or outcome.lease_lost or self._lease is not lease:
                    break
                under_way, deaths = not outcome.trouble, (deaths + 1) * outcome.died
                if outcome.trouble:
                    # A stall makes the worker resign and fail its health check.
                    patience = 0 if deaths >= MOST_DEATHS else ROUND_SECONDS
                    self.watchdog.failed(SlopestreamError(outcome.trouble), patience)
                else:
                    self.watchdog.expect(ROUND_SECONDS)
                self._pause(started, outcome.cpu)
        finally:
            rounds.close()
            self._let_go(lease)
            if deaths >= MOST_DEATHS:
                self._ending.wait(LONGEST_PAUSE)  # so that another worker gets its turn
            self.watchdog.expect(float("inf"))

    def _little_is_left(self) -> bool:
        with suppress(SlopestreamError):
            return self._store.log_bytes() <= LAST_ROUND_BYTES
        return False

    def _pause(self, started: float, cpu: float) -> None:
        """Rest the longer the more a round cost: one large round is far cheaper than many small ones."""
        events = mirror.progress.events if (mirror := self._follower.mirror) else 0
        (since, before), self._paused = self._paused, (started, events)
        heavy = events - before > HEAVY_RATE * (time.monotonic() - since)
        until = time.monotonic() + min((HEAVY_REST if heavy else 1) * cpu, LONGEST_PAUSE)
        nap = max(started + self._period - time.monotonic(), min(cpu, self._period / 2))
        while True:
            position = self._follower.position.entry
            if self._ending.wait(nap) or (left := until - time.monotonic()) <= 0:
                return
            idle = self._follower.position.entry == position
            with suppress(SlopestreamError):
                if idle or self._store.log_bytes() > self._store.settings.log_limit / 2:
                    return
            nap = min(left, self._period)
