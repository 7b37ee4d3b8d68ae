"""The statistics straight from their definitions, in plain NumPy, as a check on the incremental route.

It shares no code with the kernels. Memory is in proportion to the histories, never to the pairs.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from recsys_core.arrays import Array, offsets_of
from recsys_core.batch import DELETE, INTERACTION
from recsys_core.state import layout
from recsys_core.state.layout import FIELDS, STEP_WEIGHTS

PIECE = 2**19  # pairs of entries that are laid out at once


def current_entries(user: Array, item: Array, value: Array, time: Array) -> tuple[Array, Array, Array]:
    """Each user's items and values, oldest first, from stored facts: at most one of each kind for an item."""
    order = np.lexsort((time, user))
    user, item, value, time = user[order], item[order], value[order], time[order]
    keys, group = np.unique(user.astype(np.int64) << 32 | item, return_inverse=True)
    deleted_at = np.full(len(keys), -1)
    deleted_at[group[value == DELETE]] = time[value == DELETE]
    live = np.flatnonzero((value != DELETE) & (time > deleted_at[group]))

    # An item stands where its last fact does, and has the rating if there is one.
    place, entry_value = np.full(len(keys), -1), np.full(len(keys), INTERACTION, value.dtype)
    np.maximum.at(place, group[live], live)
    ratings = live[value[live] != INTERACTION]
    entry_value[group[ratings]] = value[ratings]
    last = np.sort(place[place >= 0])
    return user[last], item[last], entry_value[group[last]]


def in_window(user: Array, max_history: int) -> Array:
    """Which entries are among their user's newest."""
    newest: Array = user.searchsorted(user, "right") - np.arange(len(user)) <= max_history
    return newest


def item_sums(item: Array, value: Array, n_items: int) -> Array:
    """For each item: users, raters, and the sums of the ratings and of their squares."""
    rated = value != INTERACTION
    rating = np.where(rated, value, 0).astype(np.int64)
    sums = np.zeros((n_items, 4), np.int64)
    np.add.at(sums, item, np.column_stack([np.ones_like(rating), rated, rating, rating * rating]))
    return sums


class PairSums:
    """The sums of each pair of items (a, b) with b < a, over entries that are all within their windows."""

    def __init__(self, user: Array, item: Array, value: Array, n_items: int) -> None:
        # With each user's entries sorted by item, an entry's partners are those before it.
        order = np.lexsort((item, user))
        self._item, self._position = item[order].astype(np.int64), order
        self._rated = value[order] != INTERACTION
        self._rating = np.where(self._rated, value[order], 0).astype(np.int64)
        self._first = user.searchsorted(user)
        self._partners = np.arange(len(user)) - self._first
        self._by_item = self._item.argsort(kind="stable")
        self._row_starts = offsets_of(np.bincount(item, minlength=n_items))
        self._work = offsets_of(self._partners[self._by_item])[self._row_starts]
        self._n_items = n_items

    def pieces(self) -> Iterator[tuple[Array, Array]]:
        """Keys (a << 32 | b) in ascending order, and the nine sums of each with ratings in thousandths."""
        cuts = self._work.searchsorted(np.arange(0, self._work[-1], PIECE))
        for low, high in pairwise(sorted({*cuts.tolist(), self._n_items})):
            yield self._rows(low, high)

    def _rows(self, low: int, high: int) -> tuple[Array, Array]:
        own = self._by_item[self._row_starts[low] : self._row_starts[high]]
        count = self._partners[own]
        other = np.arange(count.sum()) + np.repeat(self._first[own] - offsets_of(count)[:-1], count)
        cell = np.repeat((self._item[own] - low) * high, count) + self._item[other]
        if (high - low) * high <= len(cell):
            cells = np.arange((high - low) * high)
        else:
            cells, cell = np.unique(cell, return_inverse=True)
        sums = np.zeros((FIELDS, len(cells)), np.int64)
        sums[layout.USERS] = np.bincount(cell, minlength=len(cells))

        steps = self._position[other] - np.repeat(self._position[own], count)
        near = np.flatnonzero(abs(steps) < len(STEP_WEIGHTS))
        direction = np.where(steps[near] > 0, layout.AFTER, layout.BEFORE)
        np.add.at(sums, (direction, cell[near]), STEP_WEIGHTS[abs(steps[near])])

        a, both = np.repeat(self._rating[own], count), np.repeat(self._rated[own], count) & self._rated[other]
        if not both.all():
            a, other, cell = a[both], other[both], cell[both]
        b = self._rating[other]
        sums[layout.RATERS] = np.bincount(cell, minlength=len(cells))
        np.add.at(sums[layout.GAP], cell, b - a)
        np.add.at(sums[layout.OWN], cell, a)
        np.add.at(sums[layout.OWN_SQUARES], cell, a * a)
        np.add.at(sums[layout.OTHER_SQUARES], cell, b * b)
        np.add.at(sums[layout.PRODUCTS], cell, a * b)

        found = np.flatnonzero(sums[layout.USERS])
        return (cells[found] // high + low) << 32 | cells[found] % high, sums[:, found]
