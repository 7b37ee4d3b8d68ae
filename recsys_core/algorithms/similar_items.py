"""The mean similarity to the items of a cart, which stand in the request as its history."""

from collections.abc import Iterator

import numpy as np

from recsys_core.algorithms.similarity import EVIDENCE, IMPUTED, MEASURES, item_similarities
from recsys_core.arrays import Array
from recsys_core.queries import Similarity
from recsys_core.ranking.algorithm import Algorithm
from recsys_core.ranking.context import Context
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores
from recsys_core.state.sums import RATED


class Alike(Algorithm):
    """A similarity that is undefined for some of the cart counts there as zero."""

    def __init__(self, context: Context, similarity: Similarity | None) -> None:
        super().__init__(context)
        self.name = similarity or "cooccurrence"
        self._measure = MEASURES[similarity]

    def rank(self, request: Request) -> Iterator[Scores]:
        cart = request.entries["item"].tolist()
        if len(cart) == 1:
            yield self._like(cart[0])
        elif cart:
            items, totals, _ = self.context.outer_tally.scores(map(self._like, cart))
            yield Scores(items, totals / len(cart))

    def _like(self, item: int) -> Scores:
        others = self._comparable(item)
        return Scores(others, item_similarities(self.model, item, others, self._measure)[0])

    def _comparable(self, item: int) -> Array:
        if self._measure == IMPUTED:  # defined between any two rated items, even with no shared rater
            return np.flatnonzero(self.model.sums.item_windows[:, RATED]).astype(np.int32)
        row = np.array([item], np.int32)
        return self.context.tally.counts(self.model.pairs.table, row, EVIDENCE[self._measure])[0]
