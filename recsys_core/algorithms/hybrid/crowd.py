"""What people in general take up: the list for a user with no history, and a part of every shortlist."""

from collections.abc import Iterator

import numpy as np

from recsys_core.arrays import Array
from recsys_core.ranking.algorithm import Algorithm
from recsys_core.ranking.context import Context
from recsys_core.ranking.leaders import leaderboard
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores
from recsys_core.state.sums import COUNT

LEADERS = 200  # from each of the two boards
THIN = 100  # events; a span of time with fewer says little


class Crowd(Algorithm):
    """An item's mean share of the leaders' users: ever, and in the last days, months and years."""

    name = "popular_now"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._shares: Scores | None = None
        self.most_users = 0  # of any listed item, as of the last call to `shares`

    def apply(self, items: Array) -> None:
        self._shares = None

    def rank(self, request: Request) -> Iterator[Scores]:
        yield self.shares()

    def shares(self) -> Scores:
        if self._shares is None:
            items = np.union1d(
                *(leaderboard(self.context, name).best(LEADERS) for name in ("popular", "trending"))
            )
            items = items[self.model.sums.items[items, COUNT] > 0]
            counts = self.model.trends.counts(items)
            counts[:, 0] = self.model.sums.items[items, COUNT]  # in place of the last hours
            shares = counts @ (0.25 / (counts.sum(axis=0) + THIN))
            # Rounded, since workers' decayed counts differ in their last digits.
            self._shares = Scores(items, shares.astype(np.float32).astype(np.float64))
            self.most_users = int(counts[:, 0].max(initial=0))
        return self._shares
