"""Pair statistics as plain columns, each unordered pair once: the form in which they are stored."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from recsys_core.arrays import Array
from recsys_core.compiled import long_kernel, wide
from recsys_core.state.changes import PairWork
from recsys_core.state.layout import (
    FIELDS,
    ONES,
    POWERS,
    WORDS,
    mirror,
)
from recsys_core.state.memory import address_of, int64s, prefetch
from recsys_core.state.model import Model
from recsys_core.state.pair_updates import CELLS_AHEAD, DENSE_FROM, fetch_cell
from recsys_core.state.pairs import PairTable
from recsys_core.state.rows import (
    COLUMNS,
    DENSE,
    LAYOUT,
    LIVE,
    SPAN,
    USED,
    add_to,
    claim,
    count,
    field_of,
    holds_anything,
    item_at,
    keys_of,
    plane_of,
    rebuild,
    row_of,
)
from recsys_core.state.sums import COUNT, RATED


@dataclass(frozen=True, slots=True)
class Cells:
    """Cells of row a for item b, with b < a, sorted by a and then b. Any integer dtypes will do."""

    unit: int  # of the ratings in the sums, in thousandths
    a: Array
    b: Array
    sums: Sequence[Array]  # the nine fields of `layout.py`

    def __len__(self) -> int:
        return len(self.a)

    def take(self, which: Array | slice) -> "Cells":
        return Cells(self.unit, self.a[which], self.b[which], [column[which] for column in self.sums])

    def in_unit(self, unit: int) -> Sequence[Array]:
        """The sums in another unit, which must divide the ratings behind them."""
        if unit == self.unit:
            return self.sums
        shared = math.gcd(unit, self.unit)
        return [
            column.astype(np.int64) // (unit // shared) ** power * (self.unit // shared) ** power
            for column, power in zip(self.sums, POWERS, strict=True)
        ]


def narrowed(column: Array) -> Array:
    """The column in the smallest integer dtype that holds it."""
    low, high = int(column.min(initial=0)), int(column.max(initial=0))
    dtype = np.min_scalar_type(min(low, -high - 1) if low or high >= 2**32 else high)
    return column.astype(dtype, copy=False)


@long_kernel
def _list_cells(table: Array, rows: Array, items: Array, keys: Array, slots: Array) -> int:
    found = 0
    for index in range(len(rows)):
        row, a = row_of(table, wide(rows[index])), wide(items[index])
        row_keys = keys_of(row)
        for slot in range(min(a, row[SPAN]) if row[DENSE] else row[SPAN]):
            b = slot if row[DENSE] else item_at(row_keys, slot)
            keys[found], slots[found] = index << 32 | b, slot
            found += (b < a) & holds_anything(row, slot)
    return found


@long_kernel
def _read_sums(table: Array, rows: Array, ends: Array, slots: Array, out: Array) -> None:
    start = 0
    for index in range(len(rows)):
        row = row_of(table, wide(rows[index]))
        for number in range(FIELDS):
            field = field_of(row, number)
            for cell in range(start, ends[index]):
                out[number, cell] = count(field, wide(slots[cell]))
        start = ends[index]


def delta_cells(work: PairWork, which: Array | None = None) -> Cells:
    """What some work adds to the rows `work.items[which]` (a mask; all by default). It needs no model.

    It takes about 100 bytes for each cell of the answer, so do large work a part at a time.
    """
    part = np.arange(len(work.items)) if which is None else which.nonzero()[0]
    part = part[work.items[part].argsort()]
    items, rows = work.items[part], np.arange(len(part), dtype=np.int32)
    tasks = work.offsets[part + 1] - work.offsets[part]  # each adds to a cell at most once
    pairs = PairTable(signed=True)
    pairs.reserve(len(part))
    pairs.add(work, part, rows, tasks, tasks if work.bounds.low <= work.bounds.high else 0 * tasks)

    room = int(np.where(pairs.table[:, DENSE], items, pairs.table[:, USED]).sum()) + 1
    keys, slots = np.empty(room, np.int64), np.empty(room, np.int32)
    found = _list_cells(pairs.table, rows, items, keys, slots)
    keys, slots = keys[:found], slots[:found]
    if not pairs.table[:, DENSE].all():
        order = keys.argsort()
        keys, slots = keys[order], slots[order]
    sums = np.empty((FIELDS, found), np.int64)
    _read_sums(pairs.table, rows, keys.searchsorted((rows + np.int64(1)) << 32), slots, sums)
    return Cells(work.bounds.unit, items[keys >> 32], keys.astype(np.int32), [*map(narrowed, sums)])


@long_kernel
def _add_at(totals: Array, places: Array, amounts: Array) -> None:
    """NumPy's own would hold the GIL, and so hold up queries."""
    for index in range(len(places)):
        totals[places[index]] += amounts[index]


