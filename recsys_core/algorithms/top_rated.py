"""The mean rating, damped toward the mean of all ratings so that a few votes cannot lead."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import RATING_UNIT
from recsys_core.ranking.algorithm import Estimate, Share
from recsys_core.ranking.context import Context
from recsys_core.ranking.leaders import Leaderboard
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import GRAIN
from recsys_core.state.sums import RATED, TOTAL

DAMPING = 10  # imagined votes at the mean of all ratings


class TopRated(Leaderboard):
    name = "top_rated"
    lists_ratings = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._mean = 0.0

    def scores(self, items: Array) -> Array:
        sums = self.model.sums.items.take(items, axis=0)
        damped = (sums[:, TOTAL] + DAMPING * self.context.mean_rating) / (sums[:, RATED] + DAMPING)
        return np.where(sums[:, RATED] > 0, damped / RATING_UNIT, np.nan)

    def drifted(self, score: float) -> float:
        moved, self._mean = self.context.mean_rating - self._mean, self.context.mean_rating
        return score + max(moved, 0) / RATING_UNIT + 2 * GRAIN if moved else score

    def estimate(self, request: Request, item: int) -> Estimate | None:
        raters = int(self.model.sums.items[item, RATED])
        if not raters:
            return None
        rating, mean = float(self.scores(np.array([item]))[0]), self.context.mean_rating / RATING_UNIT
        return Estimate(rating, raters, [Share("global_mean", mean), Share("item_ratings", rating - mean)])
