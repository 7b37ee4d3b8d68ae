"""Counts and rating sums for each item and user, and over all of them."""

from collections import Counter

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel

# The columns of `items`, `item_windows` and `user_windows`. Ratings are in thousandths.
COUNT, RATED, TOTAL, SQUARES = range(4)


@helper
def _add(sums: Array, row: int, value: int, sign: int) -> int:
    """Returns 1 if the row gained its first rating, and -1 if it lost its last."""
    sums[row, COUNT] += sign
    if value == INTERACTION:
        return 0
    had = sums[row, RATED] > 0
    sums[row, RATED] += sign
    sums[row, TOTAL] += sign * value
    sums[row, SQUARES] += sign * value * value
    return int(sums[row, RATED] > 0) - int(had)


@long_kernel
def _tally(moves: Array, items: Array, item_windows: Array, user_windows: Array) -> tuple[int, int, int]:
    entries = rated_items = rating_users = 0
    for index in range(len(moves)):
        move = moves[index]
        _add(items, move.item, move.value, move.listed)
        entries += move.listed
        rated_items += _add(item_windows, move.item, move.value, move.paired)
        rating_users += _add(user_windows, move.user, move.value, move.paired)
    return entries, rated_items, rating_users


class Sums:
    def __init__(self) -> None:
        self.items: Array = np.zeros((0, 4), np.int64)  # over whole histories
        self.item_windows: Array = np.zeros((0, 4), np.int64)  # over windows, like the pair statistics
        self.user_windows: Array = np.zeros((0, 4), np.int64)
        self.entries = 0
        self.rated_items = 0  # that have a rating in some window
        self.rating_users = 0
        self.ratings = 0
        self.rating_total = 0
        self.rating_squares = 0
        self.histogram: Counter[int] = Counter()  # of the current ratings
        self.rating_range: tuple[int, int] | None = None

    def reserve(self, n_users: int, n_items: int) -> None:
        self.items = grown(self.items, n_items)
        self.item_windows = grown(self.item_windows, n_items)
        self.user_windows = grown(self.user_windows, n_users)

    def apply(self, moves: Array) -> None:
        entries, items, users = _tally(moves, self.items, self.item_windows, self.user_windows)
        self.entries += entries
        self.rated_items += items
        self.rating_users += users
        self._count_ratings(moves)

    def _count_ratings(self, moves: Array) -> None:
        rated = (moves["value"] < INTERACTION) & (moves["listed"] != 0)
        codes = Counter((moves["value"] * 2 + (moves["listed"] > 0))[rated].tolist())
        for code, count in codes.items():
            value, change = code >> 1, count if code & 1 else -count
            self.ratings += change
            self.rating_total += change * value
            self.rating_squares += change * value * value
            self.histogram[value] += change
            if not self.histogram[value]:
                del self.histogram[value]
        known = self.rating_range or ()
        if all(value in self.histogram for value in known):
            values = [*known, *(code >> 1 for code in codes if code >> 1 in self.histogram)]
        else:
            values = list(self.histogram)
        self.rating_range = (min(values), max(values)) if values else None