def sum_cells(parts: Sequence[Cells]) -> Cells:
    """The sum of one or more sets of cells, without those that come to nothing."""
    if len(parts) == 1:
        return parts[0]
    unit = math.gcd(*(part.unit for part in parts))
    keys = np.concatenate([part.a.astype(np.int64) << 32 | part.b for part in parts])
    order = keys.argsort(kind="stable")  # merges the sorted runs
    keys = keys[order]
    first = np.ones(len(keys), np.bool_)
    first[1:] = keys[1:] != keys[:-1]
    place = np.empty(len(keys), np.int64)
    place[order], keys = first.cumsum() - 1, keys[first]
    sums = np.zeros((FIELDS, len(keys)), np.int64)
    for total, columns in zip(sums, zip(*(part.in_unit(unit) for part in parts), strict=True), strict=True):
        _add_at(total, place, np.concatenate(columns, dtype=np.int64))
    cells = Cells(unit, (keys >> 32).astype(np.int32), keys.astype(np.int32), [*map(narrowed, sums)])
    nonzero = np.logical_or.reduce([column != 0 for column in cells.sums])
    return cells if nonzero.all() else cells.take(nonzero)


@long_kernel
def _make_rows(table: Array, layouts: Array, degrees: Array) -> None:
    for item in range(len(degrees)):
        if degrees[item]:
            row, dense = row_of(table, item), degrees[item] >= len(degrees) * DENSE_FROM
            # A tighter fit than in a row that has just grown, since most rows will never grow.
            rebuild(row, layouts[item, int(dense)], degrees[item] - degrees[item] // 10, len(degrees))
            row[LIVE] = degrees[item]


@long_kernel
def _write_cells(table: Array, rows: Array, others: Array, sums: Array) -> None:
    for cell in range(len(rows)):
        # In the mirrored half each cell is in another row: first its line is fetched, and then the cell.
        near, far = min(cell + CELLS_AHEAD, len(rows) - 1), min(cell + 2 * CELLS_AHEAD, len(rows) - 1)
        prefetch(address_of(table) + wide(rows[far]) * COLUMNS * 8)
        fetch_cell(row_of(table, wide(rows[near])), wide(others[near]))
        row, other = row_of(table, wide(rows[cell])), wide(others[cell])
        slot = other if row[DENSE] else claim(row, keys_of(row), other)
        for word in range(int64s(row[LAYOUT])[WORDS]):
            one, packed = int64s(row[LAYOUT] + (ONES + word * FIELDS) * 8), 0
            for field in range(FIELDS):
                packed += one[field] * sums[field, cell]
            add_to(plane_of(row, word), slot, packed)


def load_cells(model: Model, blocks: Iterable[Cells]) -> None:
    """Fill the empty pair table of a restored model. Each pair is in one block, with its whole sums."""
    n_items, pairs = len(model.items), model.pairs
    held, degrees = list(blocks), np.zeros(n_items, np.int64)
    for cells in held:
        if len(cells) and (cells.b.min() < 0 or cells.a.max() >= n_items or (cells.b >= cells.a).any()):
            raise ValueError("the stored pairs name items that do not exist")
        np.add.at(degrees, cells.a, 1)
        np.add.at(degrees, cells.b, 1)
    windows = model.sums.item_windows[:n_items]
    pairs.reserve(n_items)
    _make_rows(
        pairs.table, pairs.layouts(model.bounds, n_items, windows[:, COUNT], windows[:, RATED]), degrees
    )
    pairs.size = int(degrees.sum())
    while held:
        cells = held.pop()
        for start in range(0, len(cells), 2**15):  # pieces that stay in the cache
            piece = cells.take(slice(start, start + 2**15))
            a, b = piece.a.astype(np.int32), piece.b.astype(np.int32)
            sums = np.array(piece.in_unit(model.bounds.unit), np.int64)
            _write_cells(pairs.table, a, b, sums)
            mirror(sums)
            _write_cells(pairs.table, b, a, sums)
