"""The stream's own time."""

from collections.abc import Iterable

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, UNDATED, Batch
from recsys_core.compiled import long_kernel

_WITNESSES = 3


@long_kernel
def _keep_newest(times: Array, marks: Array, newest: Array) -> None:
    """`newest` is the greatest distinct (time, mark), ascending."""
    for index in range(len(times)):
        time, mark, place, known = times[index], marks[index], -1, False
        for other in range(_WITNESSES):
            tied = time == newest[other, 0]
            place += (time > newest[other, 0]) | (tied & (mark > newest[other, 1]))
            known |= tied & (mark == newest[other, 1])
        if place >= 0 and time != UNDATED and not known:
            for lower in range(place):
                newest[lower, 0], newest[lower, 1] = newest[lower + 1, 0], newest[lower + 1, 1]
            newest[place, 0], newest[place, 1] = time, mark


class Clock:
    """Now is the time of the third newest event, so that one or two stray events cannot move it."""

    def __init__(self, newest: Iterable[tuple[int, int]] = ()) -> None:
        # Times with a mark of the event's user and item, so that a replay is not a second witness.
        self._newest = np.array([*[(UNDATED, 0)] * _WITNESSES, *newest][-_WITNESSES:], np.int64)
        self.now = int(self._newest[0, 0])

    @property
    def newest(self) -> list[tuple[int, int]]:
        return [(time, mark) for time, mark in self._newest.tolist() if time != UNDATED]

    def observe(self, batch: Batch, user_keys: Array, item_keys: Array) -> None:
        """The keys are those of the batch's own ids."""
        rows = ((batch.time >= self.now) & (batch.value <= INTERACTION)).nonzero()[0]
        marks = user_keys.take(batch.user.take(rows)) * 31 + item_keys.take(batch.item.take(rows))
        _keep_newest(batch.time.take(rows), marks & 0xFFFFFFFF, self._newest)
        self.now = int(self._newest[0, 0])
