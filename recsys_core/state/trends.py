"""Each item's count of users, decayed by event time."""

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.batch import SECOND, UNDATED
from recsys_core.compiled import long_kernel
from recsys_core.state.changes import MOVE

HALF_LIVES = np.array([0.25, 3, 30, 365]) * 86_400 * SECOND
NOISE = 1e-9  # a decayed count below this is rounding error, and must read as zero
_PERIOD = 64 * 86_400 * SECOND  # the reference time moves this seldom; float64 has room for far more


@long_kernel
def _add(stored: Array, moves: Array, now: int, reference: int) -> None:
    for index in range(len(moves)):
        move = moves[index]
        if move.listed and move.time != UNDATED:
            for life in range(len(HALF_LIVES)):
                weight = np.exp2((min(move.time, now) - reference) / HALF_LIVES[life])
                stored[move.item, life] = max(stored[move.item, life] + move.listed * weight, 0.0)


class Trends:
    """An item's decayed counts are `stored[item] * scale`, so passing time changes only `scale`.

    An entry newer than now counts as one, and is counted again whenever now moves.
    """

    def __init__(self) -> None:
        self.stored: Array = np.zeros((0, len(HALF_LIVES)))
        self.scale: Array = np.ones(len(HALF_LIVES))
        self._now = self._reference = UNDATED
        self.ahead: dict[tuple[int, int], int] = {}  # how many such entries there are, by item and time

    def reserve(self, n_items: int) -> None:
        self.stored = grown(self.stored, n_items)

    def apply(self, moves: Array, now: int) -> None:
        if now != self._now:
            self._advance(now)
        _add(self.stored, moves, now, self._reference)
        for _, item, _, sign, _, time in moves.take((moves["time"] > now).nonzero()[0]).tolist():
            if count := self.ahead.pop((item, time), 0) + sign:
                self.ahead[item, time] = count

    def counts(self, items: Array) -> Array:
        """The decayed counts of some items, a column for each half-life."""
        counts: Array = self.stored.take(items, axis=0) * self.scale
        counts[counts < NOISE] = 0
        return counts

    def _advance(self, now: int) -> None:
        ahead = np.array([(0, item, 0, -count, 0, time) for (item, time), count in self.ahead.items()], MOVE)
        _add(self.stored, ahead, self._now, self._reference)
        reference = now - now % _PERIOD
        if reference != self._reference:
            self.stored *= np.exp2((self._reference - reference) / HALF_LIVES)
        self._now, self._reference = now, reference
        self.scale = np.exp2((reference - now) / HALF_LIVES)
        ahead["listed"] *= -1
        _add(self.stored, ahead, now, reference)
        self.ahead = {entry: count for entry, count in self.ahead.items() if entry[1] > now}
