"""Which events a recommender learns first, and which of the rest it is tested on."""

from dataclasses import dataclass

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, Batch


@dataclass(frozen=True, slots=True)
class Split:
    """The rows before `cut` are learnt first. In a `replay` the rest follow, each after its test."""

    events: Batch
    cut: int
    replay: bool

    @classmethod
    def by_time(cls, batch: Batch, test_share: float, random: np.random.Generator) -> "Split":
        # Ties are shuffled: files often list a user's items by id, which would give the next one away.
        shuffled = random.permutation(len(batch.time))
        order = shuffled[batch.time[shuffled].argsort(kind="stable")]
        return cls(batch.take(order, catalog=True), round(len(order) * (1 - test_share)), replay=True)

    @classmethod
    def holding_out(cls, batch: Batch, held: Array) -> "Split":
        """`held` is true for the rows to test on."""
        return cls(batch.take(held.argsort(kind="stable"), catalog=True), int((~held).sum()), replay=False)

    def rating_rows(self) -> Array:
        """The test rows that rate an item which is new to the user."""
        rows = self._new_rows()
        ratings: Array = rows[self.events.value[rows] < INTERACTION]
        return ratings

    def liked_rows(self, bar: float) -> Array:
        """The test rows where a known user takes up a new item, and rates it at least `bar` if at all."""
        rows, events = self._new_rows(), self.events
        first_row = np.full(len(events.users), len(events.user))
        np.minimum.at(first_row, events.user, np.arange(len(events.user)))
        known = first_row[events.user[rows]] < (rows if self.replay else self.cut)
        liked: Array = rows[known & (events.value[rows] >= bar)]
        return liked

    def _new_rows(self) -> Array:
        # Lists leave out what the user has, so a repeat could never be a hit.
        events = self.events
        first = np.unique(events.user.astype(np.int64) << 32 | events.item, return_index=True)[1]
        return np.sort(first[(first >= self.cut) & (events.value[first] <= INTERACTION)])


def sample(rows: Array, size: int, random: np.random.Generator) -> Array:
    """Up to `size` of the rows, in order."""
    return np.sort(random.choice(rows, min(size, len(rows)), replace=False))
