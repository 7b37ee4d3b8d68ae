"""Array types and small array helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def grown(array: Array, length: int) -> Array:
    """`array` with room for `length` rows. New rows are zero, and growth is geometric."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def offsets_of(lengths: Array) -> Array:
    """Where each of some runs starts when they lie end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets
