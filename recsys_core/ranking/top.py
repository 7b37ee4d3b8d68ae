"""The best few of many scores, in an order that is the same on every worker."""

from typing import NamedTuple

import numpy as np

from recsys_core.arrays import Array
from recsys_core.compiled import helper, kernel, routine

DECIMALS = 9
GRAIN = 10.0**-DECIMALS
_GRAINS = 10.0**DECIMALS


class Scores(NamedTuple):
    """Distinct item numbers (int32) with their scores (float64). An item that scores NaN is left out."""

    items: Array
    values: Array
    ordered: bool = False  # already filtered, tidy and best first


@helper
def tidy(score: float) -> float:
    """Rounded, so that sums taken in another order still tie."""
    return float(np.rint(score * _GRAINS) / _GRAINS + 0.0)


@helper
def _below(score: float, number: int, other_score: float, other: int, keys: Array) -> bool:
    return bool(score < other_score or (score == other_score and keys[number] < keys[other]))


@routine
def _replace_worst(best: Array, scores: Array, size: int, number: int, score: float, keys: Array) -> None:
    """The first `size` of `best` and `scores` are a heap with the worst at its root."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and _below(scores[child + 1], best[child + 1], scores[child], best[child], keys):
            child += 1
        if not _below(scores[child], best[child], score, number, keys):
            break
        best[place], scores[place] = best[child], scores[child]
        place, child = child, 2 * child + 1
    best[place], scores[place] = number, score


@kernel
def select(
    numbers: Array, values: Array, keys: Array, marks: Array, low: int, high: int, best: Array, scores: Array
) -> int:
    """Fill `best` and `scores`, best first, from those whose mark is in low..high. Returns how many."""
    size, found = len(best), 0
    for place in range(size):
        best[place], scores[place] = 0, -np.inf
    for index in range(len(numbers) if size else 0):
        if values[index] + GRAIN >= scores[0] and low <= marks[numbers[index]] < high:
            number, score = numbers[index], tidy(values[index])
            if -np.inf < score < np.inf and _below(scores[0], best[0], score, number, keys):
                _replace_worst(best, scores, size, number, score, keys)
                found += 1
    for last in range(size - 1, 0, -1):
        number, score = best[last], scores[last]
        best[last], scores[last] = best[0], scores[0]
        _replace_worst(best, scores, last, number, score, keys)
    return min(found, size)


def top(scores: Scores, count: int, keys: Array, marks: Array, low: int, high: int) -> Scores:
    """The best `count` of those whose mark is in low..high. The higher key wins a tie."""
    size = min(count, len(scores.items))
    best, values = np.empty(size, np.int32), np.empty(size)
    found = select(scores.items, scores.values, keys, marks, low, high, best, values)
    return Scores(best, values, True) if found == size else Scores(best[:found], values[:found], True)
