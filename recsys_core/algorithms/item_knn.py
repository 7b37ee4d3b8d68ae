"""The weighted mean of the user's ratings of the items most like the candidate.

The support is the number of users that the candidate shares with the user's rated items, summed over them.
"""

from collections.abc import Iterator

import numpy as np

from recsys_core.algorithms.similarity import (
    EVIDENCE,
    IMPUTED,
    MEASURES,
    NEEDS,
    RANK_BITS,
    columns_of,
    compare,
    item_similarities,
    read_cells,
)
from recsys_core.algorithms.support import supported
from recsys_core.arrays import Array
from recsys_core.batch import RATING_UNIT
from recsys_core.compiled import kernel, wide
from recsys_core.ranking.algorithm import Algorithm, Estimate, Share
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores
from recsys_core.state.layout import FIELDS
from recsys_core.state.sums import RATED, TOTAL

_CELLS = 2**17  # similarities at a time


@kernel
def _fill(
    table: Array,
    rated: Array,
    own: Array,
    items: Array,
    others: Array,
    measure: int,
    population: int,
    shrinkage: float,
    work: Array,
    cells: Array,
    out: Array,
) -> None:
    """The similarity of each rated item (a row) to each candidate (a column)."""
    for index in range(len(rated)):
        following = wide(rated[min(index + 1, len(rated) - 1)])
        read_cells(table, wide(rated[index]), following, items, NEEDS[measure], work, cells)
        compare(measure, cells, own[index], others, population, shrinkage, out[index])
        for column in range(len(items) if measure == IMPUTED else 0):  # the others need a shared user
            if items[column] == rated[index]:
                out[index, column] = np.nan


@kernel
def _average_nearest(
    weights: Array, ratings: Array, neighbors: int, ranks: Array, cuts: Array, counts: Array, sums: Array
) -> None:
    """Zero all but each column's highest positive weights, and fill `sums` with their mean rating and total.

    On a tie the earlier row stays.
    """
    rows, columns = weights.shape
    for row in range(rows):
        for column in range(columns):
            weight = weights[row, column] if weights[row, column] > 0 else 0.0
            weights[row, column], ranks[row, column] = weight, np.int32(weight * 2**RANK_BITS + 0.25)
    # Each column's cut is the highest rank that enough rows reach. Finding it bit by bit has no branches,
    # so all columns go at once.
    for bit in range(RANK_BITS if rows > neighbors else -2, -2, -1):
        step = np.int32(1 << max(bit, 0))
        for column in range(columns):
            counts[column] = 0
        for row in range(rows):
            for column in range(columns):
                counts[column] += ranks[row, column] >= np.int32(cuts[column] + step)
        for column in range(columns if bit >= 0 else 0):
            cuts[column] += step * (counts[column] >= neighbors)
    # The last round counted the rows above the cut. Those level with it take the places that are left.
    for row in range(rows):
        rating = ratings[row]
        for column in range(columns):
            level = (ranks[row, column] == cuts[column]) & (counts[column] < neighbors)
            counts[column] += level
            weights[row, column] *= level | (ranks[row, column] > cuts[column])
        for column in range(columns):
            sums[0, column] += weights[row, column] * rating
            sums[1, column] += weights[row, column]
    for column in range(columns):
        sums[0, column] /= sums[1, column]


def _nearest_means(weights: Array, ratings: Array, neighbors: int) -> Array:
    """Each column's mean rating, or NaN. `weights` is left with the weights that were used."""
    (cuts, counts), sums = np.zeros((2, weights.shape[1]), np.int32), np.zeros((2, weights.shape[1]))
    _average_nearest(weights, ratings, neighbors, np.empty(weights.shape, np.int32), cuts, counts, sums)
    means: Array = sums[0]
    return means


class ItemKnn(Algorithm):
    name = "item_knn"
    lists_ratings = True

    def rank(self, request: Request) -> Iterator[Scores]:
        measure, (rated, ratings) = (
            MEASURES[request.options.similarity or "euclidean"],
            self._ratings(request),
        )
        items, support = self.context.tally.counts(self.model.pairs.table, rated, EVIDENCE[measure])
        items = items.take(supported(request, items, support))
        if measure == IMPUTED and request.min_support == 1 and len(rated):  # defined with no shared user too
            items = np.flatnonzero(self.model.sums.item_windows[:, RATED]).astype(np.int32)
        items = items[request.admits(items)]
        scores, step = np.empty(len(items)), _CELLS // max(len(rated), 64) + 64
        for start in range(0, len(items), step):
            part = slice(start, start + step)
            scores[part] = self._weighted_means(request, measure, rated, ratings, items[part])
        yield Scores(items, (scores + self._means(request, items)) / RATING_UNIT)

    def estimate(self, request: Request, item: int) -> Estimate | None:
        options, (rated, ratings) = request.options, self._ratings(request)
        measure = MEASURES[options.similarity or "euclidean"]
        weights, users = item_similarities(self.model, item, rated, measure, options.shrinkage)
        offset = float(_nearest_means(weights.reshape(-1, 1), ratings, options.neighbors)[0]) / RATING_UNIT
        used, mean = weights.nonzero()[0], float(self._means(request, np.array([item]))[0]) / RATING_UNIT
        if not len(used) or np.isnan(mean):
            return None
        parts = weights[used] * ratings[used] / (weights.sum() * RATING_UNIT)
        shares = Share.each("similar_item", parts, rated[used]) if options.explain else []
        if options.centered:
            shares.append(Share("item_mean", mean))
        return Estimate(mean + offset, int(users.sum()), shares)

    def _ratings(self, request: Request) -> tuple[Array, Array]:
        """The rated items in the order that breaks ties, and their ratings less any means."""
        rated, ratings = request.ratings()
        ratings -= self._means(request, rated)
        order = (-self.model.items.keys[rated]).argsort()
        order = order[~np.isnan(ratings[order])]
        return rated[order], ratings[order]

    def _means(self, request: Request, items: Array) -> Array:
        """What is subtracted from ratings: nothing, or the item's mean, which is NaN without raters."""
        if not request.options.centered:
            return np.zeros(len(items))
        sums = self.model.sums.item_windows[items]
        means: Array = sums[:, TOTAL] / np.where(sums[:, RATED], sums[:, RATED], np.nan)
        return means

    def _weighted_means(
        self, request: Request, measure: int, rated: Array, ratings: Array, items: Array
    ) -> Array:
        sums, weights = self.model.sums, np.empty((len(rated), len(items)))
        _fill(
            self.model.pairs.table,
            rated,
            sums.item_windows[rated].astype(np.float64),
            items,
            columns_of(sums.item_windows, items, measure),
            measure,
            sums.rating_users,
            request.options.shrinkage,
            np.empty(2 * len(items), np.int64),
            np.empty((FIELDS, len(items))),
            weights,
        )
        return _nearest_means(weights, ratings, request.options.neighbors)
