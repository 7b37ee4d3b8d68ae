"""The kernel that adds a batch's tasks to the rows of pair statistics."""

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel, wide
from recsys_core.state.layout import (
    AFTER,
    BEFORE,
    FIELDS,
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
    claim,
    home_of,
    keys_of,
    plane_of,
    rebuild,
    row_of,
)

# The share of the catalogue at which a row turns dense, and below which it turns back.
DENSE_FROM, DENSE_UNTIL = 0.7, 0.62

Ones = tuple[int, ...]  # one for each field, in their order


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
    constant = sign * users + rated * (raters + a * (own - gap + a * own_squares))
    linear, square = rated * (gap + a * products), rated * other_squares
    return sign * users if b == INTERACTION else constant + b * (linear + b * square)


@helper
def _add(plane: Pointer, slot: int, amount: int, sums: int) -> int:
    was = plane[slot]
    plane[slot] = was + amount
    return int((was + amount) & sums != 0) - int(was & sums != 0)


@helper
def _add_to_words(
    row: Pointer, word: int, tasks: Array, first: int, last: int, slots: Pointer, values: Pointer
) -> int:
    """Update this word and the next. Returns the growth in cells where the first is not zero.

    A dense row's `slots` are the entries' items.
    """
    layout, ones, next_ones = int64s(row[LAYOUT]), _ones(row, word), _ones(row, word + 1)
    plane, next_plane = plane_of(row, word), plane_of(row, min(word + 1, layout[WORDS] - 1))
    sums, dense = -1 << layout[KEY_BITS], row[DENSE]
    live = listed = 0
    for number in range(first, last):
        task = tasks[number]
        start, length, sign, a = wide(task.start), task.end - task.start, wide(task.sign), wide(task.value)
        at = start if dense else listed
        listed += length
        if task.step:
            field = AFTER if task.step > 0 else BEFORE
            weight, next_weight = sign * ones[field], sign * next_ones[field]
            for index in range(length):
                slot, step = slots[at + index], STEP_WEIGHTS[abs(task.step + index)]
                live += _add(plane, wide(slot), weight * step, sums)
                next_plane[slot] += next_weight * step
        else:
            for index in range(length):
                slot, b = slots[at + index], wide(values[start + index])
                live += _add(plane, wide(slot), _packed(ones, a, b, sign), sums)
                next_plane[slot] += _packed(next_ones, a, b, sign)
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
        for word in range(0, int64s(layout)[WORDS], 2):
            grown = _add_to_words(row, word, tasks, first, last, slots, entry_values)
            row[LIVE] += grown if word == 0 else 0
        if lasting:
            _fit(row, hashed, dense, was_dense, n_items)
