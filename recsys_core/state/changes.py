"""What a batch did to the histories, in the forms that the statistics take in.

A user's *window* is their newest `max_history` entries. The pair statistics change by the pairs of
the new window less the pairs of the old one. Pairs of two entries that stayed cancel, so what is left is:
each changed entry with its whole window, each entry that stayed with the changed ones, and the near
neighbours around every place where the order broke.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel, wide
from recsys_core.state.histories import ENTRIES, entries_of
from recsys_core.state.layout import STEPS, Bounds
from recsys_core.state.memory import ADDRESS

# An entry that came (+1) or went (-1): `listed` for the whole history, `paired` for the window.
MOVE = np.dtype(
    [("user", "i4"), ("item", "i4"), ("value", "i4"), ("listed", "i2"), ("paired", "i2"), ("time", "i8")]
)
# Add (+1) or take (-1), in the row of `item`, its pairs with the entries start..end. For the sequence
# weights `step` is how far the first of them lies after the item; for the other sums it is 0.
TASK = np.dtype(
    [("item", "i4"), ("value", "i4"), ("start", "i4"), ("end", "i4"), ("sign", "i2"), ("step", "i2")]
)

# One side of a comparison, old (-1) or new (+1): its entries and where its window starts, the same of the
# other side, and the sign.
Side = tuple[Array, int, Array, int, int]
Own = tuple[int, int, int]  # a task's item, value and sign
# Among the entries laid out: a window's start and end, where its changed entries end, and the old side's.
Places = tuple[int, int, int, int, int]


@dataclass(frozen=True, slots=True)
class PairWork:
    """Tasks grouped by row, so that a batch visits each row once."""

    bounds: Bounds
    n_items: int
    items: Array  # the rows
    offsets: Array  # each row's tasks
    tasks: Array
    entry_items: Array
    entry_values: Array  # in bounds.unit, or INTERACTION


@helper
def _match(mine: Array, theirs: Array, shared: int, where: Array, match: Array) -> None:
    """Each entry's position among theirs, or -1. The first `shared` are known to be the same."""
    for position in range(shared, len(theirs)):
        where[theirs[position].item] = position
    for position in range(shared):
        match[position] = position
    for position in range(shared, len(mine)):
        found = where[mine[position].item]  # may be left over from another user
        match[position] = found if found < len(theirs) and theirs[found].item == mine[position].item else -1


@helper
def _list_moves(side: Side, shared: int, user: int, match: Array, moves: Array, count: int) -> int:
    """Append the entries that only this side has, in its history or in its window."""
    mine, first, theirs, their_first, sign = side
    for position in range(shared if first >= their_first else min(shared, first), len(mine)):
        entry, found = mine[position], match[position]
        same = found >= 0 and theirs[found].value == entry.value
        listed = not same or theirs[found].time != entry.time
        paired = position >= first and (not same or found < their_first)
        if listed or paired:
            move = moves[count]
            move.user, move.item, move.value, move.time = user, entry.item, entry.value, entry.time
            move.listed, move.paired = sign * listed, sign * paired
            count += 1
    return count


@helper
def _put_entry(items: Array, values: Array, place: int, entry: Any, per_unit: float) -> None:
    items[place] = entry.item
    values[place] = entry.value if entry.value == INTERACTION else wide(np.rint(entry.value * per_unit))


@helper
def _put_task(tasks: Array, count: int, own: Own, start: int, end: int, step: int) -> int:
    if start >= end:
        return count
    task = tasks[count]
    task.item, task.value, task.sign = own
    task.start, task.end, task.step = start, end, step
    return count + 1


@helper
def _list_tasks(
    side: Side, match: Array, items: Array, values: Array, places: Places, tasks: Array, count: int
) -> int:
    mine, first, theirs, their_first, sign = side
    start, end, changed_end, gone_start, gone_end = places
    base, no_step = start - first, wide(0)
    run_start = run_end = first  # a run is a stretch of entries that are neighbours in both windows
    for position in range(first, len(mine)):
        place, found = base + position, match[position]
        own = items[place], values[place], sign
        if found < their_first or theirs[found].value != mine[position].value:
            count = _put_task(tasks, count, own, start, place, no_step)
            count = _put_task(tasks, count, own, place + 1, end, no_step)
        elif sign > 0:
            count = _put_task(tasks, count, (own[0], own[1], -sign), gone_start, gone_end, no_step)
            count = _put_task(tasks, count, own, end, changed_end, no_step)
        if position == run_end:
            run_start, run_end = position, position + 1
            while (
                found >= their_first and run_end < len(mine) and match[run_end] - run_end == found - position
            ):
                run_end += 1
        earlier, later = max(place - STEPS, start), base + run_end
        count = _put_task(tasks, count, own, earlier, base + run_start, earlier - place)
        count = _put_task(tasks, count, own, later, min(place + STEPS + 1, end), later - place)
    return count


