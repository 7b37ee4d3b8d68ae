"""The items with the most users. It can list any item, so every chain of fallbacks ends here."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.ranking.leaders import Leaderboard
from recsys_core.state.sums import COUNT


class Popular(Leaderboard):
    name = "popular"
    fallbacks = ()

    def scores(self, items: Array) -> Array:
        return np.asarray(self.model.sums.items.take(items, axis=0)[:, COUNT], np.float64)
