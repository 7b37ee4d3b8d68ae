"""The thread that loads the mirror, follows the log, and loads again when the chain breaks."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from recsys_core.heap import give_back
from recsys_core.recommender import warm_up
from streams.errors import SlopestreamError, Unavailable
from streams.line import Line
from streams.pacing import Pacer
from streams.store import Damaged, Store
from streams.store.errors import ChainBroken
from streams.store.log import Wait
from streams.store.positions import Position
from streams.worker.memory import Memory
from streams.worker.mirror import Mirror
from streams.worker.watchdog import Watchdog

logger = logging.getLogger(__name__)

# A batch is whatever has arrived, so it grows with the backlog.
MOST_EVENTS = 200_000
# Larger ones are up to twice as quick, but hold queries up, so they are for a worker that has none.
UNASKED_EVENTS, UNASKED_SECONDS = 1_000_000, 60
IDLE_SECONDS = 0.5  # between checks of the chain
APPLY_SECONDS, LOAD_SECONDS = 120, 3600  # beyond which it counts as a stall
LOAD_ATTEMPTS = 3  # in a row, beyond which it counts as one too
WEIGHTS_SECONDS = 2
WEIGHTS_EVENTS = 5_000  # a batch this large shares what it taught at once


class Follower:
    def __init__(
        self, store: Store, memory: Memory, stopping: threading.Event, leads: Callable[[], bool]
    ) -> None:
        self.mirror: Mirror | None = None  # the one that answers
        self.position = Position()
        self.moved = threading.Condition()
        self.awaited = threading.Event()  # a query waits for a write, so the next turn must not
        self.refusal: SlopestreamError | None = None
        self.watchdog = Watchdog("following the log")
        self.loads = 0
        self.on_load: Callable[[], object] = lambda: None
        self._store = store
        self._memory = memory
        self._stopping = stopping
        self._leads = leads
        self._patience = max(2 * store.settings.lease_seconds, 4 * IDLE_SECONDS)
        self._idle = Wait(Line(store.redis), IDLE_SECONDS)
        self._on_chain = False
        self._attempts = 0
        self._pacer, self._next_turn = Pacer(share=0.7), 0.0
        self._unmeasured = 0  # events since memory was measured
        self._shared_at, self._shared_version = 0.0, 0

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                if self._on_chain and self.mirror:
                    self._follow(self.mirror, self._idle)
                else:
                    self._load()
            except ChainBroken as broken:
                self._lose_chain(broken)
            except Unavailable as error:
                self.watchdog.failed(error, self._patience)
                self._stopping.wait(0.1)
            except SlopestreamError as error:
                self._refuse(error)
            except Exception as error:
                logger.exception("The model may be half updated, so it is loaded again")
                self.mirror = None
                self.watchdog.failed(error, 0)
                self._stopping.wait(self._patience)
        self._idle.line.close()

    def _lose_chain(self, broken: ChainBroken) -> None:
        self._on_chain = False
        self._idle.line.close()
        self.watchdog.failed(broken, self._patience)
        if broken.lost:
            with suppress(SlopestreamError):
                self._store.report_loss(str(broken))
        self._stopping.wait(min(0.1 * self._attempts, self._patience))

    def _refuse(self, error: SlopestreamError) -> None:
        """Only an operator can mend this; look again now and then."""
        self._on_chain, self.refusal = False, error
        self.watchdog.failed(error, 0)
        if isinstance(error, Damaged):
            with suppress(SlopestreamError):
                self._store.alert("damaged", str(error))
        self._stopping.wait(self._patience / 2)

    def _load(self) -> None:
        config = self._store.config()
        self._store.namespace.check_server()
        self._attempts += 1
        if self._attempts <= LOAD_ATTEMPTS and not self.refusal:
            self.watchdog.expect(LOAD_SECONDS)
        if not self.loads:
            warm_up()
        if self.mirror and not self._memory.room_for_second_model():
            self.mirror = None
        mirror = Mirror(self._store.namespace, config)
        self.watchdog.expect(APPLY_SECONDS)
        self._measure(after_large_job=True)
        self.on_load()
        # It answers only once it has all that was acknowledged before now.
        head = self._store.head()
        while mirror.progress.link.id < head and not self._memory.full and not self._stopping.is_set():
            self._follow(mirror, None)
        while self._memory.full and not mirror.apply_urgent(None):
            pass
        self.mirror, self.refusal, self._on_chain = mirror, None, True
        self.loads, self._attempts = self.loads + 1, 0
        self._announce(mirror)
        self._store.clear_alert("damaged")  # every segment has just been read

    def _follow(self, mirror: Mirror, wait: Wait | None) -> None:
        if self._memory.full:
            mirror.apply_urgent(wait)
        else:
            backlog = mirror.backlog
            if backlog.records or not backlog.reader.at_head:
                wait = None
            if wait and (pause := self._next_turn - time.monotonic()) > 0:
                self.awaited.wait(pause)
            self.awaited.clear()
            backlog.fill(wait)
            started = time.monotonic()
            self.watchdog.expect(APPLY_SECONDS)
            events = 0 if self._memory.full else self._apply(mirror)  # it may have filled meanwhile
            self._next_turn = started + self._pacer.pause_after(events, started)
            if events and self._share_weights(mirror, events):
                backlog.fill()  # so that a query that waits for these events sees the weights too
                self._apply(mirror)
        self.watchdog.expect(self._patience)
        if mirror is self.mirror:
            self._announce(mirror)

    def _apply(self, mirror: Mirror) -> int:
        recommender, room = mirror.recommender, self._memory.room_for_pairs
        unasked = time.monotonic() > recommender.asked_at + UNASKED_SECONDS
        events = mirror.apply_next(UNASKED_EVENTS if unasked else MOST_EVENTS, room, self._leads())
        self._unmeasured += events
        sure = room // recommender.model.config.max_history  # events that fit whatever they are
        if events and self._unmeasured >= min(sure // 4, WEIGHTS_EVENTS):
            self._measure(after_large_job=events >= WEIGHTS_EVENTS and not mirror.backlog.records)
        return events

    def _measure(self, after_large_job: bool) -> None:
        if after_large_job:
            give_back()
        self._memory.measure()
        self._unmeasured = 0

    def _share_weights(self, mirror: Mirror, events: int) -> bool:
        """Append what was learnt, for all workers to adopt. Only after events, so a quiet model stays put."""
        learner = mirror.recommender.learner
        due = events >= WEIGHTS_EVENTS or time.monotonic() > self._shared_at + WEIGHTS_SECONDS
        if not (due and self._leads() and learner.version != self._shared_version):
            return False
        self._shared_at, self._shared_version = time.monotonic(), learner.version
        with suppress(Unavailable):  # the next batch shares them
            self._store.append_weights(mirror.learnt())
        return True

    def _announce(self, mirror: Mirror) -> None:
        with self.moved:
            self.position = Position(mirror.progress.link.id, mirror.progress.offsets)
            self.moved.notify_all()
