"""The kernel that adds a batch's tasks to the rows of pair statistics."""

from typing import Any

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel, wide
from recsys_core.state.layout import (
    AFTER,
    BEFORE,
    FIELDS,
    HALF_WORD,
    KEY_BITS,
    ONES,
    STEP_WEIGHTS,
    WORDS,
)
from recsys_core.state.memory import ADDRESS, Pointer, address_of, int32s, int64s, prefetch, release
from recsys_core.state.rows import (
    CAPACITY,
    COLUMNS,
    DENSE,
    FULL_LOAD,
    LAYOUT,
    LIVE,
    SPAN,
    USED,
    Plane,
    add_to,
    claim,
    fetch,
    home_of,
    keys_of,
    plane_of,
    rebuild,
    row_of,
)

# The share of the catalogue at which a row turns dense, and below which it turns back.
DENSE_FROM, DENSE_UNTIL = 0.7, 0.62

# Cells are fetched this far ahead of their turn, so that waiting for memory overlaps with the arithmetic.
CELLS_AHEAD, TASKS_AHEAD, ROWS_AHEAD = 16, 8, 3

Ones = tuple[int, ...]  # one for each field, in their order


@helper
def _task(tasks: Array, number: int) -> Any:
    return tasks[np.uint64(number)]  # unsigned, which spares the test for counting from the end


@helper
def _fetch(planes: tuple[Plane, Plane], slot: int) -> None:
    fetch(planes[0], slot)
    fetch(planes[1], slot)


@helper
def _two_planes(row: Pointer, word: int) -> tuple[Plane, Plane]:
    """An even word's plane, which is never short, and the next; or the same twice."""
    return (plane_of(row, word)[0], False), plane_of(row, min(word + 1, int64s(row[LAYOUT])[WORDS] - 1))


@helper
def fetch_cell(row: Pointer, item: int) -> None:
    """Of a row that has a block."""
    _fetch(_two_planes(row, wide(0)), item if row[DENSE] else home_of(item, row[CAPACITY]))


@helper
def _fetch_first(row: Pointer, tasks: Array, first: int, last: int, items: Pointer) -> None:
    """Ask for the cells with which the work on a row begins."""
    if row[ADDRESS] == 0:
        return
    for number in range(first, min(last, first + TASKS_AHEAD)):
        task = _task(tasks, number)
        for entry in range(task.start, min(task.end, task.start + CELLS_AHEAD)):
            fetch_cell(row, wide(items[entry]))


@helper
def _claim_all(row: Pointer, tasks: Array, first: int, last: int, items: Pointer, slots: Pointer) -> bool:
    """List the tasks' slots in a hashed row. False if it filled up first."""
    keys, planes, capacity, listed = keys_of(row), _two_planes(row, wide(0)), row[CAPACITY], 0
    for number in range(first, last):
        task = _task(tasks, number)
        for entry in range(task.start, task.end):
            slots[listed] = items[entry]
            listed += 1
    limit = int(capacity * FULL_LOAD)
    for index in range(listed):
        if row[USED] >= limit:
            return False
        _fetch(planes, home_of(wide(slots[min(index + CELLS_AHEAD, listed - 1)]), capacity))
        slots[index] = claim(row, keys, wide(slots[index]))
    return True


@helper
def _ones(row: Pointer, word: int) -> Ones:
    """What one of each field adds to a word. Past the last word, nothing."""
    if word == int64s(row[LAYOUT])[WORDS]:
        return 0, 0, 0, 0, 0, 0, 0, 0, 0
    one = int64s(row[LAYOUT] + (ONES + word * FIELDS) * 8)
    return one[0], one[1], one[2], one[3], one[4], one[5], one[6], one[7], one[8]


@helper
def _packed(one: Ones, a: int, b: int, sign: int) -> int:
    """What one user's pair adds to a word: a polynomial in b, whose terms the compiler works out once."""
    users, _, _, raters, gap, own, own_squares, other_squares, products = one
    rated = sign * (a != INTERACTION)
    constant = rated * (raters + a * (own - gap + a * own_squares))
    linear, square = rated * (gap + a * products), rated * other_squares
    # All bits set if b is a rating. A branch would be mispredicted in a history that mixes the two.
    return sign * users + ((constant + b * (linear + b * square)) & ((b - INTERACTION) >> 63))


@helper
def _add(plane: Pointer, slot: int, amount: int, sums: int) -> int:
    was = plane[slot]
    plane[slot] = was + amount
    return int((was + amount) & sums != 0) - int(was & sums != 0)


