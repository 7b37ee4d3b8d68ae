"""The kernel that adds a batch's tasks to the rows of pair statistics."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel
from recsys_core.state.layout import (
    AFTER,
    BEFORE,
    FIELDS,
    GAP,
    KEY_BITS,
    ONES,
    OTHER_SQUARES,
    OWN,
    OWN_SQUARES,
    PRODUCTS,
    RATERS,
    STEP_WEIGHTS,
    USERS,
    WORDS,
)
from recsys_core.state.memory import ADDRESS, Pointer, address_of, int32s, int64s, release
from recsys_core.state.rows import (
    CAPACITY,
    COLUMNS,
    DENSE,
    FULL_LOAD,
    LAYOUT,
    LIVE,
    SPAN,
    USED,
    claim,
    keys_of,
    plane_of,
    rebuild,
    row_of,
)

# The share of the catalogue at which a row turns dense, and below which it turns back.
DENSE_FROM, DENSE_UNTIL = 0.6, 0.5


@helper
def _claim_all(row: Pointer, items: Pointer, length: int, skip: int, slots: Pointer) -> bool:
    """Find the items' slots in a hashed row. False if it filled up first."""
    keys, limit = keys_of(row), int(row[CAPACITY] * FULL_LOAD)
    for index in range(length):
        if index != skip:
            if row[USED] >= limit:
                return False
            slots[index] = claim(row, keys, np.int64(items[index]))
    return True


@helper
def _add_task(row: Pointer, task: Array, slots: Pointer, values: Pointer, own_value: int) -> None:
    layout = int64s(row[LAYOUT])
    length, own, sign = task["end"] - task["start"], task["own"] - task["start"], np.int64(task["sign"])
    for word in range(layout[WORDS]):
        plane, one = plane_of(row, word), int64s(row[LAYOUT] + (ONES + word * FIELDS) * 8)
        live, key_bits = 0, layout[KEY_BITS]
        if task["sequence"]:
            step = sign * (one[AFTER] if own < 0 else one[BEFORE])
            for index in range(length if step else 0):
                was = plane[slots[index]]
                plane[slots[index]] = now = was + step * STEP_WEIGHTS[abs(index - own)]
                live += int(now >> key_bits != 0) - int(was >> key_bits != 0)
        else:
            # With a fixed, what a pair adds to the word is a polynomial in b.
            a, rated = own_value, sign * (own_value != INTERACTION)
            unrated = sign * one[USERS]
            constant = unrated + rated * (one[RATERS] + a * (one[OWN] - one[GAP] + a * one[OWN_SQUARES]))
            linear, square = rated * (one[GAP] + a * one[PRODUCTS]), rated * one[OTHER_SQUARES]
            for index in range(length):
                if index != own:
                    b, was = np.int64(values[index]), plane[slots[index]]
                    now = was + (unrated if b == INTERACTION else constant + b * (linear + b * square))
                    plane[slots[index]] = now
                    live += int(now >> key_bits != 0) - int(was >> key_bits != 0)
        if word == 0:  # it holds USERS, so it is zero just when the cell is
            row[LIVE] += live


@helper
def _fit(row: Pointer, hashed: int, dense: int, was_dense: bool, n_items: int) -> None:
    """Give a row the form and size that suit what it now holds."""
    live = row[LIVE]
    if live == 0:
        release(row[ADDRESS])
        for column in range(COLUMNS):
            row[column] = 0
        return
    layout = dense if live >= n_items * (DENSE_UNTIL if was_dense else DENSE_FROM) else hashed
    if layout != row[LAYOUT] or (layout == hashed and row[CAPACITY] > 2 * live + 8):
        rebuild(row, layout, live, n_items)


@long_kernel
def add_tasks(
    table: Array,
    rows: Array,
    layouts: Array,
    starts: Array,
    ends: Array,
    tasks: Array,
    items: Array,
    values: Array,
    n_items: int,
    scratch: Array,
    lasting: bool,
) -> None:
    """Apply tasks[starts[i]:ends[i]] to rows[i]. Rows that are not `lasting` are left as they come out."""
    for index in range(len(rows)):
        row, hashed, dense = row_of(table, np.int64(rows[index])), layouts[index, 0], layouts[index, 1]
        work = 0
        for number in range(starts[index], ends[index]):
            work += tasks[number].end - tasks[number].start

        # Under heavy work a row is dense for the time being, which saves hashing and regrowing.
        was_dense = row[DENSE] != 0
        still_dense = was_dense and (row[CAPACITY] >= n_items or row[LIVE] >= n_items * DENSE_UNTIL)
        layout = dense if still_dense or work > 2 * row[LIVE] + n_items // 2 else hashed
        if layout != row[LAYOUT] or (layout == dense and row[CAPACITY] < n_items):
            rebuild(row, layout, row[LIVE] if row[LIVE] else work, n_items)
        if layout == dense:
            row[SPAN] = n_items

        for number in range(starts[index], ends[index]):
            task = tasks[number]
            slots = others = int32s(address_of(items) + task.start * 4)
            if layout == hashed:
                slots = int32s(address_of(scratch))
                while not _claim_all(row, others, task.end - task.start, task.own - task.start, slots):
                    rebuild(row, layout, row[USED] + (task.end - task.start) // 4, n_items)
            _add_task(row, task, slots, int32s(address_of(values) + task.start * 4), values[task.own])
        if lasting:
            _fit(row, hashed, dense, was_dense, n_items)
