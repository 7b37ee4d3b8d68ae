"""The similarity measures, for items and users alike, from the sums over what two of them share."""

from typing import SupportsInt

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import RATING_UNIT
from recsys_core.compiled import kernel, wide
from recsys_core.state.layout import (
    AFTER,
    BEFORE,
    FIELDS,
    GAP,
    OTHER_SQUARES,
    OWN,
    OWN_SQUARES,
    PRODUCTS,
    RATERS,
    STEP_WEIGHTS,
    USERS,
)
from recsys_core.state.memory import address_of, int64s
from recsys_core.state.model import Model
from recsys_core.state.rows import DENSE, SPAN, amount, fetch, field_of, find, row_of, word_at
from recsys_core.state.sums import COUNT, RATED, SQUARES, TOTAL

COOCCURRENCE, TANIMOTO, COSINE, EUCLIDEAN, IMPUTED, PEARSON = range(6)
MEASURES = {
    None: COOCCURRENCE,
    "tanimoto": TANIMOTO,
    "cosine": COSINE,
    "euclidean": EUCLIDEAN,
    "euclidean_imputed": IMPUTED,
    "pearson": PEARSON,
}
RANK_BITS = 29  # similarities that agree in so many bits tie
DOUBT = 10.0  # how many shared users it takes for co-occurrence to be half believed
NEARNESS = 3 / STEP_WEIGHTS.max()  # a user who took two items in a row counts as three more


def _bits(*fields: SupportsInt) -> int:
    return sum(1 << int(field) for field in fields)


NEEDS = np.array(  # by measure
    [
        _bits(USERS, AFTER, BEFORE),
        _bits(USERS),
        _bits(RATERS, PRODUCTS),
        _bits(RATERS, OWN_SQUARES, OTHER_SQUARES, PRODUCTS),
        _bits(RATERS, GAP, OWN, PRODUCTS),
        _bits(RATERS, GAP, OWN, OWN_SQUARES, OTHER_SQUARES, PRODUCTS),
    ]
)
# The field that counts a measure's evidence. Interactions count only where ratings play no part.
EVIDENCE = np.array([USERS, USERS, RATERS, RATERS, RATERS, RATERS])


@kernel
def compare(
    measure: int, sums: Array, own: Array, others: Array, population: int, shrinkage: float, out: Array
) -> None:
    """The similarity of a to each b, or NaN where it is undefined.

    `sums` has the fields of `layout.py` in its rows and a column for each b. `own` is a's line of `Sums`,
    and `others` has a column of the same for each b. `population` is the length of an imputed vector.
    """
    size = len(out)
    if measure == COOCCURRENCE:
        for b in range(size):
            n, either = sums[USERS, b], (own[COUNT] + DOUBT) * (others[COUNT, b] + DOUBT)
            near = NEARNESS * (sums[AFTER, b] + sums[BEFORE, b])  # zero between users
            out[b] = (n * n + near * (n - 1)) / ((n + DOUBT) * np.sqrt(either))
    elif measure == TANIMOTO:
        for b in range(size):
            out[b] = sums[USERS, b] / (own[COUNT] + others[COUNT, b] - sums[USERS, b])
    elif measure == COSINE:
        for b in range(size):
            out[b] = sums[PRODUCTS, b] / np.sqrt(own[SQUARES] * others[SQUARES, b])
    elif measure == EUCLIDEAN:
        for b in range(size):
            squares = sums[OWN_SQUARES, b] + sums[OTHER_SQUARES, b] - 2 * sums[PRODUCTS, b]
            out[b] = RATING_UNIT / (RATING_UNIT + np.sqrt(squares / sums[RATERS, b]))
    elif measure == PEARSON:
        for b in range(size):
            n, x, y = sums[RATERS, b], sums[OWN, b], sums[OWN, b] + sums[GAP, b]
            spread = (n * sums[OWN_SQUARES, b] - x * x) * (n * sums[OTHER_SQUARES, b] - y * y)
            out[b] = (n * sums[PRODUCTS, b] - x * y) / np.sqrt(spread) if spread > 0 else np.nan
    else:
        # d² = SS_a + SS_b - 2 Σ(a - m_a)(b - m_b) + population (m_a - m_b)², about a whole-numbered
        # origin near m_a: that keeps the sums exact, where a square root would magnify their rounding.
        origin = np.rint(own[TOTAL] / own[RATED])
        total_a = own[TOTAL] - origin * own[RATED]
        mean_a = total_a / own[RATED]
        spread_a = own[SQUARES] - origin * (own[TOTAL] + total_a) - total_a * mean_a
        for b in range(size):
            total_b = others[TOTAL, b] - origin * others[RATED, b]
            mean_b = total_b / others[RATED, b]
            spread_b = others[SQUARES, b] - origin * (others[TOTAL, b] + total_b) - total_b * mean_b
            n, x = sums[RATERS, b], sums[OWN, b] - origin * sums[RATERS, b]
            products = sums[PRODUCTS, b] - origin * (sums[OWN, b] + x + sums[GAP, b])
            joint = products - mean_b * x - mean_a * (x + sums[GAP, b] - n * mean_b)
            squares = spread_a + spread_b - 2 * joint + population * (mean_a - mean_b) ** 2
            out[b] = RATING_UNIT / (RATING_UNIT + np.sqrt(abs(squares)))
    counted = EVIDENCE[measure]
    if measure != IMPUTED and measure != PEARSON and measure != EUCLIDEAN:
        for b in range(size):
            out[b] = out[b] if sums[counted, b] > 0 else np.nan
    if shrinkage:
        for b in range(size):
            out[b] *= sums[counted, b] / (sums[counted, b] + shrinkage)


