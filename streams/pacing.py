"""How long to let events gather.

A batch of one event costs nearly as much CPU as a batch of twenty, in every process on its way. Sparse
events and short bursts are taken at once all the same. A steady trickle is taken in turns, or it would keep
half a core busy. A brisk stream gathers by itself while the last turn runs, and a heavy one needs the CPU.
"""

import math

import numpy as np

RATES = (120, 500, 1200, 5000)  # events a second
PAUSES = (0.05, 0, 0, 0.02)  # seconds between turns, at those rates
BURST = 20  # turns that may follow each other with no pause


class Pacer:
    def __init__(self, share: float = 1) -> None:
        """A later stage takes a `share` of the pause below 1, so that it adds no wait to an earlier one's."""
        self._share = share
        self._credit = float(BURST)
        self._rate = 0.0  # events in about the last second
        self._at = 0.0

    def pause_after(self, events: int, now: float) -> float:
        """The seconds from a turn that took so many events to the next. `now` is monotonic."""
        passed, self._at = now - self._at, now
        self._rate = self._rate * math.exp(-passed) + events
        pause = self._share * float(np.interp(self._rate, RATES, PAUSES))
        if not events or pause < 0.001:
            self._credit = min(self._credit + passed / PAUSES[0], BURST)
            return 0.0
        self._credit = min(max(self._credit, 0) + passed / pause, BURST) - 1
        return pause if self._credit < 1 else 0.0
