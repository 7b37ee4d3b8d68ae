"""Keeping the five stored tables in step with a ledger."""

import time
from collections.abc import Iterator

import numpy as np
import orjson

from recsys_core.arrays import offsets_of
from recsys_core.batch import Batch
from recsys_core.state.cells import Cells, delta_cells
from recsys_core.state.changes import PairWork
from recsys_core.state.ledger import Ledger, user_digest
from recsys_core.state.snapshot import changed_tails
from streams.store.draft import Draft
from streams.store.kinds import CATALOG, FORGOTTEN, HISTORIES, ITEMS, PAIRS, user_keys
from streams.store.tables import TableWriter

PART_WORK = 1_000_000  # cells, of both directions, that are worked out at once


class LedgerTables:
    def __init__(self, draft: Draft, ledger: Ledger) -> None:
        self._ledger = ledger
        self._items = TableWriter(ITEMS, draft)
        self._catalog = TableWriter(CATALOG, draft)
        self._histories = TableWriter(HISTORIES, draft)
        self._forgotten = TableWriter(FORGOTTEN, draft)
        self._pairs = TableWriter(PAIRS, draft)
        self._all = (self._items, self._catalog, self._histories, self._forgotten, self._pairs)

    def add(self, batch: Batch) -> list[str]:
        """Apply a batch, and put what it changed in the draft. Returns the users that it forgets."""
        ledger = self._ledger
        changes = ledger.apply(batch)
        new = changes.first_new_item
        self._items.add(dict(enumerate(ledger.items.texts[new:], new)))
        self._catalog.add({item: self._catalog_text(item) for item in sorted(changes.catalog)})
        tails = changed_tails(ledger, changes)
        self._histories.add(HISTORIES.in_order(tails))
        if changes.erased:
            digests = [user_digest(ledger.salt, user_id) for user_id in changes.erased]
            self.add_forgotten({digest: ledger.forgotten[digest] for digest in digests})
            self._histories.purge(user_keys(list(set(changes.erased).intersection(tails.user_ids))))
        if ledger.users.numbers:
            for cells in _cells(changes.pairs):
                self._pairs.add(cells)
        else:
            self._pairs.clear()  # they would come to nothing, but only as they are merged
        return changes.erased

    def add_forgotten(self, times: dict[bytes, int]) -> None:
        self._forgotten.add(FORGOTTEN.from_times(times))

    def compact(self, seconds: float) -> bool:
        """Merge what is due, for about so much CPU time. True if that was all."""
        deadline = time.thread_time() + seconds
        for table in self._all:
            for merge in table.due():
                if time.thread_time() > deadline:
                    return False
                merge()
        return True

    def clear(self) -> None:
        for table in self._all:
            table.clear()

    def _catalog_text(self, item: int) -> str:
        entry = self._ledger.catalog.entries[item]
        return orjson.dumps(entry.fields(self._ledger.items.texts[item])).decode()


def _cells(work: PairWork) -> Iterator[Cells]:
    """What some work adds to the pairs, in parts of bounded size and in the order of their keys."""
    reach = offsets_of(work.tasks["end"] - work.tasks["start"])[work.offsets]
    order = work.items.argsort()
    part = np.empty(len(order), np.int64)
    part[order] = np.minimum(np.diff(reach), work.n_items)[order].cumsum() // PART_WORK
    for number in np.unique(part).tolist():
        yield delta_cells(work, part == number)
