"""The inverse index: for each item, the users who have it in their window, in no order."""

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.compiled import helper, long_kernel, wide
from recsys_core.state.memory import (
    ADDRESS,
    BlockTable,
    Pointer,
    allocate,
    copy,
    int32s,
    int64s,
    line_of,
    release,
)

LENGTH, CAPACITY = 1, 2


@helper
def audience_of(table: Array, item: int) -> tuple[Pointer, int]:
    """The members and their number. Member i is the user at [2 * i] with the value at [2 * i + 1]."""
    return int32s(table[item, ADDRESS]), table[item, LENGTH]


@long_kernel
def _move(table: Array, moves: Array, leaving: Array) -> None:
    """`moves` is sorted by item, so each list is passed once. `leaving` is left all false."""
    start = 0
    while start < len(moves):
        item, end, removed = wide(moves[start].item), start, 0
        while end < len(moves) and moves[end].item == item:
            if moves[end].paired < 0:
                leaving[moves[end].user] = True
                removed += 1
            end += 1
        line, (members, length) = line_of(table, item), audience_of(table, item)
        needed = length + (end - start) - 2 * removed

        position = length - 1  # from the end, since recent entries change most
        while removed:
            if leaving[members[2 * position]]:
                leaving[members[2 * position]] = False
                length -= 1
                removed -= 1
                int64s(line[ADDRESS])[position] = int64s(line[ADDRESS])[length]
            position -= 1
        if not line[CAPACITY] // 4 <= needed <= line[CAPACITY]:
            capacity = needed + needed // 8 + 2
            address = allocate(capacity * 8)
            copy(address, line[ADDRESS], length * 8)
            release(line[ADDRESS])
            line[ADDRESS], line[CAPACITY], members = address, capacity, int32s(address)
        for index in range(start, end):
            if moves[index].paired > 0:
                members[2 * length], members[2 * length + 1] = moves[index].user, moves[index].value
                length += 1
        line[LENGTH], start = length, end


class Audiences(BlockTable):
    def __init__(self) -> None:
        super().__init__(3)
        self._leaving: Array = np.zeros(0, np.bool_)

    def apply(self, moves: Array, n_users: int) -> None:
        self._leaving = grown(self._leaving, n_users)
        paired = moves["paired"].nonzero()[0]
        _move(self.table, moves.take(paired[moves["item"][paired].argsort()]), self._leaving)
