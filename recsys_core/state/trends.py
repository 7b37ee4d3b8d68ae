"""Each item's count of users, decayed by event time."""

from collections import Counter

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.batch import SECOND, UNDATED
from recsys_core.compiled import long_kernel
from recsys_core.state.changes import MOVE

HALF_LIVES = np.array([0.25, 3, 30, 365]) * 86_400 * SECOND
NOISE = 1e-9  # a decayed count below this is rounding error, and must read as zero
_PERIOD = 64 * 86_400 * SECOND  # the reference time moves this seldom; float64 has room for far more
_WITNESSES = 3


class Clock:
    """Now is the time of the third newest event, so that one or two stray events cannot move it."""

    def __init__(self, newest: list[tuple[int, int]] | None = None) -> None:
        # Times with a mark of the event's user and item, so that a replay is not a second witness.
        self.newest = [(time, mark) for time, mark in newest or []]

    @property
    def now(self) -> int:
        return self.newest[0][0] if len(self.newest) == _WITNESSES else UNDATED

    def observe(self, times: Array, marks: Array) -> None:
        found = set(self.newest)
        for _ in range(_WITNESSES):
            if not len(times) or (latest := times.max()) <= self.now:
                break
            at_latest = times == latest
            found.update((int(latest), mark) for mark in np.unique(marks[at_latest])[-_WITNESSES:].tolist())
            times, marks = times[~at_latest], marks[~at_latest]
        self.newest = sorted(found)[-_WITNESSES:]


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
        self.ahead: Counter[tuple[int, int]] = Counter()

    def reserve(self, n_items: int) -> None:
        self.stored = grown(self.stored, n_items)

    def apply(self, moves: Array, now: int) -> None:
        if now != self._now:
            self._advance(now)
        self._count(moves)

    def counts(self, items: Array | slice) -> Array:
        """The decayed counts of some items, a column for each half-life."""
        counts: Array = self.stored[items] * self.scale
        counts[counts < NOISE] = 0
        return counts

    def _count(self, moves: Array) -> None:
        _add(self.stored, moves, self._now, self._reference)
        for _, item, _, sign, _, time in moves[moves["time"] > self._now].tolist():
            self.ahead[item, time] += sign
        self.ahead = +self.ahead

    def _advance(self, now: int) -> None:
        ahead = np.array([(0, item, 0, -1, 0, time) for item, time in self.ahead.elements()], MOVE)
        self._count(ahead)
        reference = now - now % _PERIOD
        if reference != self._reference:
            self.stored *= np.exp2((self._reference - reference) / HALF_LIVES)
        self._now, self._reference = now, reference
        self.scale = np.exp2((reference - now) / HALF_LIVES)
        ahead["listed"] = 1
        self._count(ahead)