@helper
def _add_to_words(
    row: Pointer,
    word: int,
    half: np.bool_,
    tasks: Array,
    span: tuple[int, int],
    slots: Pointer,
    values: Pointer,
) -> int:
    """Update this word and the next, which may be a `half`.

    Returns the growth in cells where the first is not zero. A dense row's `slots` are the entries' items.
    """
    ones, next_ones, (first, last) = _ones(row, word), _ones(row, word + 1), span
    whole, (next_address, _) = _two_planes(row, word)
    plane, next_plane = int64s(whole[0]), (next_address, bool(half))
    planes = whole, next_plane
    sums, dense = -1 << int64s(row[LAYOUT])[KEY_BITS], row[DENSE]
    live = listed = 0
    for number in range(first, last):
        task = _task(tasks, number)
        start, length, sign, a = wide(task.start), task.end - task.start, wide(task.sign), wide(task.value)
        at = start if dense else listed
        listed += length
        if dense and number + TASKS_AHEAD < last:  # most tasks are for one or two cells
            coming = _task(tasks, number + TASKS_AHEAD)
            _fetch(planes, wide(slots[coming.start]))
            _fetch(planes, wide(slots[coming.end - 1]))
        if task.step:
            field = AFTER if task.step > 0 else BEFORE
            weight, next_weight = sign * ones[field], sign * next_ones[field]
            for index in range(length):
                slot, step = slots[at + index], STEP_WEIGHTS[abs(task.step + index)]
                live += _add(plane, wide(slot), weight * step, sums)
                add_to(next_plane, wide(slot), next_weight * step)
        else:
            for index in range(length):
                if index + CELLS_AHEAD < length:
                    _fetch(planes, wide(slots[at + index + CELLS_AHEAD]))
                slot, b = slots[at + index], wide(values[start + index])
                live += _add(plane, wide(slot), _packed(ones, a, b, sign), sums)
                add_to(next_plane, wide(slot), _packed(next_ones, a, b, sign))
    return live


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
) -> tuple[int, int]:
    """Apply tasks[starts[i]:ends[i]] to rows[i]. Rows that are not `lasting` are left as they come out.

    Returns the growth in cells, and the slots of the rows that moved to another block.
    """
    growth = moved = 0
    entry_items, entry_values = int32s(address_of(items)), int32s(address_of(values))
    for index in range(len(rows)):
        row, hashed, dense = row_of(table, wide(rows[index])), layouts[index, 0], layouts[index, 1]
        first, last, work = starts[index], ends[index], 0
        address, capacity, live = row[ADDRESS], row[CAPACITY], row[LIVE]
        later = index + ROWS_AHEAD
        if later < len(rows):
            _fetch_first(row_of(table, wide(rows[later])), tasks, starts[later], ends[later], entry_items)
            prefetch(address_of(table) + rows[min(later + ROWS_AHEAD, len(rows) - 1)] * COLUMNS * 8)
        for number in range(first, last):
            work += _task(tasks, number).end - _task(tasks, number).start

        # Under heavy work a row is dense for the time being, which saves hashing and regrowing.
        was_dense = row[DENSE] != 0
        still_dense = was_dense and (row[CAPACITY] >= n_items or row[LIVE] >= n_items * DENSE_UNTIL)
        layout = dense if still_dense or work > min(2 * row[LIVE] + n_items // 2, len(scratch)) else hashed
        if layout != row[LAYOUT] or (layout == dense and row[CAPACITY] < n_items):
            rebuild(row, layout, row[LIVE] if row[LIVE] else work, n_items)
        slots = entry_items if layout == dense else int32s(address_of(scratch))
        if layout == dense:
            row[SPAN] = n_items
        else:
            while not _claim_all(row, tasks, first, last, entry_items, slots):
                rebuild(row, layout, row[USED] + work // 4, n_items)

        # The first word holds USERS, so it is zero just when the cell is.
        for word in range(0, int64s(layout)[WORDS], 2):
            # Two calls, so that each is compiled without the test in its loops.
            if word + 1 == int64s(layout)[HALF_WORD]:
                grown = _add_to_words(row, word, np.True_, tasks, (first, last), slots, entry_values)
            else:
                grown = _add_to_words(row, word, np.False_, tasks, (first, last), slots, entry_values)
            row[LIVE] += grown if word == 0 else 0
        if lasting:
            _fit(row, hashed, dense, was_dense, n_items)
        growth += row[LIVE] - live
        moved += max(capacity, row[CAPACITY]) * (row[ADDRESS] != address)
    return growth, moved
