"""How much evidence a predicted rating needs to be listed."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.compiled import kernel
from recsys_core.ranking.request import Request

SHARE_OF_BEST = 0.3


@kernel
def _best_of_others(items: Array, support: Array, own: Array, places: Array) -> float:
    best = 0.0
    for index in range(len(own)):
        places[own[index].item] = 1
    for index in range(len(items)):
        if support[index] > best and not places[items[index]]:
            best = support[index]
    for index in range(len(own)):
        places[own[index].item] = 0
    return best


def supported(request: Request, items: Array, support: Array) -> Array:
    """The positions of the items that reach `min_support`.

    By default that is 30% of the best support of any item that the user does not have, so it suits
    data of any size. Filters play no part in it, so they never reorder a list.
    """
    needed = request.min_support or SHARE_OF_BEST * _best_of_others(
        items, support, request.entries, request.context.item_places
    )
    return np.flatnonzero(support >= needed)
