"""The blend's second stage: the signals that come from the item and pair statistics, and the score."""

import numpy as np
from numba import carray

from recsys_core.algorithms.hybrid import signals as s
from recsys_core.algorithms.hybrid.recent import (
    ACCLAIM,
    FAME,
    FEELING,
    FEW,
    FEW_USERS,
    FRESHNESS,
    IN_VISIT,
    ITEM,
    MANY,
    MONTH,
    NEXT_STEP,
    SOME,
    TRUST,
    USERS,
    acclaim,
    link_fields,
    log,
)
from recsys_core.arrays import Array
from recsys_core.compiled import helper, kernel, wide
from recsys_core.state import layout
from recsys_core.state.memory import ADDRESS, Pointer, address_of, int64s, prefetch
from recsys_core.state.rows import CAPACITY, DENSE, SPAN, amount, count, field_of, find, home_of, row_of
from recsys_core.state.sums import COUNT

STRONG = 0.5  # a feeling, in standard deviations
STRONG_ENTRIES = 4  # the newest such entries, whose rating sums are read
_AHEAD = 2  # rows whose cells are on their way from memory

# Below the signals lie rows of work: about each candidate, and about its cell in the row at hand.
_RARITY, _FRESHNESS, _SHARED, _CELL_USERS, _CELL_AFTER, _CELL_NEAR = s.N_SIGNALS + np.arange(6)
SHEET = (s.N_SIGNALS + 6, s.WIDTH)


@helper
def _measure_items(
    items: Array, sums: Array, trends: Array, scale: Array, mean: float, spread: float, out: Array
) -> None:
    for place in range(len(items)):
        item = wide(items[place])
        out[s.POPULARITY, place] = sums[item, COUNT]
        for life in range(len(scale)):
            out[s.TREND + life, place] = trends[item, life] * scale[life] * (1 / FEW_USERS)
        out[s.MEAN_RATING, place] = acclaim(sums, item, mean, spread)
    for place in range(len(items)):
        out[_RARITY, place] = 1 / np.sqrt(1 + out[s.POPULARITY, place])
    for signal in range(s.POPULARITY, s.MEAN_RATING):
        for place in range(len(items)):
            out[signal, place] = log(1 + out[signal, place])
    for place in range(len(items)):
        out[_FRESHNESS, place] = out[s.TREND + MONTH, place] - out[s.POPULARITY, place]


@helper
def _prefetch_cells(row: Pointer, items: Array) -> None:
    address, capacity, dense = row[ADDRESS], row[CAPACITY], row[DENSE]
    for place in range(len(items)):
        item = wide(items[place])
        prefetch(address + 8 * (item if dense else home_of(item, capacity)))


@helper
def _read_cells(row: Pointer, items: Array, out: Array) -> None:
    users, after, before = link_fields(row)
    dense, span = row[DENSE] or not row[SPAN], row[SPAN]
    for place in range(len(items)):
        slot = wide(items[place]) if dense else find(row, wide(items[place]))
        shared = follows = precedes = 0
        if slot < span:
            shared, follows, precedes = count(users, slot), count(after, slot), count(before, slot)
        out[_CELL_USERS, place] = shared
        out[_CELL_AFTER, place], out[_CELL_NEAR, place] = follows, follows + precedes


@helper
def _add_agreement(row: Pointer, items: Array, feeling: float, out: Array) -> None:
    """Add the shrunk covariance of each candidate's ratings with those of the row's item."""
    raters, products = field_of(row, wide(layout.RATERS)), field_of(row, wide(layout.PRODUCTS))
    own, gap = field_of(row, wide(layout.OWN)), field_of(row, wide(layout.GAP))
    for place in range(len(items)):
        if out[_CELL_USERS, place] > 1:
            slot = find(row, wide(items[place]))
            n, total = max(count(raters, slot), 1), amount(own, slot)
            covariance = amount(products, slot) - total * (total + amount(gap, slot)) / n
            out[s.AGREEMENT, place] += feeling * covariance / (n + 10)


