"""The items with the most users lately: each counts half as much after every three days."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.ranking.context import Context
from recsys_core.ranking.leaders import Leaderboard
from recsys_core.ranking.top import GRAIN
from recsys_core.state.trends import HALF_LIVES, NOISE

LIFE = 1  # which of HALF_LIVES


class Trending(Leaderboard):
    name = "trending"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._now = self.model.clock.now
        self._ahead: set[int] = set()

    def scores(self, items: Array) -> Array:
        counts: Array = self.model.trends.stored.take(items, axis=0)[:, LIFE] * self.model.trends.scale[LIFE]
        counts[counts < NOISE] = np.nan
        return counts

    def drifted(self, score: float) -> float:
        passed, self._now = self.model.clock.now - self._now, self.model.clock.now
        if not passed or score == -np.inf:
            return score
        decayed = (score + GRAIN) * float(np.exp2(-passed / HALF_LIVES[LIFE]))
        return decayed + GRAIN if decayed >= NOISE else -np.inf

    def apply(self, items: Array) -> None:
        # An entry newer than now does not decay, so its item gains on the others with no event of its own.
        gaining = [item for item in self._ahead if not self._is_leader[item] and item not in items]
        super().apply(np.append(items, np.array(gaining, np.int32)) if gaining else items)
        self._ahead = {item for item, _ in self.model.trends.ahead}
