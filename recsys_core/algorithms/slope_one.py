"""Slope One: each of the user's ratings, plus how much higher others rated the candidate.

    weighted = Σ n (r + deviation) / Σ n        plain = mean(r + deviation)

over the user's rated items that share n > 0 raters with the candidate. The support is Σ n.
"""

from collections.abc import Iterator

import numpy as np

from recsys_core.algorithms.similarity import cells_of
from recsys_core.algorithms.support import supported
from recsys_core.batch import RATING_UNIT
from recsys_core.ranking.algorithm import Algorithm, Estimate, Share
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores
from recsys_core.state.layout import GAP, RATERS


class SlopeOne(Algorithm):
    name = "slope_one"
    lists_ratings = True

    def rank(self, request: Request) -> Iterator[Scores]:
        tally, table, (rated, ratings) = self.context.tally, self.model.pairs.table, request.ratings()
        items, totals, weights = tally.votes(table, rated, ratings, plain=False)
        kept = supported(request, items, weights)
        if request.options.variant == "plain":
            _, totals, weights = tally.votes(table, rated, ratings, plain=True)  # in the same order
        yield Scores(items.take(kept), totals.take(kept) / (weights.take(kept) * RATING_UNIT))

    def estimate(self, request: Request, item: int) -> Estimate | None:
        rated, ratings = request.ratings()
        cells = cells_of(self.model, item, rated)
        used = cells[RATERS].nonzero()[0]
        if not len(used):
            return None
        raters = cells[RATERS, used]
        weights = raters if request.options.variant == "weighted" else np.ones(len(used))
        parts = (ratings[used] - cells[GAP, used] / raters) * weights / (weights.sum() * RATING_UNIT)
        shares = Share.each("deviation", parts, rated[used]) if request.options.explain else ()
        return Estimate(float(parts.sum()), int(raters.sum()), shares)
