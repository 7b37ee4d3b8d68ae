"""A model in memory, and its place on the chain."""

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Any

from recsys_core.batch import Batch
from recsys_core.config import Config
from recsys_core.recommender import Recommender
from streams.errors import SlopestreamError
from streams.store.entries import NO_EVENTS, is_urgent, urgent_part
from streams.store.erasure import without_forgotten
from streams.store.log import Backlog, LogReader, Record, Wait
from streams.store.namespace import Namespace
from streams.store.positions import EntryId
from streams.store.snapshot import Snapshot
from streams.worker.slices import Slicer

READ_AHEAD_EVENTS = 2_000_000
FEWEST_EVENTS = 100  # that are tried at once, however little memory is left
HOPE = 8
EVENT_PAIRS = 40  # while it is applied, an event can take as much memory as so many new pairs
LATEST_EVENTS = 30


class Mirror:
    def __init__(self, namespace: Namespace, config: Config) -> None:
        """Load the stored statistics. Nothing is recomputed from the ratings but the sums of each item."""
        snapshot = Snapshot.fetch(namespace)
        self.progress = snapshot.manifest.progress
        self.backlog = Backlog(snapshot.manifest.reader(namespace), READ_AHEAD_EVENTS)
        self.backlog.fill()
        loaded = threading.Event()
        reading = threading.Thread(target=self._read_ahead, args=[loaded], name="read-ahead", daemon=True)
        reading.start()
        try:
            self.recommender = Recommender.of(snapshot.model(config))
        finally:
            loaded.set()
            reading.join()
        self._slicer = Slicer(self.recommender)
        self._first_state = self.recommender.learner.state()
        self._adopt()
        self.freshness: float | None = None  # seconds from append to applied, for the last batch
        self.applied_early: set[EntryId] = set()
        self._learning = False
        self._scout: LogReader | None = None
        self._latest: deque[Batch] = deque(maxlen=LATEST_EVENTS)

    def _read_ahead(self, loaded: threading.Event) -> None:
        """A long load must not fall off the end of the log. A failure shows again at the next read."""
        while not loaded.wait(0.5):
            with suppress(SlopestreamError):
                self.backlog.fill()

    def apply_next(self, most_events: int, room: int, learn: bool) -> int:
        """Apply the oldest of the backlog as one batch, given `room` for new pairs. Returns its size."""
        self._scout, model = None, self.recommender.model
        sure = min(max(room // model.config.max_history, FEWEST_EVENTS), most_events)
        # Few histories fill their window, so a far larger batch mostly fits too.
        records, batch = self._take(min(HOPE * sure, max(sure, room // EVENT_PAIRS), most_events))
        if len(batch.user) > sure and model.most_new_pairs(batch) > room:
            self.backlog.put_back(records)
            records, batch = self._take(sure)
        if len(batch):
            self._apply(batch, learn)
            self.freshness = max(time.time() - next(each.sent for _, each in records if len(each.batch)), 0.0)
        weights = self.progress.weights
        for record in records:
            self.progress.advance(*record)
        if self.progress.weights is not weights:
            self._adopt()
        return len(batch)

    def _take(self, most_events: int) -> tuple[list[Record], Batch]:
        self.backlog.split_first(most_events, self.progress.link)
        records = self.backlog.take(most_events)
        return records, Batch.join([entry.batch for _, entry in records if len(entry.batch)] or [NO_EVENTS])

    def apply_urgent(self, wait: Wait | None) -> bool:
        """While memory is full: forget, delete and hide ahead of the backlog. True at the log's head."""
        if self._scout is None:
            self._scout, self.applied_early = replace(self.backlog.reader), set()
            self._apply_early(list(self.backlog.records))
            wait = None
        self._apply_early(self._scout.read(wait))
        return self._scout.at_head

    def _apply_early(self, records: list[Record]) -> None:
        if parts := [part for _, entry in records if len(part := urgent_part(entry.batch))]:
            self.recommender.apply(Batch.join(parts), learn=False)
        self.applied_early.update(link.id for link, entry in records if is_urgent(entry.batch))

    def _apply(self, batch: Batch, learn: bool) -> None:
        learner = self.recommender.learner
        if learn and not self._learning and self.progress.weights:
            learner.load(self.progress.weights)  # carry on where the last lease holder stopped
        self._learning = learn
        for piece in learner.pieces(batch) if learn else [batch]:
            if learn:
                self.recommender.learn(piece)
            self._slicer.apply(piece)
        if len(batch) > LATEST_EVENTS:
            batch = replace(batch.take(slice(-LATEST_EVENTS, None)), catalog=batch.catalog[-LATEST_EVENTS:])
        self._latest.append(batch)

    def _adopt(self) -> None:
        if (state := self.progress.weights) and not state["pinned"]:
            self.recommender.adopt(state)

    def learnt(self) -> dict[str, Any]:
        """The state to share. Pinned weights are this worker's own setting, and replace no learnt ones."""
        state, shared = self.recommender.learner.state(), self.progress.weights
        return shared | {"accuracy": state["accuracy"]} if state["pinned"] and shared else state

    def learning_figures(self) -> dict[str, Any]:
        """The adopted weights and the live accuracy, without the bulk that only the learner needs."""
        shared = self.progress.weights or self._first_state
        own = self._first_state if self._first_state["pinned"] or shared["pinned"] else shared
        return {name: own[name] for name in ("samples", "pinned", "weights")} | {
            "accuracy": shared["accuracy"]
        }

    def latest_events(self) -> list[dict[str, Any]]:
        """The newest first, less all that a forgetting covers."""
        model, events = self.recommender.model, []
        for batch in reversed(self._latest.copy()):
            events += reversed([event.model_dump() for event in without_forgotten(batch, model).events()])
            if len(events) >= LATEST_EVENTS:
                break
        return events[:LATEST_EVENTS]
