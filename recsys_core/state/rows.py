"""One item's row of pair statistics, as kernels read it.

A row is a block of planes, one for each word of its layout, so a query reads only the planes that it needs.
A *dense* row has item b in slot b. A *hashed* row is an open-addressing table whose first word also holds
the item. An empty slot reads as zero in every field:

    row = row_of(table, a)
    raters, gap = field_of(row, RATERS), field_of(row, GAP)
    for slot in range(row[SPAN]):
        b = slot if row[DENSE] else item_at(keys_of(row), slot)
        ... count(raters, slot), amount(gap, slot)

Hoist `keys_of` and the test for DENSE out of a hot loop, and the dense loop is vectorised.
"""

import numpy as np

from recsys_core.compiled import helper, routine, wide
from recsys_core.state.layout import (
    BIAS,
    FACTOR,
    FIELD_SIZE,
    FIELDS,
    FIRST_FIELD,
    GAP,
    HALF_WORD,
    KEY_BITS,
    LOWEST,
    MASK,
    SHIFT,
    WORD,
    WORDS,
)
from recsys_core.state.memory import ADDRESS, Pointer, allocate, int32s, int64s, line_of, prefetch, release

# A row's line in the table. SPAN slots are worth reading, USED are taken, and LIVE have users.
LAYOUT, DENSE, CAPACITY, SPAN, USED, LIVE = range(1, 7)
COLUMNS = 8

FRESH_LOAD, FULL_LOAD = 0.72, 0.88  # of a hashed row

Plane = tuple[int, bool]  # its address, and whether its words have only 32 bits
Field = tuple[Plane, int, int, int, int, int]
Keys = tuple[Pointer, int]
row_of = line_of


@helper
def plane_of(row: Pointer, word: int) -> Plane:
    return row[ADDRESS] + word * row[CAPACITY] * 8, word == int64s(row[LAYOUT])[HALF_WORD]


@helper
def word_at(plane: Plane, slot: int) -> int:
    address, half = plane
    return wide(int32s(address)[slot]) if half else wide(int64s(address)[slot])


@helper
def add_to(plane: Plane, slot: int, amount: int) -> None:
    address, half = plane
    if half:
        int32s(address)[slot] += amount
    else:
        int64s(address)[slot] += amount


@helper
def fetch(plane: Plane, slot: int) -> None:
    address, half = plane
    prefetch(address + (slot << 3 - half))


@helper
def field_of(row: Pointer, field: int) -> Field:
    if row[LAYOUT] == 0:  # an empty row has no slots to read
        return (0, False), 0, 0, 0, 0, 0
    spec = int64s(row[LAYOUT] + (FIRST_FIELD + field * FIELD_SIZE) * 8)
    address, half = plane_of(row, spec[WORD])
    plane = address, half and field > wide(GAP)  # said so that the compiler drops the test where it can
    return plane, spec[BIAS], spec[SHIFT], spec[MASK], spec[LOWEST], spec[FACTOR]


@helper
def count(field: Field, slot: int) -> int:
    """USERS, AFTER, BEFORE or RATERS; of the other fields, the sum in the row's own rating unit."""
    plane, bias, shift, mask, lowest, _ = field
    number: int = (wide(np.uint64(word_at(plane, slot) + bias) >> np.uint64(shift)) & mask) + lowest
    return number


@helper
def amount(field: Field, slot: int) -> float:
    """A sum of ratings in thousandths, or of their products in millionths, whatever the row's layout."""
    return float(count(field, slot)) * float(field[5])


@helper
def keys_of(row: Pointer) -> Keys:
    return int64s(row[ADDRESS]), (1 << int64s(row[LAYOUT])[KEY_BITS]) - 1 if row[LAYOUT] else 0


@helper
def item_at(keys: Keys, slot: int) -> int:
    """The item in a slot of a hashed row. An empty slot gives item 0, and adding its zeros is harmless."""
    item: int = max((keys[0][slot] & keys[1]) - 1, 0)
    return item


@helper
def home_of(item: int, capacity: int) -> int:
    """Where the search for an item starts in a hashed row."""
    return ((item * 0x9E3779B1) & 0xFFFFFFFF) * capacity >> 32


@helper
def probe(keys: Keys, capacity: int, item: int) -> int:
    """The slot of a hashed row that holds the item, or the empty one where it would go."""
    plane, mask = keys
    slot = home_of(item, capacity)
    while plane[slot] != 0 and plane[slot] & mask != item + 1:
        slot = slot + 1 if slot + 1 < capacity else 0
    return slot


@helper
def find(row: Pointer, item: int) -> int:
    """A slot that reads as the item's cell, or -1 if that is all zero."""
    if row[DENSE] or row[SPAN] == 0:
        return item if item < row[SPAN] else -1
    return probe(keys_of(row), row[CAPACITY], item)


@helper
def claim(row: Pointer, keys: Keys, item: int) -> int:
    """The item's slot in a hashed row that has room."""
    slot = probe(keys, row[CAPACITY], item)
    row[USED] += keys[0][slot] == 0
    keys[0][slot] |= item + 1
    return slot


@helper
def holds_anything(row: Pointer, slot: int) -> bool:
    layout = int64s(row[LAYOUT])
    bits = int64s(row[ADDRESS])[slot] >> layout[KEY_BITS]
    for word in range(1, layout[WORDS]):
        bits |= word_at(plane_of(row, word), slot)
    return bool(bits != 0)


@routine
def rebuild(row: Pointer, layout: int, cells: int, n_items: int) -> None:
    """Move a row to a new block with this layout: dense for `n_items`, or hashed with room for `cells`."""
    spare = allocate(COLUMNS * 8 + row[SPAN] * 8)
    old, moves = int64s(spare), int32s(spare + COLUMNS * 8)
    for column in range(COLUMNS):
        old[column] = row[column]
    dense = int64s(layout)[KEY_BITS] == 0
    # A row that the catalogue outgrew gets slack, and unevenly, so that they are not all outgrown at once.
    slack = 2 + (n_items * (2 + cells % 5) // 256 if old[DENSE] and old[CAPACITY] < n_items else 0)
    capacity = n_items + slack if dense else int(cells / FRESH_LOAD) + 3
    row[ADDRESS] = allocate(capacity * (int64s(layout)[WORDS] * 8 - (int64s(layout)[HALF_WORD] >= 0) * 4))
    row[LAYOUT], row[DENSE], row[CAPACITY] = layout, dense, capacity
    row[SPAN], row[USED] = n_items if dense else capacity, 0

    moved, old_keys, keys = 0, keys_of(old), keys_of(row)
    for slot in range(old[SPAN]):
        moves[2 * moved] = slot
        moved += holds_anything(old, slot)
    for move in range(moved):
        item = wide(moves[2 * move]) if old[DENSE] else item_at(old_keys, wide(moves[2 * move]))
        moves[2 * move + 1] = item if dense else claim(row, keys, item)
    if layout == old[LAYOUT]:
        for word in range(int64s(layout)[WORDS]):
            source, target = plane_of(old, word), plane_of(row, word)
            sums = -1 if word else ~keys[1]  # the keys are in place
            for move in range(moved):
                add_to(target, wide(moves[2 * move + 1]), word_at(source, wide(moves[2 * move])) & sums)
    elif moved:
        for field in range(FIELDS):
            was = field_of(old, field)
            target, _, shift, mask, _, factor = field_of(row, field)
            scale = was[5] // factor << shift
            for move in range(moved if mask else 0):
                add_to(target, wide(moves[2 * move + 1]), count(was, wide(moves[2 * move])) * scale)
    release(old[ADDRESS])
    release(spare)
