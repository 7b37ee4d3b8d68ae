"""The weighted mean rating of the candidate among the most similar users who rated it.

The support is how many such neighbours there are. The default list holds what the very nearest users
rated often, since most items find enough raters if one looks far enough.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from recsys_core.algorithms.similar_users import user_similarities
from recsys_core.algorithms.similarity import MEASURES, RANK_BITS
from recsys_core.algorithms.support import supported
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, RATING_UNIT
from recsys_core.compiled import kernel, wide
from recsys_core.ranking.algorithm import Algorithm, Estimate, Share
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores
from recsys_core.state.audiences import LENGTH, audience_of
from recsys_core.state.histories import entries_of
from recsys_core.state.memory import ADDRESS, prefetch
from recsys_core.state.sums import RATED, TOTAL

_NEAREST = 40  # users whose items make the default list


@kernel
def _rated_items(table: Array, window: int, users: Array, out: Array) -> int:
    found = 0
    for index in range(len(users)):
        entries = entries_of(table, wide(users[index]))
        for position in range(max(len(entries) - window, 0), len(entries)):
            out[found] = entries[position].item
            found += entries[position].value != INTERACTION
    return found


@kernel
def _poll(
    table: Array,
    items: Array,
    users: Array,
    weights: Array,
    means: Array,
    neighbors: int,
    places: Array,
    nearness: Array,
    out: Array,
) -> None:
    """Fill `out` with each item's mean rating among the first of `users` who rated it, and their number."""
    for index in range(len(users)):
        places[users[index]] = len(users) - index
    for index in range(len(items)):
        members, length = audience_of(table, wide(items[index]))
        following = table[items[min(index + 1, len(items) - 1)], ADDRESS]
        for position in range(length):
            prefetch(following + position * 8)
            place = places[np.uint32(members[2 * position])]
            nearness[position] = place * (members[2 * position + 1] != INTERACTION)
        # Bisect for a cut that just enough raters lie above. No two are equally near.
        low, high, cut, above = wide(0), len(users), np.int32(0), np.int32(-1)
        while low <= high and above != neighbors:
            cut, above = np.int32((low + high) >> 1), np.int32(0)
            for position in range(length):
                above = np.int32(above + (nearness[position] > cut))
            low, high = (wide(cut) + 1, high) if above > neighbors else (low, wide(cut) - 1)
        total = weight = 0.0
        for position in range(length):
            if nearness[position] > cut:
                user = len(users) - nearness[position]
                total += weights[user] * (members[2 * position + 1] - means[user])
                weight += weights[user]
        out[0, index], out[1, index] = total / weight, above
    for index in range(len(users)):
        places[users[index]] = 0


class UserKnn(Algorithm):
    name = "user_knn"
    lists_ratings = True

    def rank(self, request: Request) -> Iterator[Scores]:
        users, weights = self._neighbours(request)
        items, raters = (
            self._rated_by(users[:_NEAREST]) if request.min_support is None else self._reach(users)
        )
        items = items.take(supported(request, items, raters))
        items = items[request.admits(items)]
        ratings, support = self._predict(request, users, weights, items)
        yield Scores(items, np.where(support >= (request.min_support or 1), ratings, np.nan))

    def estimate(self, request: Request, item: int) -> Estimate | None:
        ratings, support = self._predict(request, *self._neighbours(request), np.array([item], np.int32))
        if not support[0] or np.isnan(ratings[0]):
            return None
        return Estimate(
            float(ratings[0]), int(support[0]), self.explain(request, [item], ratings.tolist())[0]
        )

    def explain(self, request: Request, items: list[int], scores: list[float]) -> list[Sequence[Share]]:
        mean = self._own_mean(request)
        own = [Share("user_mean", mean)] if request.options.centered else []
        return [[*own, Share("similar_users", score - mean)] for score in scores]

    def _neighbours(self, request: Request) -> tuple[Array, Array]:
        """The users with a positive similarity, nearest first, and those similarities."""
        measure = MEASURES[request.options.similarity or "euclidean"]
        users, weights = user_similarities(request, measure, request.options.shrinkage)
        positive = np.flatnonzero(weights > 0)
        users, weights = users.take(positive), weights.take(positive)
        # One integer holds both the similarity and the key that breaks its ties.
        ranks = (weights * 2**RANK_BITS + 0.25).astype(np.int64) << 32 | self.model.users.keys.take(
            users
        ) >> 31
        order = (-ranks).argsort()
        return users.take(order), weights.take(order)

    def _reach(self, users: Array) -> tuple[Array, Array]:
        """Like `_rated_by`, but it may give more items and higher counts where that is quicker."""
        if self.model.sums.user_windows[users, RATED].sum() < len(self.model.items):
            return self._rated_by(users)
        items = np.arange(len(self.model.items), dtype=np.int32)
        return items, self.model.sums.item_windows[items, RATED].astype(np.float64)

    def _rated_by(self, users: Array) -> tuple[Array, Array]:
        """The items that these users rated, and how many of them rated each."""
        rated = np.empty(self.model.sums.user_windows[users, RATED].sum() + 1, np.int32)
        found = _rated_items(self.model.histories.table, self.model.config.max_history, users, rated)
        return self.context.tally.distinct(rated[:found])

    def _predict(self, request: Request, users: Array, weights: Array, items: Array) -> tuple[Array, Array]:
        """Each item's rating, or NaN, and the number of neighbours behind it."""
        table, means, out = self.model.audiences.table, np.zeros(len(users)), np.empty((2, len(items)))
        if request.options.centered:
            sums = self.model.sums.user_windows.take(users, axis=0)
            means = sums[:, TOTAL] / np.maximum(sums[:, RATED], 1)
        places, work = self.context.user_places, np.empty(table[items, LENGTH].max(initial=0), np.int32)
        _poll(table, items, users, weights, means, request.options.neighbors, places, work, out)
        return self._own_mean(request) + out[0] / RATING_UNIT, out[1]

    def _own_mean(self, request: Request) -> float:
        """What is added back: nothing, or the user's mean, which is NaN without ratings."""
        if not request.options.centered:
            return 0.0
        _, ratings = request.ratings()
        return float(ratings.mean()) / RATING_UNIT if len(ratings) else np.nan
