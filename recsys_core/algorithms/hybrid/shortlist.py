"""The blend's first stage: a cheap guess at the items that deserve to be measured.

    grade = (links to the newest entries + shared rare terms + share of the crowd) / (users + 3) ** 0.25

Sums are taken in an order that is the same on every worker, or are exact.
"""

import numpy as np

from recsys_core.algorithms.hybrid.recent import IN_VISIT, ITEM, TRUST, USERS, bits_of, link_fields
from recsys_core.arrays import Array
from recsys_core.compiled import helper, kernel, wide
from recsys_core.ranking.tally import list_of
from recsys_core.state import layout
from recsys_core.state.rows import DENSE, LIVE, SPAN, Field, count, item_at, keys_of, row_of

ROWS, VISIT_ROWS = 5, 12  # the newest entries whose whole rows are read: always, and if in the latest visit
ROW_DECAY = 0.9
MOST_CELLS = 300_000  # after the first row; a row that would exceed this is passed over
SEQUENCE_TOTAL = 2 * int(layout.STEP_WEIGHTS.sum())  # of one user, around one item
SHARED_USER = 0.4  # as much as this sequence weight
FAINTEST = 1e-4  # of an item's links; ignoring less than this bounds what a huge row adds to the pool

TERM_ENTRIES = 3  # the newest entries whose terms are looked up
RARE = 100  # items with a term
TERM_SHARE = 0.06
TERM_GRAIN = 2.0**-18  # multiples of this add up exactly, in any order

_GRADES = 1024
_SWEEP = 0.25  # slots for each item of the catalogue


@helper
def _lift(lifts: Array, pool: Array, size: int, item: int, amount: float | np.float32) -> int:
    """Add a positive amount. Returns the pool's size, which an item joins with its first."""
    at = np.uint32(item)
    pool[size] = item
    size += int(lifts[at] == 0)
    lifts[at] += np.float32(amount)
    return size


@helper
def _add_terms(recent: Array, terms_of: Array, items_of: Array, lifts: Array, pool: Array) -> int:
    size = wide(0)
    for back in range(min(len(recent), TERM_ENTRIES)):
        terms, n_terms = list_of(terms_of, wide(recent[back, ITEM]))
        for index in range(n_terms):
            items, n_items = list_of(items_of, wide(terms[index]))
            share = TERM_SHARE * recent[back, TRUST] / ((back + 1) * (n_items + 3))
            for position in range(n_items if n_items <= RARE else 0):
                size = _lift(
                    lifts, pool, size, wide(items[position]), np.ceil(share / TERM_GRAIN) * TERM_GRAIN
                )
    return size


@helper
def _link(fields: tuple[Field, Field, Field], slot: int, least: np.float32) -> np.float32:
    users, after, before = fields
    link = np.float32(count(after, slot) + count(before, slot))
    link += np.float32(SHARED_USER) * np.float32(count(users, slot))
    return link if link >= least else np.float32(0)


@helper
def _add_rows(recent: Array, pairs: Array, lifts: Array, pool: Array, size: int) -> int:
    """Returns the pool's size, or -1 if the rows were so long that a pass over all items is cheaper."""
    n_rows, all_slots = 0, 0.0
    while n_rows < min(len(recent), VISIT_ROWS) and (n_rows < ROWS or recent[n_rows, IN_VISIT]):
        row = row_of(pairs, wide(recent[n_rows, ITEM]))
        all_slots += len(lifts) * _SWEEP if row[DENSE] else row[SPAN]
        n_rows += 1
    sweep, cells, decay = all_slots >= len(lifts) * _SWEEP, 0, 1.0
    for back in range(n_rows):
        row = row_of(pairs, wide(recent[back, ITEM]))
        total = (recent[back, USERS] + 2) * SEQUENCE_TOTAL
        weight, least = np.float32(decay * recent[back, TRUST] / total), np.float32(FAINTEST * total)
        decay *= ROW_DECAY
        if back and cells + row[LIVE] > MOST_CELLS:
            continue
        cells += row[LIVE]
        fields = link_fields(row)
        keys = keys_of(row)
        if row[DENSE]:
            for slot in range(row[SPAN]):
                lifts[slot] += weight * _link(fields, slot, least)
        elif sweep:
            for slot in range(row[SPAN]):
                lifts[np.uint32(item_at(keys, slot))] += weight * _link(fields, slot, least)
        else:
            for slot in range(row[SPAN]):
                link = _link(fields, slot, least)
                if link:
                    size = _lift(lifts, pool, size, item_at(keys, slot), weight * link)
    return -1 if sweep else size


@helper
def _grade(lift: float, users: float, mark: int, low: int, high: int) -> int:
    """A logarithm in steps of about 4%, or zero for an item that is out of the running."""
    grade = ((4 * bits_of(lift) - bits_of(users + 3)) >> 21) - 700
    return min(max(grade, 1), _GRADES - 1) * ((lift > 0) & (low <= mark) & (mark < high))


@kernel
def shortlist(
    recent: Array,
    pairs: Array,
    users: Array,
    terms_of: Array,
    items_of: Array,
    leaders: Array,
    shares: Array,
    crowd_weight: float,
    marks: Array,
    low: int,
    high: int,
    wanted: int,
    lifts: Array,
    pool: Array,
    grades: Array,
) -> int:
    """Put the best admitted items first in `pool`: those wanted, and any that grade alike. Returns how many.

    `lifts` has a place for each item, and is left all zero.
    """
    size = _add_terms(recent, terms_of, items_of, lifts, pool)
    for index in range(len(leaders)):
        size = _lift(lifts, pool, size, wide(leaders[index]), crowd_weight * shares[index])
    size = _add_rows(recent, pairs, lifts, pool, size)
    if size < 0:
        size = len(lifts)
        for item in range(size):
            grades[item] = _grade(lifts[item], users[item], marks[item], low, high)
        for item in range(size):
            pool[item], lifts[item] = item, 0
    else:
        for index in range(size):
            at = np.uint32(pool[index])
            grades[index], lifts[at] = _grade(lifts[at], users[at], marks[at], low, high), 0

    histogram = np.zeros(_GRADES, np.int32)
    for index in range(size):
        histogram[np.uint32(grades[index])] += 1
    cut, kept = _GRADES, 0
    while cut > 1 and kept < wanted:
        cut -= 1
        kept += histogram[cut]
    kept = 0
    for index in range(size):
        if grades[index] >= cut:
            pool[kept], grades[kept] = pool[index], grades[index]
            kept += 1
    return kept
