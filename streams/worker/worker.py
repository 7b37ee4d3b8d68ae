"""A worker's threads, and what the API asks of them.

follower   loads the mirror and applies the log to it
writer     while this worker holds the lease, has the log turned into stored statistics
heartbeat  keeps the lease, watches memory and reports
"""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from recsys_core.heap import set_up_heap
from recsys_core.queries import Query
from recsys_core.recommender import Recommender
from streams.errors import SlopestreamError, Unavailable
from streams.settings import Settings
from streams.store import Store, log
from streams.store.namespace import new_token
from streams.store.positions import Position
from streams.store.rounds import OwnRounds, Rounds
from streams.worker.follower import Follower
from streams.worker.leader import Leader
from streams.worker.memory import Memory

logger = logging.getLogger(__name__)
R = TypeVar("R")

AFTER_SECONDS = 5
STOP_SECONDS = 5
SWITCH_SECONDS = 0.0001  # how long a query waits for the GIL, several times over; Python's default is 5 ms


class Worker:
    def __init__(self, store: Store, settings: Settings, rounds: Callable[[], Rounds] | None = None) -> None:
        """`rounds` makes what writes back for one term of the lease. By default a thread does."""
        self.name = f"{socket.gethostname()}:{os.getpid()}:{new_token()[:4]}"
        self.extra_figures: dict[str, Callable[[], object]] = {}  # each is added to the report
        self._store = store
        self._beat_seconds = min(1.0, settings.lease_seconds / 4)
        self._stopping = threading.Event()
        self._memory = Memory(settings.memory_limit)
        self._follower = Follower(store, self._memory, self._stopping, lambda: self._leader.leads)
        self._leader: Leader = Leader(
            store, self.name, self._follower, self._memory, rounds or partial(OwnRounds, store)
        )
        self._follower.on_load = self._leader.take  # before the backlog is applied, so that it is learnt from
        self._threads = [
            threading.Thread(target=self._follower.run, name="follower", daemon=True),
            threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True),
        ]
        self._lag: dict[str, float] = {"events_behind": 0, "write_back_age": 0}
        self._said_full = False

    def start(self) -> None:
        """Returns at once; see `wait_ready`."""
        sys.setswitchinterval(SWITCH_SECONDS)
        set_up_heap()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._leader.stop(STOP_SECONDS)
        self._stopping.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(STOP_SECONDS)
        with suppress(SlopestreamError):
            self._store.withdraw("worker", self.name)

    # Queries

    @property
    def ready(self) -> bool:
        return self._follower.mirror is not None

    def wait_ready(self, timeout: float | None = None) -> bool:
        """Wait for the first load. Raises what stands in its way, if that will not pass by itself."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self.ready:
            if self._follower.refusal:
                raise self._follower.refusal
            if time.monotonic() > deadline or self._stopping.wait(0.01):
                return False
        return True

    @property
    def recommender(self) -> Recommender:
        if mirror := self._follower.mirror:
            return mirror.recommender
        raise Unavailable(str(self._follower.refusal or "the worker is still loading the statistics"))

    def ask(self, query: Query[R], after: str | None = None) -> R:
        if after:
            self.wait_for(after)
        return self.recommender.ask(query)

    def reached(self, position: str) -> bool:
        """Whether answers show the writes up to a position. It neither waits nor asks Redis."""
        return self._reached(Position.parse(position))

    def wait_for(self, position: str, timeout: float = AFTER_SECONDS) -> None:
        wanted = Position.parse(position)
        if self._reached(wanted):
            return
        self._follower.awaited.set()
        if wanted.entry > self._follower.position.entry:
            # An entry that Redis has lost will never come.
            wanted = replace(wanted, entry=min(wanted.entry, self._store.head()))
        with self._follower.moved:
            patience = min(timeout, 1) if self._memory.full else timeout
            if not self._follower.moved.wait_for(lambda: self._reached(wanted), patience):
                reason = self._memory.full or self.problem() or "the service is behind; try again"
                raise Unavailable(f"the write that this query waits for is not applied yet: {reason}")

    def _reached(self, wanted: Position) -> bool:
        mirror = self._follower.mirror
        return mirror is not None and (
            self._follower.position.covers(wanted) or wanted.entry in mirror.applied_early
        )

    # Health

    def problem(self) -> str | None:
        """What has stalled, if anything."""
        return self._follower.watchdog.problem() or self._leader.watchdog.problem()

    def latest_events(self) -> list[dict[str, Any]]:
        """The newest first. They are not among the figures, which are stored in Redis."""
        mirror = self._follower.mirror
        return mirror.latest_events() if mirror else []

    def figures(self) -> dict[str, Any]:
        mirror = self._follower.mirror
        model = mirror and mirror.recommender.model
        return {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "ready": mirror is not None,
            "problem": self.problem(),
            "lease": self._leader.leads,
            "full": self._memory.full,
            "events_applied": mirror.progress.events if mirror else 0,
            "freshness": mirror.freshness if mirror else None,
            **self._lag,
            "users": len(model.users.numbers) if model else 0,
            "items": len(model.items) if model else 0,
            "ratings": model.sums.ratings if model else 0,
            "interactions": model.sums.entries - model.sums.ratings if model else 0,
            "pairs": model.pairs.size if model else 0,
            "memory_bytes": self._memory.used,
            "memory_limit": self._memory.limit,
            "reloads": max(self._follower.loads - 1, 0),
            "learner": mirror and mirror.learning_figures(),
        }

    def _keep_beating(self) -> None:
        while True:
            try:
                self._beat()
            except SlopestreamError:
                pass  # the follower meets the same trouble, and tells of it
            except Exception:
                logger.exception("The heartbeat failed")
            if self._stopping.wait(self._beat_seconds):
                return

    def _beat(self) -> None:
        self._memory.measure()
        self._memory.tidy()
        if self.problem():
            self._leader.resign()
        self._leader.renew()
        self._store.meta()
        if self.ready and not self.problem():
            self._leader.take()

        lifetime, full = 3 * self._beat_seconds + 2, self._memory.full
        if full:
            self._store.block(full, lifetime)
            self._store.alert("memory_full", full, lifetime)
        if bool(full) != self._said_full:
            logger.warning(full or "There is memory for events again")
            self._said_full = bool(full)

        events, waited = log.backlog(self._store.namespace)
        mirror = self._follower.mirror
        behind = max(events - (mirror.progress.events if mirror else 0), 0)
        self._lag = {"events_behind": behind, "write_back_age": waited}
        extra = {name: figure() for name, figure in list(self.extra_figures.items())}
        self._store.report("worker", self.name, self.figures() | extra, lifetime)
