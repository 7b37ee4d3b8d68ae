"""What a batch did to the histories, in the forms that the statistics take in.

A user's *window* is their newest `max_history` entries. The pair statistics change by the pairs of
the new window less the pairs of the old one. Pairs of two entries that stayed cancel, so what is left is:
each changed entry with its whole window, each entry that stayed with the changed ones, and the near
neighbours around every place where the order broke.
"""

from dataclasses import dataclass

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from recsys_core.compiled import helper, long_kernel
from recsys_core.state.histories import ENTRIES, entries_of
from recsys_core.state.layout import STEPS, Bounds

# An entry that came (+1) or went (-1): `listed` for the whole history, `paired` for the window.
MOVE = np.dtype(
    [("user", "i4"), ("item", "i4"), ("value", "i4"), ("listed", "i2"), ("paired", "i2"), ("time", "i8")]
)
# Add (+1) or take (-1) the pairs of entry `own` with the entries start..end, in the row of own's item.
TASK = np.dtype([("own", "i4"), ("start", "i4"), ("end", "i4"), ("sign", "i2"), ("sequence", "i2")])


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
def _put_task(tasks: Array, count: int, own: int, start: int, end: int, sign: int, sequence: int) -> int:
    if start >= end:
        return count
    task = tasks[count]
    task.own, task.start, task.end, task.sign, task.sequence = own, start, end, sign, sequence
    return count + 1


@long_kernel
def _compare(
    users: Array,
    before: Array,
    after: Array,
    window: int,
    unit: int,
    where: Array,
    match: Array,
    moves: Array,
    items: Array,
    values: Array,
    tasks: Array,
) -> tuple[int, int]:
    """Fill `moves`, and the entries and tasks unless `tasks` is empty. Returns how many moves and tasks."""
    n_moves = n_entries = n_tasks = np.int64(0)
    for index in range(len(users)):
        old, new = entries_of(before, index), entries_of(after, index)
        shared = 0
        while shared < min(len(old), len(new)):
            a, b = old[shared], new[shared]
            if a.item != b.item or a.value != b.value or a.time != b.time:
                break
            shared += 1
        gone_start = gone_end = 0
        for sign in range(-1, 2, 2):
            mine, theirs = (old, new) if sign < 0 else (new, old)
            first, their_first = max(len(mine) - window, 0), max(len(theirs) - window, 0)
            if shared == len(mine) and first == their_first and (sign < 0 or shared == len(theirs)):
                continue
            _match(mine, theirs, shared, where, match)

            # The window is laid out at base + position, and its changed entries after it.
            base = n_entries - first
            start = end = base + len(mine)
            for position in range(min(shared, first, their_first), len(mine)):
                entry, found = mine[position], match[position]
                same = found >= 0 and theirs[found].value == entry.value
                listed = not same or theirs[found].time != entry.time
                paired = position >= first and (not same or found < their_first)
                if listed or paired:
                    move = moves[n_moves]
                    move.user, move.item, move.value = users[index], entry.item, entry.value
                    move.time, move.listed, move.paired = entry.time, sign * listed, sign * paired
                    n_moves += 1
                if len(tasks) and position >= first:
                    value = entry.value if entry.value == INTERACTION else np.rint(entry.value / unit)
                    items[base + position], values[base + position] = entry.item, value
                    if paired:
                        items[end], values[end] = entry.item, value
                        end += 1
            if not len(tasks):
                continue
            n_entries = end

            # A run is a stretch of entries that are neighbours in both windows.
            run_start = run_end = first
            for position in range(first, len(mine)):
                own, found = base + position, match[position]
                if found < their_first or theirs[found].value != mine[position].value:
                    n_tasks = _put_task(tasks, n_tasks, own, base + first, start, sign, np.int64(0))
                elif sign > 0:
                    n_tasks = _put_task(tasks, n_tasks, own, gone_start, gone_end, -sign, np.int64(0))
                    n_tasks = _put_task(tasks, n_tasks, own, start, end, sign, np.int64(0))
                if position == run_end:
                    run_start, run_end = position, position + 1
                    while found >= their_first and run_end < len(mine):
                        if match[run_end] != found + run_end - position:
                            break
                        run_end += 1
                earliest, last = max(own - STEPS, base + first), min(own + STEPS + 1, start)
                n_tasks = _put_task(tasks, n_tasks, own, earliest, base + run_start, sign, np.int64(1))
                n_tasks = _put_task(tasks, n_tasks, own, base + run_end, last, sign, np.int64(1))
            gone_start, gone_end = start, end
    return n_moves, n_tasks


@long_kernel
def _group_by_row(tasks: Array, items: Array, counts: Array, rows: Array, offsets: Array, out: Array) -> int:
    """A counting sort that visits only the rows in use. `counts` is left all zero."""
    n_rows = 0
    for index in range(len(tasks)):
        item = items[tasks[index].own]
        if counts[item] == 0:
            rows[n_rows] = item
            n_rows += 1
        counts[item] += 1
    offsets[0] = 0
    for row in range(n_rows):
        offsets[row + 1] = offsets[row] + counts[rows[row]]
        counts[rows[row]] = offsets[row]
    for index in range(len(tasks)):
        item = items[tasks[index].own]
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
        # Room for the worst case; pages that are not written cost nothing.
        lengths = np.concatenate((before[:, ENTRIES], after[:, ENTRIES]))
        room = int(np.minimum(lengths, self._window).sum()) if pairs else 0
        moves, tasks = np.empty(lengths.sum(), MOVE), np.empty(4 * room, TASK)
        items, values = np.empty((2, 2 * room), np.int32)
        match = np.empty(lengths.max(initial=0), np.int32)
        n_moves, n_tasks = _compare(
            users, before, after, self._window, bounds.unit, self._where, match, moves, items, values, tasks
        )
        most = min(n_tasks, n_items)
        rows, offsets, grouped = (
            np.empty(most, np.int32),
            np.empty(most + 1, np.int64),
            np.empty(n_tasks, TASK),
        )
        n_rows = _group_by_row(tasks[:n_tasks], items, self._counts, rows, offsets, grouped)
        work = PairWork(bounds, n_items, rows[:n_rows], offsets[: n_rows + 1], grouped, items, values)
        return moves[:n_moves], work
