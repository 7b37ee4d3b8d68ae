"""The kernel that adds a batch's tasks to the rows of pair statistics."""

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel, wide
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
    claim,
    home_of,
    keys_of,
    plane_of,
    rebuild,
    row_of,
)

# The share of the catalogue at which a row turns dense, and below which it turns back.
DENSE_FROM, DENSE_UNTIL = 0.7, 0.62


@helper
def _fetch_ahead(row: Pointer, tasks: Array, first: int, last: int, items: Pointer) -> None:
    """Ask for a row's scattered cells all at once, so that the waits for memory overlap."""
    address, capacity, dense = row[ADDRESS], row[CAPACITY], row[DENSE]
    if address == 0:
        return
    words, wanted = int64s(row[LAYOUT])[WORDS], capacity // 2  # past that, most of the row is on its way
    second, last_plane = min(words - 1, 1) * capacity * 8, (words - 1) * capacity * 8
    for number in range(first, last):
        for entry in range(tasks[number].start, tasks[number].end):
            item = wide(items[entry])
            cell = address + (item if dense else home_of(item, capacity)) * 8
            prefetch(cell)
            prefetch(cell + second)
            if words > 2:
                prefetch(cell + last_plane)
        wanted -= tasks[number].end - tasks[number].start
        if wanted < 0:
            return


@helper
def _claim_all(row: Pointer, tasks: Array, first: int, last: int, items: Pointer, slots: Pointer) -> bool:
    """List the tasks' slots in a hashed row. False if it filled up first."""
    keys, limit, listed = keys_of(row), int(row[CAPACITY] * FULL_LOAD), 0
    for number in range(first, last):
        for entry in range(tasks[number].start, tasks[number].end):
            if row[USED] >= limit:
                return False
            slots[listed] = claim(row, keys, wide(items[entry]))
            listed += 1
    return True


@helper
def _add_to_word(
    row: Pointer, word: int, tasks: Array, first: int, last: int, slots: Pointer, values: Pointer
) -> int:
    """Returns the growth in cells that are not zero. A dense row's `slots` are the entries' items."""
    plane, one = plane_of(row, word), int64s(row[LAYOUT] + (ONES + word * FIELDS) * 8)
    users, after, before, raters, gap = one[USERS], one[AFTER], one[BEFORE], one[RATERS], one[GAP]
    own, own_squares, other_squares, products = one[OWN], one[OWN_SQUARES], one[OTHER_SQUARES], one[PRODUCTS]
    sums, dense = -1 << int64s(row[LAYOUT])[KEY_BITS], row[DENSE]
    live = listed = 0
    for number in range(first, last):
        task = tasks[number]
        start, length, sign = wide(task.start), task.end - task.start, wide(task.sign)
        at = start if dense else listed
        listed += length
        if task.step:
            weight = sign * (after if task.step > 0 else before)
            for index in range(length if weight else 0):
                was = plane[slots[at + index]]
                plane[slots[at + index]] = now = was + weight * STEP_WEIGHTS[abs(task.step + index)]
                live += int(now & sums != 0) - int(was & sums != 0)
            continue
        # With a fixed, what a pair adds to the word is a polynomial in b.
        a, rated = wide(task.value), sign * (task.value != INTERACTION)
        unrated = sign * users
        constant = unrated + rated * (raters + a * (own - gap + a * own_squares))
        linear, square = rated * (gap + a * products), rated * other_squares
        for index in range(length):
            b, was = wide(values[start + index]), plane[slots[at + index]]
            now = was + (unrated if b == INTERACTION else constant + b * (linear + b * square))
            plane[slots[at + index]] = now
            live += int(now & sums != 0) - int(was & sums != 0)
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
) -> None:
    """Apply tasks[starts[i]:ends[i]] to rows[i]. Rows that are not `lasting` are left as they come out."""
    entry_items, entry_values = int32s(address_of(items)), int32s(address_of(values))
    for index in range(len(rows)):
        row, hashed, dense = row_of(table, wide(rows[index])), layouts[index, 0], layouts[index, 1]
        first, last, work = starts[index], ends[index], 0
        if index + 1 < len(rows):
            coming = row_of(table, wide(rows[index + 1]))
            _fetch_ahead(coming, tasks, starts[index + 1], ends[index + 1], entry_items)
        for number in range(first, last):
            work += tasks[number].end - tasks[number].start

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
        row[LIVE] += _add_to_word(row, wide(0), tasks, first, last, slots, entry_values)
        for word in range(1, int64s(layout)[WORDS]):
            _add_to_word(row, word, tasks, first, last, slots, entry_values)
        if lasting:
            _fit(row, hashed, dense, was_dense, n_items)