@kernel
def read_cells(
    table: Array, a: int, following: int, items: Array, fields: int, work: Array, out: Array
) -> None:
    """Row a's sums for these items, a column each. `fields` has a bit for each field that is wanted.

    Meanwhile it fetches the same cells of the row that will be read next.
    """
    row, ahead, size = row_of(table, a), row_of(table, following), len(items)
    slots, words = int64s(address_of(work)), address_of(work) + size * 8
    if row[DENSE]:
        span = row[SPAN]
        for b in range(size):
            slots[b] = items[b] if items[b] < span else -1
    else:
        for b in range(size):
            slots[b] = find(row, wide(items[b]))
    fetched = wide(-1)
    for field in range(FIELDS):
        if fields >> field & 1:
            plane, bias, shift, mask, lowest, factor = field_of(row, field)
            if plane[0] != fetched:  # side by side, the words can be unpacked many at a time
                fetched, coming = plane[0], field_of(ahead, field)[0]
                for b in range(size):
                    fetch(coming, slots[b])
                    int64s(words)[b] = word_at(plane, slots[b]) if slots[b] >= 0 else 0
            for b in range(size):
                out[field, b] = amount(((words, False), bias, shift, mask, lowest, factor), b)


def columns_of(sums: Array, numbers: Array, measure: int) -> Array:
    """Some lines of a table of `Sums`, as the columns that `compare` takes."""
    if measure in (EUCLIDEAN, PEARSON):  # which look only at what is shared
        return np.empty((0, 0))
    return np.ascontiguousarray(sums.take(numbers, axis=0).T, np.float64)


def cells_of(model: Model, item: int, others: Array, fields: int = _bits(RATERS, GAP)) -> Array:
    cells = np.empty((FIELDS, len(others)))
    read_cells(model.pairs.table, item, item, others, fields, np.empty(2 * len(others), np.int64), cells)
    return cells


def item_similarities(
    model: Model, item: int, others: Array, measure: int, shrinkage: float = 0.0
) -> tuple[Array, Array]:
    """The item's similarity to each of the others, NaN for itself; and how many users each rests on."""
    windows, out = model.sums.item_windows, np.empty(len(others))
    cells, own = cells_of(model, item, others, int(NEEDS[measure])), windows[item].astype(np.float64)
    compare(
        measure, cells, own, columns_of(windows, others, measure), model.sums.rating_users, shrinkage, out
    )
    out[others == item] = np.nan
    return out, cells[EVIDENCE[measure]]
