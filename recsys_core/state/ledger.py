"""What the events said: histories, the catalogue and who was forgotten. All statistics follow from it."""

import os
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from recsys_core.arrays import Array, offsets_of
from recsys_core.batch import FORGET, Batch
from recsys_core.compiled import long_kernel
from recsys_core.config import Config
from recsys_core.state.catalog import Catalog
from recsys_core.state.changes import Comparer, PairWork
from recsys_core.state.clock import Clock
from recsys_core.state.histories import FACTS, RECORD, Histories, release_replaced
from recsys_core.state.ids import Ids
from recsys_core.state.layout import Bounds


def user_digest(salt: bytes, user_id: str) -> bytes:
    """All that is kept of a forgotten user's id."""
    return blake2b(user_id.encode(), key=salt, digest_size=16).digest()


@dataclass(frozen=True, slots=True)
class Changes:
    """What one batch changed. The numbers in it hold until the next batch."""

    user_ids: list[str]
    users: Array
    facts_before: Array  # how many facts each of those users had
    facts_kept: Array  # and how many of the first are unchanged
    erased: list[str]  # users named by a forget_user
    first_new_item: int
    catalog: list[int]  # items named by a catalogue event
    moves: Array
    pairs: PairWork


class Ledger:
    def __init__(self, config: Config, salt: bytes | None = None) -> None:
        self.config = config
        self.salt = salt or os.urandom(16)
        self.users = Ids()
        self.items = Ids()
        self.histories = Histories()
        self.catalog = Catalog()
        self.forgotten: dict[bytes, int] = {}  # a user's digest, and the time up to which they are erased
        self.clock = Clock()
        self.bounds = Bounds()
        self._comparer = Comparer(config.max_history)

    def apply(self, batch: Batch, pairs: bool = True) -> Changes:
        """Take in a batch. Without `pairs`, the work for the pair statistics is not listed."""
        first_new_item = len(self.items)
        users, items = self.users.add(batch.users), self.items.add(batch.items)
        catalog = self._merge_catalog(batch)
        self.histories.reserve(len(self.users))
        self.bounds = self.bounds.widened(batch.value)
        erased, cutoffs = self._cutoffs(batch)
        self.clock.observe(batch, self.users.keys.take(users), self.items.keys.take(items))

        events, offsets = _by_user(batch, items)
        before, kept = self.histories.merge(users, events, offsets, cutoffs, len(self.items))
        after = self.histories.table.take(users, axis=0)
        # Tasks of like length then follow each other in a row, which the processor predicts far better.
        order = (offsets[1:] - offsets[:-1]).argsort()
        lines = users.take(order), before.take(order, axis=0), after.take(order, axis=0)
        moves, work = self._comparer.compare(*lines, self.bounds, len(self.items), pairs)
        release_replaced(before, after)
        for user in users[after[:, FACTS] == 0].tolist():
            self.users.remove(user)
        return Changes(
            batch.users, users, before[:, FACTS], kept, erased, first_new_item, catalog, moves, work
        )

    def _merge_catalog(self, batch: Batch) -> list[int]:
        ids = list(dict.fromkeys(event.item_id for event in batch.catalog))
        numbers: list[int] = self.items.add(ids).tolist() if ids else []
        self.catalog.reserve(len(self.items))
        for event in batch.catalog:
            self.catalog.merge(self.items.numbers[event.item_id], event)
        return numbers

    def _cutoffs(self, batch: Batch) -> tuple[list[str], Array]:
        """Record the batch's forgettings. Returns who they name, and each user's time of forgetting or -1."""
        erased = {}
        for row in (batch.value == FORGET).nonzero()[0].tolist():
            user_id = batch.users[batch.user[row]]
            erased[user_id] = digest = user_digest(self.salt, user_id)
            self.forgotten[digest] = max(self.forgotten.get(digest, -1), int(batch.time[row]))
        if not self.forgotten:
            return [], np.full(len(batch.users), -1)
        times = [self.forgotten.get(user_digest(self.salt, user_id), -1) for user_id in batch.users]
        return list(erased), np.array(times, np.int64)


@long_kernel
def _deal(user: Array, item: Array, value: Array, time: Array, items: Array, at: Array, out: Array) -> None:
    for row in range(len(user)):
        event = out[at[user[row]]]
        at[user[row]] += 1
        event.item = 0 if value[row] == FORGET else items[item[row]]
        event.value, event.time = value[row], time[row]


def _by_user(batch: Batch, items: Array) -> tuple[Array, Array]:
    """The events ordered by user, time and arrival, and where each user's start."""
    order = batch.time.argsort(kind="stable")
    offsets = offsets_of(np.bincount(batch.user, minlength=len(batch.users)))
    events = np.empty(len(order), RECORD)
    user, item, value, time = (each.take(order) for each in (batch.user, batch.item, batch.value, batch.time))
    _deal(user, item, value, time, items, offsets.copy(), events)
    return events, offsets
