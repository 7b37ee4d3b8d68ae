"""Cuts an import into a large head and small last pieces, each of which is sampled before it is applied."""

from collections.abc import Iterator

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import Batch

PIECE = 600  # events


def cut(batch: Batch, count: int, random: np.random.Generator) -> Iterator[Batch]:
    """A head and up to `count` pieces, which together leave the same state as the batch."""
    pieces = _newest(batch, count) or _some_users(batch, count, random)
    in_head = np.ones(len(batch.user), np.bool_)
    for rows in pieces:
        in_head[rows] = False
    yield batch.take(in_head, catalog=True)
    yield from map(batch.take, pieces)


def _newest(batch: Batch, count: int) -> list[Array]:
    """The newest rows in time order; none if the times do not say which those are."""
    size = count * PIECE
    rows = (batch.time >= np.partition(batch.time, -size)[-size]).nonzero()[0]
    if len(rows) > min(4 * size, len(batch.time) - 1):
        return []
    return np.split(rows[batch.time[rows].argsort(kind="stable")][-size:], count)


def _some_users(batch: Batch, count: int, random: np.random.Generator) -> list[Array]:
    """Whole users at random, since an undated file's last rows may be those of a few users or items."""
    users = random.permutation(len(batch.users))
    piece_of = np.empty(len(users), np.int64)
    piece_of[users] = np.bincount(batch.user, minlength=len(users))[users].cumsum() // PIECE
    rows = (piece_of < count)[batch.user].nonzero()[0]
    numbers = piece_of[batch.user[rows]]
    return [rows[numbers == number] for number in np.unique(numbers)]
