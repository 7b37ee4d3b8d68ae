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
DOUBT = 10  # users; in the list, an item with so many counts half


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
        items = self.shares().items
        counts = self._counts(items)
        # With no history to outweigh it, the first visitor after a quiet spell would set everybody's list.
        yield Scores(items, _mean_share(counts * counts / (counts + DOUBT), counts))

    def shares(self) -> Scores:
        if self._shares is None:
            boards = (leaderboard(self.context, name).best(LEADERS) for name in ("popular", "trending"))
            items, _ = self.context.tally.distinct(np.concatenate([*boards]))
            items = items[self.model.sums.items.take(items, axis=0)[:, COUNT] > 0]
            counts = self._counts(items)
            self._shares = Scores(items, _mean_share(counts, counts))
            self.most_users = int(counts[:, 0].max(initial=0))
        return self._shares

    def _counts(self, items: Array) -> Array:
        counts = self.model.trends.counts(items)
        counts[:, 0] = self.model.sums.items.take(items, axis=0)[:, COUNT]  # in place of the last hours
        return counts


def _mean_share(parts: Array, counts: Array) -> Array:
    shares: Array = parts @ (0.25 / (counts.sum(axis=0) + THIN))
    # Rounded, since workers' decayed counts differ in their last digits.
    return shares.astype(np.float32).astype(np.float64)
