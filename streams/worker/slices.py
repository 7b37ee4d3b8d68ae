"""Shares the model between batches and queries, which wait while events are applied."""

import time

from recsys_core.batch import Batch
from recsys_core.recommender import Recommender

SLICE_SECONDS = 0.0025
FEWEST_EVENTS = 8  # a slice of fewer costs much the same
MOST_SLICES = 16
WHOLE_FROM = 2_000  # events. Such a batch is a backlog, and goes far quicker in one piece.
REST, LONGEST_REST = 0.6, 0.02  # as a share of the last slice's time, and in seconds
BUSY_SECONDS = 1  # after a query, more are expected for so long


class Slicer:
    """While queries are coming, it applies a batch in short slices and rests after each.

    Without the rests at most one query would get in between two slices, and their queue could grow for ever.
    """

    def __init__(self, recommender: Recommender) -> None:
        self._recommender = recommender
        self._event_seconds = SLICE_SECONDS / FEWEST_EVENTS
        self._rested_at = 0.0

    def apply(self, batch: Batch) -> None:
        if time.monotonic() > self._recommender.asked_at + BUSY_SECONDS:
            self._recommender.apply(batch)
            return
        rows = len(batch.user)
        count = min(round(rows * self._event_seconds / SLICE_SECONDS), rows // FEWEST_EVENTS, MOST_SLICES)
        if count < 2 or rows >= WHOLE_FROM:
            self._apply_slice(batch)
            return
        for number in range(count):
            part = slice(rows * number // count, rows * (number + 1) // count)
            self._apply_slice(batch.take(part, catalog=not number))

    def _apply_slice(self, batch: Batch) -> None:
        if (rest := self._rested_at - time.monotonic()) > 0:
            time.sleep(rest)
        started, rows = time.thread_time(), len(batch.user)
        self._recommender.apply(batch)
        if len(batch) >= FEWEST_EVENTS:
            spent = time.thread_time() - started
            self._rested_at = time.monotonic() + min(REST * spent, LONGEST_REST)
            if FEWEST_EVENTS <= rows < WHOLE_FROM and not batch.catalog:
                self._event_seconds += (spent / rows - self._event_seconds) / 16
