"""The pair statistics: a row for each item, and in it a cell for each item that shares a user."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.compiled import kernel
from recsys_core.state.changes import PairWork
from recsys_core.state.layout import FIELDS, Bounds, Layouts
from recsys_core.state.memory import BlockTable
from recsys_core.state.pair_updates import add_tasks
from recsys_core.state.rows import COLUMNS, amount, field_of, find, row_of


@kernel
def _read_cell(table: Array, a: int, b: int, out: Array) -> None:
    row = row_of(table, a)
    slot = find(row, b)
    for field in range(FIELDS if slot >= 0 else 0):
        out[field] = amount(field_of(row, field), slot)


class PairTable(BlockTable):
    """Both (a, b) and (b, a) are held, so that a query reads whole rows. See `rows.py` for reading."""

    def __init__(self, signed: bool = False) -> None:
        """A `signed` table holds the difference that some work makes."""
        super().__init__(COLUMNS)
        self.size = 0  # directed pairs
        self.moved = 0  # slots of the rows that took a new block, and so left a hole
        self._signed = signed
        self._layouts = Layouts(Bounds(), 0, signed)

    def layouts(self, bounds: Bounds, n_items: int, users: Array, raters: Array) -> Array:
        key = (bounds, max(16, (n_items.bit_length() + 3) // 4 * 4), self._signed)
        if key != self._layouts.key:
            self._layouts = Layouts(*key)
        return self._layouts.choose(users, raters)

    def add(self, work: PairWork, part: Array | slice, rows: Array, users: Array, raters: Array) -> None:
        """Do part of the work in these rows, given the most users and raters of each, before or after."""
        layouts = self.layouts(work.bounds, work.n_items, users, raters)
        starts, ends = work.offsets[:-1][part], work.offsets[1:][part]
        scratch = np.empty(2 * work.n_items, np.int32)
        growth, moved = add_tasks(
            self.table,
            rows,
            layouts,
            starts,
            ends,
            work.tasks,
            work.entry_items,
            work.entry_values,
            work.n_items,
            scratch,
            not self._signed,
        )
        self.size += growth
        self.moved += moved

    def cell(self, a: int, b: int) -> Array:
        """The nine sums of `layout.py`, with ratings in thousandths."""
        out = np.zeros(FIELDS)
        _read_cell(self.table, a, b, out)
        return out
