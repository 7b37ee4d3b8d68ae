"""The weighted mean rating of the candidate among the most similar users who rated it.

The support is how many such neighbours there are. The default list holds what the very nearest users
rated often, since most items find enough raters if one looks far enough.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from recsys_core.algorithms.similar_users import user_similarities
from recsys_core.algorithms.similarity import MEASURES
from recsys_core.algorithms.support import supported
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, RATING_UNIT
from recsys_core.compiled import helper, kernel
from recsys_core.ranking.algorithm import Algorithm, Estimate, Share
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores
from recsys_core.state.histories import ENTRIES, FIRST_ENTRY
from recsys_core.state.memory import ADDRESS, Pointer, int32s
from recsys_core.state.sums import RATED, TOTAL

_NEAREST = 40  # users whose items make the default list
_ROOM, _TOTAL, _WEIGHT = range(3)


@helper
def _window_of(table: Array, user: int, window: int) -> tuple[Pointer, int]:
    """A user's newest entries and their number. Entry i has its item at [4 * i] and its value next."""
    length = min(table[user, ENTRIES], window)
    return int32s(
        table[user, ADDRESS] + (table[user, FIRST_ENTRY] + table[user, ENTRIES] - length) * 16
    ), length


@kernel
def _rated_items(table: Array, window: int, users: Array, out: Array) -> int:
    found = 0
    for index in range(len(users)):
        entries, length = _window_of(table, np.int64(users[index]), window)
        for position in range(length):
            out[found] = entries[4 * position]
            found += entries[4 * position + 1] != INTERACTION
    return found


@kernel
def _poll(
    table: Array,
    window: int,
    users: Array,
    weights: Array,
    means: Array,
    items: Array,
    places: Array,
    votes: Array,
) -> None:
    """Take each item's ratings from the users in turn, until its line of `votes` has no room for more."""
    waiting = 0
    for index in range(len(items)):
        if votes[index, _ROOM]:
            places[items[index]] = index + 1
            waiting += 1
    for index in range(len(users)):
        if not waiting:
            break
        entries, length = _window_of(table, np.int64(users[index]), window)
        for position in range(length):
            item = np.uint32(entries[4 * position])
            if places[item] and entries[4 * position + 1] != INTERACTION:
                line = np.uint32(places[item] - 1)
                votes[line, _TOTAL] += weights[index] * (entries[4 * position + 1] - means[index])
                votes[line, _WEIGHT] += weights[index]
                votes[line, _ROOM] -= 1
                if not votes[line, _ROOM]:
                    places[item] = 0
                    waiting -= 1
    for index in range(len(items)):
        places[items[index]] = 0


class UserKnn(Algorithm):
    name = "user_knn"
    lists_ratings = True

    def rank(self, request: Request) -> Iterator[Scores]:
        users, weights = self._neighbours(request)
        items, raters = self._rated_by(users if request.min_support else users[:_NEAREST])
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
        ranks = (weights * 2**30 + 0.25).astype(np.int64) << 32 | self.model.users.keys.take(users) >> 31
        order = (-ranks).argsort()
        return users.take(order), weights.take(order)

    def _rated_by(self, users: Array) -> tuple[Array, Array]:
        """The items that these users rated, and how many of them rated each."""
        rated = np.empty(self.model.sums.user_windows[users, RATED].sum() + 1, np.int32)
        found = _rated_items(self.model.histories.table, self.model.config.max_history, users, rated)
        items, _, raters = self.context.tally.scores([Scores(rated[:found], np.zeros(found))])
        return items, raters

    def _predict(self, request: Request, users: Array, weights: Array, items: Array) -> tuple[Array, Array]:
        model, votes, means = self.model, np.zeros((len(items), 3)), np.zeros(len(users))
        if request.options.centered:
            sums = model.sums.user_windows.take(users, axis=0)
            means = sums[:, TOTAL] / np.maximum(sums[:, RATED], 1)
        votes[:, _ROOM] = room = np.minimum(model.sums.item_windows[items, RATED], request.options.neighbors)
        window, places = model.config.max_history, self.context.item_places
        _poll(model.histories.table, window, users, weights, means, items, places, votes)
        offsets = votes[:, _TOTAL] / np.where(votes[:, _WEIGHT], votes[:, _WEIGHT] * RATING_UNIT, np.nan)
        return self._own_mean(request) + offsets, room - votes[:, _ROOM]

    def _own_mean(self, request: Request) -> float:
        """What is added back: nothing, or the user's mean, which is NaN without ratings."""
        if not request.options.centered:
            return 0.0
        _, ratings = request.ratings()
        return float(ratings.mean()) / RATING_UNIT if len(ratings) else np.nan
