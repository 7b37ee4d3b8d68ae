"""Each user's history.

A *fact* is an event that still matters: for each item the newest rating, interaction and deletion.
An *entry* is an item that the user has now, with its rating (or INTERACTION) and its latest time.
Both are ordered by time, then arrival. A user's block holds the facts and then the entries; for most
users they are the same, and are held once.
"""

import numpy as np
from numba import carray

from recsys_core.arrays import Array, grown, offsets_of
from recsys_core.batch import DELETE, FORGET, INTERACTION
from recsys_core.compiled import helper, kernel, long_kernel
from recsys_core.state.memory import (
    ADDRESS,
    BlockTable,
    Pointer,
    address_of,
    allocate,
    copy,
    int64s,
    line_of,
    release,
)

RECORD = np.dtype([("item", np.int32), ("value", np.int32), ("time", np.int64)])

# A user's line in the table.
FACTS, FIRST_ENTRY, ENTRIES, ROOM = 1, 2, 3, 4


@helper
def records(address: int, count: int) -> Array:
    view: Array = carray(int64s(address), count * 2).view(RECORD)
    return view


@helper
def entries_of(table: Array, user: int) -> Array:
    """A user's entries, oldest first, without a copy."""
    return records(table[user, ADDRESS] + table[user, FIRST_ENTRY] * 16, table[user, ENTRIES])


@helper
def _copy(source: int, target: int, count: int) -> None:
    copy(target, source, count * 16)


@helper
def _kind(value: int) -> int:
    """0 for a rating, 1 for an interaction, 2 for a deletion."""
    return max(value - INTERACTION + 1, 0)


@helper
def _untouched(line: Pointer, events: Array, cutoff: int, newest: Array) -> int:
    """How many first facts are sure to stay as they are. Most events only add to the end."""
    facts = records(line[ADDRESS], line[FACTS])
    if line[FIRST_ENTRY] or not len(facts) or not len(events) or facts[0].time <= cutoff:
        return 0
    for index in range(len(events)):
        newest[events[index].item, 0] = 1
    count = 0
    while count < len(facts) and facts[count].time <= events[0].time and not newest[facts[count].item, 0]:
        count += 1
    for index in range(len(events)):
        newest[events[index].item, 0] = 0
    return count


@helper
def _merge_user(
    line: Pointer, events: Array, cutoff: int, newest: Array, work: Array, facts: Array, entries: Array
) -> int:
    """Point `line` at a block that holds the events too. Returns how many first facts are unchanged.

    `newest[item, kind]` is one more than the position in `work` of the winning fact; it is left all zero.
    """
    head = _untouched(line, events, cutoff, newest)
    stored = count = line[FACTS] - head
    _copy(line[ADDRESS] + head * 16, address_of(work), stored)
    for position in range(stored):
        newest[work[position].item, _kind(work[position].value)] = position + 1
    for index in range(len(events)):
        event = events[index]
        if event.value == FORGET:
            continue
        rival = newest[event.item, _kind(event.value)] - 1
        if rival >= 0 and event.time < work[rival].time + (event.value == work[rival].value):
            continue
        work[count] = event
        count += 1
        newest[event.item, _kind(event.value)] = count

    # Both runs in `work` are in time order. On a tie the stored fact arrived first.
    old, new, n_facts, n_entries, unchanged = 0, stored, 0, 0, 0
    while old < stored or new < count:
        if new == count or (old < stored and work[old].time <= work[new].time):
            position = old
            old += 1
        else:
            position = new
            new += 1
        fact = work[position]
        kind = _kind(fact.value)
        if newest[fact.item, kind] != position + 1 or fact.time <= cutoff:
            continue
        if fact.value != DELETE:
            deletion = newest[fact.item, 2] - 1
            undone = cutoff if deletion < 0 else max(cutoff, work[deletion].time)
            if fact.time <= undone:
                continue
            # Of an item's rating and interaction, the later gives the entry its place.
            twin = newest[fact.item, 1 - kind] - 1
            if twin < 0 or work[twin].time < fact.time + (twin < position):
                entries[n_entries] = fact
                if kind == 1 and twin >= 0 and work[twin].time > undone:
                    entries[n_entries].value = work[twin].value
                n_entries += 1
        unchanged += position == unchanged == n_facts and position < stored
        facts[n_facts] = fact
        n_facts += 1
    for position in range(count):
        newest[work[position].item, _kind(work[position].value)] = 0

    first_entry, address = 0 if n_entries == n_facts else head + n_facts, line[ADDRESS]
    # An append leaves the old entries readable, so it needs no new block.
    if stored or first_entry or head + n_entries > line[ROOM]:
        needed = first_entry + head + n_entries
        line[ROOM] = needed + needed // 16
        address = allocate(line[ROOM] * 16) if needed else 0
        if first_entry:
            _copy(line[ADDRESS], address, head)
            _copy(address_of(facts), address + head * 16, n_facts)
        _copy(line[ADDRESS], address + first_entry * 16, head)
    _copy(address_of(entries), address + (first_entry + head) * 16, n_entries)
    line[ADDRESS], line[FACTS] = address, head + n_facts
    line[FIRST_ENTRY], line[ENTRIES] = first_entry, head + n_entries
    return head + unchanged


