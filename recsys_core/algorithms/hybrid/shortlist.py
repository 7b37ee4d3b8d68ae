"""The blend's first stage: a cheap guess at the items that deserve to be measured.

    grade = (links to the newest entries + shared rare terms + share of the crowd) / (users + 3) ** 0.25

Sums are taken in an order that is the same on every worker, or are exact.
"""

import numpy as np

from recsys_core.algorithms.hybrid.recent import ITEM, TRUST, USERS
from recsys_core.arrays import Array
from recsys_core.compiled import helper, kernel, wide
from recsys_core.ranking.tally import list_of
from recsys_core.state import layout
from recsys_core.state.rows import DENSE, LIVE, SPAN, count, field_of, item_at, keys_of, row_of
from recsys_core.state.sums import COUNT

ROWS = 10  # the newest entries whose whole rows are read
ROW_DECAY = 0.9
MOST_CELLS = 300_000  # after the first row; a row that would exceed this is passed over
SEQUENCE_TOTAL = 2 * int(layout.STEP_WEIGHTS.sum())  # of one user, around one item
SHARED_USER = 0.4  # as much as this sequence weight
FAINTEST = 1e-4  # of an item's links; ignoring less than this bounds what a huge row adds to the pool

TERM_ENTRIES = 3  # the newest entries whose terms are looked up
RARE = 100  # items with a term
TERM_SHARE = 0.06
TERM_GRAIN = 2.0**-18  # multiples of this add up exactly, in any order

_BUCKETS = 1024


@helper
def _lift(lifts: Array, pool: Array, size: int, item: int, amount: float) -> int:
    """Add a positive amount. Returns the pool's size, which an item joins with its first."""
    at = np.uint32(item)
    pool[size] = item
    size += lifts[at] == 0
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
def _add_rows(recent: Array, pairs: Array, lifts: Array, pool: Array, size: int) -> tuple[int, int]:
    """Returns the pool's size, and the span of the dense rows, whose items do not join the pool."""
    span, cells, decay = 0, 0, 1.0
    for back in range(min(len(recent), ROWS)):
        row = row_of(pairs, wide(recent[back, ITEM]))
        total = (recent[back, USERS] + 2) * SEQUENCE_TOTAL
        weight, least = np.float32(decay * recent[back, TRUST] / total), np.float32(FAINTEST * total)
        decay *= ROW_DECAY
        if back and cells + row[LIVE] > MOST_CELLS:
            continue
        cells += row[LIVE]
        users = field_of(row, layout.USERS)
        after, before = field_of(row, layout.AFTER), field_of(row, layout.BEFORE)
        keys, slots, dense = keys_of(row), row[SPAN], row[DENSE]
        span = max(span, slots * dense)
        for slot in range(slots):
            link = np.float32(count(after, slot) + count(before, slot))
            link += np.float32(SHARED_USER) * np.float32(count(users, slot))
            if dense:
                lifts[slot] += weight * link if link >= least else np.float32(0)
            elif link >= least:
                size = _lift(lifts, pool, size, item_at(keys, slot), float(weight * link))
    return size, span


@helper
def _bits(number: float) -> int:
    """About 2 ** 23 times the binary logarithm, plus a constant."""
    return wide(np.float32(number).view(np.int32))


@kernel
def shortlist(
    recent: Array,
    pairs: Array,
    sums: Array,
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

    `lifts` is left all zero.
    """
    size = _add_terms(recent, terms_of, items_of, lifts, pool)
    for index in range(len(leaders)):
        size = _lift(lifts, pool, size, wide(leaders[index]), crowd_weight * shares[index])
    size, span = _add_rows(recent, pairs, lifts, pool, size)

    found = 0
    for index in range(size):
        pool[found] = pool[index]
        found += pool[index] >= span
    for item in range(span):
        pool[np.uint32(found)] = item
        found += lifts[item] > 0

    # Grades are logarithms in steps of about 4%, so a histogram finds the cut.
    histogram = np.zeros(_BUCKETS, np.int32)
    for index in range(found):
        at = np.uint32(pool[index])
        grade = (4 * _bits(lifts[at]) - _bits(sums[at, COUNT] + 3.0) >> 21) - 700
        grades[index] = grade = min(max(grade, 1), _BUCKETS - 1) * ((low <= marks[at]) & (marks[at] < high))
        histogram[np.uint32(grade)] += 1
        lifts[at] = 0
    cut, kept = _BUCKETS, 0
    while cut > 1 and kept < wanted:
        cut -= 1
        kept += histogram[cut]
    kept = 0
    for index in range(found):
        if grades[index] >= cut:
            pool[kept], grades[kept] = pool[index], grades[index]
            kept += 1
    return kept
