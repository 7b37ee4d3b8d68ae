"""Sums by item that cost only as much as the cells that they touch."""

from collections.abc import Iterable

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.compiled import helper, kernel, wide
from recsys_core.ranking.top import Scores
from recsys_core.state.layout import GAP, RATERS
from recsys_core.state.memory import ADDRESS, Pointer, int32s
from recsys_core.state.rows import (
    DENSE,
    SPAN,
    amount,
    count,
    fetch,
    field_of,
    item_at,
    keys_of,
    row_of,
)

LENGTH = 1  # in a table of lists, beside ADDRESS
_STRIDE = 64  # slots


@helper
def list_of(table: Array, number: int) -> tuple[Pointer, int]:
    return int32s(table[number, ADDRESS]), table[number, LENGTH]


@kernel
def _list_touched(weights: Array, span: int, touched: int, numbers: Array) -> int:
    """Make `numbers` hold each that has a weight once, those below `span` too. Returns how many."""
    found = 0
    for index in range(touched):
        numbers[found] = number = numbers[index]
        found += number >= span
    for number in range(span):
        numbers[found] = number
        found += weights[number] != 0
    return found


@kernel
def _move_out(totals: Array, weights: Array, numbers: Array, out: Array) -> None:
    for index in range(len(numbers)):
        number = np.uint32(numbers[index])
        out[0, index], out[1, index] = totals[number], weights[number]
        totals[number] = weights[number] = 0


@helper
def _vote(gap: float, n: float, rating: float, plain: bool) -> tuple[float, float]:
    total = gap + n * rating
    return (total / max(n, 1.0), min(n, 1.0)) if plain else (total, n)


@kernel
def _add_rows(
    table: Array,
    rows: Array,
    ratings: Array,
    counted: int,
    summed: int,
    plain: bool,
    totals: Array,
    weights: Array,
    numbers: Array,
) -> tuple[int, int]:
    """Returns how far the dense rows reach, and how many items of the others went into `numbers`."""
    span = touched = wide(0)
    # Neither lies beyond GAP. Saying so lets the compiler read whole words, many at a time.
    counted, summed = min(counted, wide(GAP)), min(summed, wide(GAP))
    for index in range(len(rows)):
        row, rating = row_of(table, wide(rows[index])), ratings[index]
        counts, sums, slots = field_of(row, counted), field_of(row, summed), row[SPAN]
        if not row[DENSE]:
            keys = keys_of(row)
            for slot in range(slots):
                item, n = np.uint32(item_at(keys, slot)), float(count(counts, slot))
                numbers[touched] = item
                touched += (weights[item] == 0) & (n > 0)
                total, weight = _vote(amount(sums, slot), n, rating, plain)
                totals[item] += total
                weights[item] += weight
            continue
        # Waiting for memory takes longer than adding, so the next row is fetched meanwhile.
        following = row_of(table, wide(rows[min(index + 1, len(rows) - 1)]))
        next_counts, next_sums = field_of(following, counted)[0], field_of(following, summed)[0]
        span = max(span, slots)
        for start in range(0, slots, _STRIDE):
            for line in range(_STRIDE // 8):
                fetch(next_counts, start + line * 8)
                fetch(next_sums, start + line * 8)
            for place in range(np.uint64(start), np.uint64(min(start + _STRIDE, slots))):
                n = float(count(counts, wide(place)))
                total, weight = _vote(amount(sums, wide(place)), n, rating, plain)
                totals[place] += total
                weights[place] += weight
    return span, touched


@kernel
def _add_lists(
    table: Array, lists: Array, amounts: Array, totals: Array, weights: Array, numbers: Array
) -> int:
    touched = 0
    for index in range(len(lists)):
        members, length = list_of(table, wide(lists[index]))
        for position in range(length):
            numbers[touched] = member = np.uint32(members[position])
            touched += weights[member] == 0
            totals[member] += amounts[index]
            weights[member] += 1
    return touched


@kernel
def _add_scores(
    items: Array, values: Array, touched: int, totals: Array, weights: Array, numbers: Array
) -> int:
    for index in range(len(items)):
        if not np.isnan(values[index]):
            numbers[touched] = item = np.uint32(items[index])
            touched += weights[item] == 0
            totals[item] += values[index]
            weights[item] += 1
    return touched


class Tally:
    """Each method returns the numbers that it touched, their totals and their weights."""

    def __init__(self) -> None:
        self._totals: Array = np.zeros(0)
        self._weights: Array = np.zeros(0)
        self._numbers: Array = np.zeros(0, np.int32)

    def reserve(self, size: int) -> None:
        if size >= len(self._numbers):  # the kernels write one place ahead
            self._numbers = grown(self._numbers, size + 1)
            self._totals, self._weights = np.zeros((2, len(self._numbers)))

    def votes(self, table: Array, items: Array, ratings: Array, plain: bool) -> tuple[Array, Array, Array]:
        """Over the pair rows of rated items: Σ n (rating + deviation) and Σ n. If `plain`, each n is 1."""
        return self._rows(table, items, ratings, int(RATERS), int(GAP), plain)

    def counts(self, table: Array, items: Array, field: int) -> tuple[Array, Array]:
        """The items in these pair rows, and the sum of their USERS or RATERS."""
        others, _, counts = self._rows(table, items, np.zeros(len(items)), field, field, False)
        return others, counts

    def lists(self, table: Array, lists: Array, amounts: Array) -> tuple[Array, Array, Array]:
        """Add each list's amount to its members. The weight is how many lists hold the member."""
        return self._take(_add_lists(table, lists, amounts, self._totals, self._weights, self._numbers))

    def scores(self, parts: Iterable[Scores]) -> tuple[Array, Array, Array]:
        """Add up scores, but for NaN. An item may come many times, and its weight says how many."""
        touched = 0
        try:
            for items, values, _ in parts:
                touched = _add_scores(items, values, touched, self._totals, self._weights, self._numbers)
        finally:  # so that an interrupted query leaves zeros too
            result = self._take(touched)
        return result

    def distinct(self, items: Array) -> tuple[Array, Array]:
        """The items once each, and how often each came."""
        found, _, times = self.scores([Scores(items, np.zeros(len(items)))])
        return found, times

    def _rows(
        self, table: Array, items: Array, ratings: Array, counted: int, summed: int, plain: bool
    ) -> tuple[Array, Array, Array]:
        scratch = self._totals, self._weights, self._numbers
        span, touched = _add_rows(table, items, ratings, counted, summed, plain, *scratch)
        return self._take(_list_touched(self._weights, span, touched, self._numbers))

    def _take(self, found: int) -> tuple[Array, Array, Array]:
        numbers, out = self._numbers[:found].copy(), np.empty((2, found))
        _move_out(self._totals, self._weights, numbers, out)
        return numbers, out[0], out[1]
