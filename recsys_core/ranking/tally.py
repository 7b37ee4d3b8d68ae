"""Sums by item that cost only as much as the cells that they touch."""

from collections.abc import Iterable

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.compiled import helper, kernel
from recsys_core.ranking.top import Scores
from recsys_core.state.layout import GAP
from recsys_core.state.memory import ADDRESS, Pointer, int32s
from recsys_core.state.rows import DENSE, SPAN, amount, count, field_of, item_at, keys_of, row_of

LENGTH = 1  # in a table of lists, beside ADDRESS


@helper
def list_of(table: Array, number: int) -> tuple[Pointer, int]:
    return int32s(table[number, ADDRESS]), table[number, LENGTH]


@kernel
def _collect(totals: Array, weights: Array, span: int, touched: int, numbers: Array, out: Array) -> int:
    """Move out the sums of the first `touched` of `numbers`, and of all below `span`, leaving zeros."""
    found = 0
    for index in range(touched):
        number = numbers[index]
        numbers[found] = number
        found += number >= span
    for number in range(span):
        numbers[found] = number
        found += weights[number] != 0
    for index in range(found):
        at = np.uint32(numbers[index])
        out[0, index], out[1, index] = totals[at], weights[at]
        totals[at] = weights[at] = 0
    return found


@kernel
def _add_rows(
    table: Array,
    rows: Array,
    ratings: Array,
    counted: int,
    plain: bool,
    totals: Array,
    weights: Array,
    numbers: Array,
    out: Array,
) -> int:
    span = touched = np.int64(0)
    for index in range(len(rows)):
        row, rating = row_of(table, np.int64(rows[index])), ratings[index]
        users, gaps, slots = field_of(row, counted), field_of(row, GAP), row[SPAN]
        span = max(span, slots * row[DENSE])
        if row[DENSE] and not plain:
            for slot in range(slots):
                n = float(count(users, slot))
                totals[slot] += amount(gaps, slot) + n * rating
                weights[slot] += n
            continue
        keys, dense = keys_of(row), row[DENSE]
        for slot in range(slots):
            item, n = np.uint32(slot if dense else item_at(keys, slot)), float(count(users, slot))
            total = amount(gaps, slot) + n * rating
            if plain:
                total, n = total / max(n, 1.0), min(n, 1.0)
            numbers[touched] = item
            touched += (weights[item] == 0) & (n > 0)
            totals[item] += total
            weights[item] += n
    return _collect(totals, weights, span, touched, numbers, out)


@kernel
def _add_lists(
    table: Array, lists: Array, amounts: Array, totals: Array, weights: Array, numbers: Array, out: Array
) -> int:
    touched = np.int64(0)
    for index in range(len(lists)):
        members, length = list_of(table, np.int64(lists[index]))
        for position in range(length):
            numbers[touched] = member = np.uint32(members[position])
            touched += weights[member] == 0
            totals[member] += amounts[index]
            weights[member] += 1
    return _collect(totals, weights, np.int64(0), touched, numbers, out)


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
    """Each method returns the numbers that it touched, their totals and their weights, as new arrays."""

    def __init__(self) -> None:
        self._totals: Array = np.zeros(0)
        self._weights: Array = np.zeros(0)
        self._numbers: Array = np.zeros(0, np.int32)
        self._out: Array = np.zeros((2, 0))

    def reserve(self, size: int) -> None:
        if size >= len(self._numbers):  # the kernels write one place ahead
            self._numbers = grown(self._numbers, size + 1)
            self._totals, self._weights = np.zeros((2, len(self._numbers)))
            self._out = np.zeros((2, len(self._numbers)))

    def rows(
        self, table: Array, items: Array, ratings: Array, counted: int, plain: bool = False
    ) -> tuple[Array, Array, Array]:
        """Over the pair rows of rated items, with n the `counted` field: Σ(gap + n * rating) and Σn.

        If `plain`, each cell with a count weighs one.
        """
        scratch = self._totals, self._weights, self._numbers, self._out
        return self._result(_add_rows(table, items, ratings, counted, plain, *scratch))

    def lists(self, table: Array, lists: Array, amounts: Array) -> tuple[Array, Array, Array]:
        """Add each list's amount to its members. The weight is how many lists hold the member."""
        scratch = self._totals, self._weights, self._numbers, self._out
        return self._result(_add_lists(table, lists, amounts, *scratch))

    def scores(self, parts: Iterable[Scores]) -> tuple[Array, Array, Array]:
        """Add up scores, but for NaN. An item may come many times, and its weight says how many."""
        touched, sums = 0, (self._totals, self._weights)
        try:
            for items, values, _ in parts:
                touched = _add_scores(items, values, touched, *sums, self._numbers)
        finally:
            found = _collect(*sums, 0, touched, self._numbers, self._out)
        return self._result(found)

    def _result(self, found: int) -> tuple[Array, Array, Array]:
        return self._numbers[:found].copy(), self._out[0, :found].copy(), self._out[1, :found].copy()
