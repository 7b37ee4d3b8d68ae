"""A user's neighbours, found per query through the inverse index."""

import numpy as np

from recsys_core.algorithms.similarity import EVIDENCE, IMPUTED, columns_of, compare
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import kernel, wide
from recsys_core.ranking.request import Request
from recsys_core.state.audiences import LENGTH, audience_of
from recsys_core.state.layout import FIELDS, GAP, OTHER_SQUARES, OWN, OWN_SQUARES, PRODUCTS, RATERS, USERS
from recsys_core.state.memory import ADDRESS, prefetch
from recsys_core.state.sums import RATED


@kernel
def _sum_shared(table: Array, window: Array, places: Array, users: Array, found: int, sums: Array) -> int:
    """Add to `users`, after the first `found`, all who share an item; `sums` gets a column for each."""
    for index in range(found):
        places[users[index]] = index + 1
    for index in range(len(window)):
        members, length = audience_of(table, wide(window[index].item))
        a = float(window[index].value)
        following = table[window[min(index + 1, len(window) - 1)].item, ADDRESS]
        for position in range(length):
            prefetch(following + position * 8)
            user, b = np.uint32(members[2 * position]), float(members[2 * position + 1])
            if not places[user]:
                users[found] = user
                found += 1
                places[user] = found
            column = np.uint32(places[user] - 1)
            sums[USERS, column] += 1
            if a != INTERACTION and b != INTERACTION:
                sums[RATERS, column] += 1
                sums[GAP, column] += b - a
                sums[OWN, column] += a
                sums[OWN_SQUARES, column] += a * a
                sums[OTHER_SQUARES, column] += b * b
                sums[PRODUCTS, column] += a * b
    for index in range(found):
        places[users[index]] = 0
    return found


def user_similarities(request: Request, measure: int, shrinkage: float = 0.0) -> tuple[Array, Array]:
    """Other users and their similarity to the request's, which is NaN where it is undefined."""
    model, window, (_, ratings) = request.context.model, request.window, request.ratings()
    shared = window if EVIDENCE[measure] == USERS else window[window["value"] != INTERACTION]
    windows, table = model.sums.user_windows, model.audiences.table
    # The imputed distance is defined between any two raters, even if they share nothing.
    raters = np.flatnonzero(windows[:, RATED]) if measure == IMPUTED and len(ratings) else ()
    room = min(len(raters) + int(table[shared["item"], LENGTH].sum()), len(model.users))
    users, sums = np.empty(room, np.int32), np.zeros((FIELDS, room))
    users[: len(raters)] = raters
    found = _sum_shared(table, shared, request.context.user_places, users, len(raters), sums)

    users, out = users[:found], np.empty(found)
    own = np.array([len(window), len(ratings), ratings.sum(), np.square(ratings).sum()])
    compare(measure, sums, own, columns_of(windows, users, measure), model.sums.rated_items, shrinkage, out)
    out[users == request.user] = np.nan
    return users, out
