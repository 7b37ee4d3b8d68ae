"""Replays batches at a chosen pace."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from recsys_core.batch import Batch

STEPS_A_SECOND = 20


def paced(batches: Iterable[Batch], rate: float | None) -> Iterator[Batch]:
    """The same events, `rate` a second; or as they come if there is no rate."""
    if rate is None:
        yield from batches
        return
    due = time.monotonic()
    for batch in batches:
        for piece in _pieces(batch, max(1, int(rate / STEPS_A_SECOND))):
            time.sleep(max(0, due - time.monotonic()))
            # After a stall, catch up on at most a second.
            due = max(due, time.monotonic() - 1) + len(piece) / rate
            yield piece


def _pieces(batch: Batch, size: int) -> Iterator[Batch]:
    none = np.empty(0, np.int32)
    for start in range(0, len(batch.catalog), size):
        yield Batch([], [], none, none, none, none.astype(np.int64), batch.catalog[start : start + size])
    for start in range(0, len(batch.user), size):
        yield batch.take(slice(start, start + size))