@long_kernel
def _merge(
    lines: Array, events: Array, offsets: Array, cutoffs: Array, newest: Array, scratch: Array, kept: Array
) -> None:
    for user in range(len(lines)):
        own = records(address_of(events) + offsets[user] * 16, offsets[user + 1] - offsets[user])
        line = line_of(lines, user)
        kept[user] = _merge_user(line, own, cutoffs[user], newest, scratch[0], scratch[1], scratch[2])


@kernel
def _gather(table: Array, users: Array, starts: Array, offsets: Array, out: Array) -> None:
    for index in range(len(users)):
        source = table[users[index], ADDRESS] + starts[index] * 16
        _copy(source, address_of(out) + offsets[index] * 16, offsets[index + 1] - offsets[index])


@kernel
def _copy_entries(table: Array, user: int, out: Array) -> None:
    _copy(table[user, ADDRESS] + table[user, FIRST_ENTRY] * 16, address_of(out), len(out))


@long_kernel
def release_replaced(before: Array, after: Array) -> None:
    for index in range(len(before)):
        if before[index, ADDRESS] != after[index, ADDRESS]:
            release(before[index, ADDRESS])


class Histories(BlockTable):
    def __init__(self) -> None:
        super().__init__(5)
        self._newest: Array = np.zeros((0, 3), np.int32)

    def merge(
        self, users: Array, events: Array, offsets: Array, cutoffs: Array, n_items: int
    ) -> tuple[Array, Array]:
        """Add each user's run of events, given in time order, and drop what is not after the cutoff.

        Returns the users' former lines, for `release_replaced` once they are read, and how many of each
        user's first facts are unchanged.
        """
        self._newest = grown(self._newest, n_items)
        before = self.table.take(users, axis=0)
        after = before.copy()
        longest = (before[:, FACTS] + offsets[1:] - offsets[:-1]).max(initial=0)
        kept = np.empty(len(users), np.int64)
        _merge(after, events, offsets, cutoffs, self._newest, np.empty((3, longest), RECORD), kept)
        self.table[users] = after
        return before, kept

    def entries(self, user: int) -> Array:
        """A copy of a user's entries, oldest first."""
        out = np.empty(self.table[user, ENTRIES], RECORD)
        _copy_entries(self.table, user, out)
        return out

    def facts(self, users: Array, skip: Array) -> tuple[Array, Array]:
        """The users' facts end to end, each without the first `skip`; and how many each gave."""
        lengths = self.table[users, FACTS] - skip
        offsets = offsets_of(lengths)
        out = np.empty(offsets[-1], RECORD)
        _gather(self.table, users, skip, offsets, out)
        return out, lengths