@long_kernel
def _worst_case(before: Array, after: Array, window: int) -> tuple[int, int, int]:
    """The most moves, the most tasks or entries, and the longest history."""
    moves = room = longest = 0
    for index in range(len(before)):
        old, new = before[index, ENTRIES], after[index, ENTRIES]
        appended = before[index, ADDRESS] == after[index, ADDRESS] and new <= window
        changed = new - old if appended else old + new
        moves += changed
        room += new + 3 * changed + STEPS if appended else 4 * changed
        longest = max(longest, max(old, new))
    return moves, room, longest


@long_kernel
def _compare(
    users: Array,
    before: Array,
    after: Array,
    window: int,
    per_unit: float,
    where: Array,
    match: Array,
    moves: Array,
    items: Array,
    values: Array,
    tasks: Array,
) -> tuple[int, int]:
    """Fill `moves`, and the entries and tasks unless `tasks` is empty. Returns how many moves and tasks."""
    n_moves = n_entries = n_tasks = wide(0)
    for index in range(len(users)):
        old, new = entries_of(before, index), entries_of(after, index)
        shared = len(old) if before[index, ADDRESS] == after[index, ADDRESS] else 0  # it only grew
        while shared < min(len(old), len(new)):
            a, b = old[shared], new[shared]
            if a.item != b.item or a.value != b.value or a.time != b.time:
                break
            shared += 1
        gone_start = gone_end = wide(0)
        for sign in range(-1, 2, 2):
            mine, theirs = (old, new) if sign < 0 else (new, old)
            first, their_first = max(len(mine) - window, 0), max(len(theirs) - window, 0)
            if shared == len(mine) and first == their_first and (sign < 0 or shared == len(theirs)):
                continue
            side, first_move = (mine, first, theirs, their_first, sign), n_moves
            _match(mine, theirs, shared, where, match)
            n_moves = _list_moves(side, shared, wide(users[index]), match, moves, n_moves)
            if not len(tasks):
                continue
            # The window is laid out, and then its changed entries.
            start = n_entries
            end = n_entries = start + len(mine) - first
            for offset in range(end - start):
                _put_entry(items, values, start + offset, mine[first + offset], per_unit)
            for move in range(first_move, n_moves):
                if moves[move].paired:
                    _put_entry(items, values, n_entries, moves[move], per_unit)
                    n_entries += 1
            places = start, end, n_entries, gone_start, gone_end
            n_tasks = _list_tasks(side, match, items, values, places, tasks, n_tasks)
            gone_start, gone_end = end, n_entries
    return n_moves, n_tasks


@long_kernel
def _group_by_row(tasks: Array, counts: Array, rows: Array, offsets: Array, out: Array) -> int:
    """A counting sort that visits only the rows in use. `counts` is left all zero."""
    n_rows = 0
    for index in range(len(tasks)):
        item = tasks[index].item
        if counts[item] == 0:
            rows[n_rows] = item
            n_rows += 1
        counts[item] += 1
    offsets[0] = 0
    for row in range(n_rows):
        offsets[row + 1] = offsets[row] + counts[rows[row]]
        counts[rows[row]] = offsets[row]
    for index in range(len(tasks)):
        item = tasks[index].item
        out[counts[item]] = tasks[index]
        counts[item] += 1
    for row in range(n_rows):
        counts[rows[row]] = 0
    return n_rows


class Comparer:
    """Compares users' histories before and after a batch."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._where: Array = np.zeros(0, np.int32)
        self._counts: Array = np.zeros(0, np.int32)

    def compare(
        self, users: Array, before: Array, after: Array, bounds: Bounds, n_items: int, pairs: bool
    ) -> tuple[Array, PairWork]:
        """The moves, each user's removals before their additions; and the work, left empty unless `pairs`."""
        if len(self._where) < n_items:
            self._where, self._counts = np.zeros((2, 2 * n_items), np.int32)
        changed, room, longest = _worst_case(before, after, self._window)
        room *= pairs  # pages that are not written cost nothing
        moves, tasks, match = np.empty(changed, MOVE), np.empty(room, TASK), np.empty(longest, np.int32)
        items, values = np.empty(room, np.int32), np.empty(room, np.int32)
        n_moves, n_tasks = _compare(
            users,
            before,
            after,
            self._window,
            1 / bounds.unit,
            self._where,
            match,
            moves,
            items,
            values,
            tasks,
        )
        most = min(n_tasks, n_items)
        rows, offsets, grouped = (
            np.empty(most, np.int32),
            np.empty(most + 1, np.int64),
            np.empty(n_tasks, TASK),
        )
        n_rows = _group_by_row(tasks[:n_tasks], self._counts, rows, offsets, grouped)
        work = PairWork(bounds, n_items, rows[:n_rows], offsets[: n_rows + 1], grouped, items, values)
        return moves[:n_moves], work