@helper
def _add_entry(recent: Array, back: int, size: int, out: Array) -> None:
    trust, fame, freshness = recent[back, TRUST], recent[back, FAME], recent[back, FRESHNESS]
    few, some, many = trust * FEW[back], trust * SOME[back], trust * MANY[back]
    last, visit = trust * (back == 0), trust * recent[back, IN_VISIT]
    rarity, feeling = 1 / np.sqrt(recent[back, USERS]), MANY[back] * recent[back, FEELING]
    follows, habit = few * rarity * rarity / NEXT_STEP, SOME[back]
    for place in range(size):
        users, near = out[_CELL_USERS, place], out[_CELL_NEAR, place] * (1 / NEXT_STEP)
        shared, beside = users * rarity * out[_RARITY, place], near * rarity * out[_RARITY, place]
        out[s.FOLLOWS, place] += follows * out[_CELL_AFTER, place]
        out[s.BESIDE_LAST, place] += last * beside
        out[s.BESIDE_VISIT, place] += visit * beside
        out[s.BESIDE_MANY, place] += some * np.sqrt(beside)
        out[s.BESIDE_BEST, place] += many * beside * beside
        out[s.CLOSENESS, place] += many * near / (users + 3)
        out[s.SHARED_LAST, place] += few * shared
        out[s.SHARED_VISIT, place] += visit * shared
        out[s.SHARED_BEST, place] += many * (shared * shared) * (shared * shared)
        out[s.OPINION, place] += feeling * shared
        out[_SHARED, place] += many * shared
        fame_gap, freshness_gap = fame - out[s.POPULARITY, place], freshness - out[_FRESHNESS, place]
        out[s.LIKE_FAME, place] += habit / (1 + 4 * fame_gap * fame_gap + freshness_gap * freshness_gap)


@helper
def _finish(recent: Array, size: int, strong: int, spread: float, out: Array) -> None:
    """Turn sums into means, and those into logarithms that are zero where there is no evidence."""
    few = some = many = visit = freshness = esteem = 0.0
    for back in range(len(recent)):
        few, some, many = few + FEW[back], some + SOME[back], many + MANY[back]
        visit += recent[back, IN_VISIT]
        freshness += SOME[back] * recent[back, FRESHNESS]
        esteem += SOME[back] * recent[back, ACCLAIM]
    # In the order of the signals from FOLLOWS on.
    gains = (
        300 / few,
        100.0,
        300 / visit,
        10 / some,
        1e5 / many,
        100 / many,
        50 / few,
        50 / visit,
        1e5 / many,
    )
    factors = (1.0, 1.0, 1.0, 2.0, 0.5, 1.0, 1.0, 1.0, 0.25)
    for index in range(len(gains)):
        signal, gain, factor = s.FOLLOWS + index, gains[index], factors[index]
        for place in range(size):
            out[signal, place] = factor * log(1 + gain * out[signal, place])
    for place in range(size):
        out[s.OPINION, place] *= 5 / (out[_SHARED, place] + 0.05 * many)
        out[s.AGREEMENT, place] *= 2 / (np.sqrt(strong + 1.0) * spread * spread)
        out[s.LIKE_FAME, place] *= 3 / some
        out[s.LIKE_FRESHNESS, place] = -abs(out[_FRESHNESS, place] - freshness / some)
        out[s.LIKE_ACCLAIM, place] = 3 * out[s.MEAN_RATING, place] * esteem / some


@kernel
def measure(
    recent: Array,
    items: Array,
    pairs: Array,
    sums: Array,
    trends: Array,
    scale: Array,
    ratings: tuple[float, float, float],
    context: Array,
    weights: Array,
    floors: Array,
    sheet: Array,
    scores: Array,
) -> None:
    """Fill in the rest of a sheet that is zero but for the content signals, and score up to WIDTH items."""
    # A constant shape shows the compiler that rows do not overlap, so that it vectorises the loops.
    out = carray(int64s(address_of(sheet)), SHEET).view(np.float64)
    mean, spread, _ = ratings
    size, strong = len(items), wide(0)
    _measure_items(items, sums, trends, scale, mean, spread, out)
    for back in range(len(recent)):
        if back + _AHEAD < len(recent):
            _prefetch_cells(row_of(pairs, wide(recent[back + _AHEAD, ITEM])), items)
        row = row_of(pairs, wide(recent[back, ITEM]))
        _read_cells(row, items, out)
        _add_entry(recent, back, size, out)
        if abs(recent[back, FEELING]) > STRONG and strong < STRONG_ENTRIES:
            _add_agreement(row, items, recent[back, FEELING], out)
            strong += 1
    _finish(recent, size, strong, spread, out)

    for place in range(size):
        scores[place] = 0
    for signal in range(s.N_SIGNALS):
        weight = 0.0
        for index in range(len(context)):
            weight += context[index] * weights[index, signal]
        weight = max(weight, floors[signal])
        for place in range(size):
            scores[place] += weight * out[signal, place]
