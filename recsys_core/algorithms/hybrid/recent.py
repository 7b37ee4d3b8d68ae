"""A user's newest entries as the blend sees them, and the context that they are in."""

import numpy as np

from recsys_core.algorithms.hybrid.signals import (
    ALWAYS,
    AWAY,
    LONG_VISIT,
    MAINSTREAM,
    NEWCOMER,
    ON_A_PATH,
    RECENT,
    VISIT,
)
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, SECOND
from recsys_core.compiled import helper, kernel, wide
from recsys_core.state import layout
from recsys_core.state.memory import Pointer
from recsys_core.state.rows import Field, count, field_of, find, row_of
from recsys_core.state.sums import COUNT, RATED, TOTAL

SILENCE = 30 * 60 * SECOND  # ends a visit
DISLIKED = 0.5  # a disliked item still says where the user is looking, but counts for less
NEXT_STEP = int(layout.STEP_WEIGHTS[1])
FEW_USERS = 0.3  # decayed counts below this hardly differ from none
MONTH = 2  # the column of that half-life
_PATH = 5  # steps
_LOG_2 = float(np.log(2))

# What is noted of each entry. TRUST is 1 or DISLIKED, and FEELING is its rating against the user's own mean.
ITEM, USERS, TRUST, FEELING, IN_VISIT, FAME, FRESHNESS, ACCLAIM = np.arange(8)
NOTES = 8

# Weights by steps back, with half-lives of 2, 6 and 20 steps.
FEW, SOME, MANY = (np.exp2(-np.arange(VISIT) / steps) for steps in (2, 6, 20))


@helper
def bits_of(number: float) -> int:
    """A positive number's 32 bits, which are about 2 ** 23 times (its binary logarithm + 127)."""
    return wide(np.float32(number).view(np.int32))


@helper
def log(number: float) -> float:
    """The natural logarithm to within 0.001, and exact at 1. Unlike np.log it lets a loop vectorise."""
    bits = bits_of(number)
    rest = (bits & 0x7FFFFF) * 2.0**-23
    return (bits * 2.0**-23 - 127 + rest * (1 - rest) * (0.4229 - 0.1592 * rest)) * _LOG_2


@helper
def link_fields(row: Pointer) -> tuple[Field, Field, Field]:
    """The shared users, and the sequence weights after and before."""
    users = field_of(row, wide(layout.USERS))
    return users, field_of(row, wide(layout.AFTER)), field_of(row, wide(layout.BEFORE))


@helper
def acclaim(sums: Array, item: int, mean: float, spread: float) -> float:
    """The item's damped mean rating, in standard deviations from the mean of all."""
    return float((sums[item, TOTAL] - sums[item, RATED] * mean) / ((sums[item, RATED] + 5) * spread))


@kernel
def read_recent(
    entries: Array,
    pairs: Array,
    sums: Array,
    trends: Array,
    scale: Array,
    now: int,
    most_users: int,
    ratings: tuple[float, float, float],
    recent: Array,
    context: Array,
) -> int:
    """Fill `context`, and `recent` with notes on the newest entries, newest first. Returns how many."""
    mean, spread, bar = ratings
    last = len(entries) - 1
    visit = 1
    while visit < len(recent) and entries[last - visit + 1].time - entries[last - visit].time <= SILENCE:
        visit += 1
    size = min(len(recent), max(visit, RECENT))
    total, rated = 3 * mean, 3
    for back in range(size):
        if entries[last - back].value != INTERACTION:
            total += entries[last - back].value
            rated += 1

    fame = weights = path = 0.0
    for back in range(size):
        entry, item = entries[last - back], wide(entries[last - back].item)
        users = sums[item, COUNT] + 1.0
        feeling = 0.0 if entry.value == INTERACTION else (entry.value - total / rated) / spread
        recent[back, ITEM] = item
        recent[back, USERS] = users
        recent[back, TRUST] = 1.0 if entry.value >= bar else DISLIKED
        recent[back, FEELING] = min(max(feeling, -2.0), 2.0)
        recent[back, IN_VISIT] = back < visit
        recent[back, FAME] = log(users)
        recent[back, FRESHNESS] = log((1 + trends[item, MONTH] * scale[MONTH] / FEW_USERS) / users)
        recent[back, ACCLAIM] = acclaim(sums, item, mean, spread)
        fame += FEW[back] * recent[back, FAME]
        weights += FEW[back]
        if 0 < back <= _PATH:
            row = row_of(pairs, item)
            slot = find(row, wide(entries[last - back + 1].item))
            if slot >= 0:
                _, after, before = link_fields(row)
                others = count(after, slot) + count(before, slot) - NEXT_STEP  # less the user's own step
                path += np.sqrt(max(others, 0) / NEXT_STEP / np.sqrt(users * recent[back - 1, USERS]))

    minutes = max(now - entries[last].time, 0) / (60 * SECOND)
    context[ALWAYS] = 1
    context[AWAY] = min(np.log(1 + minutes) / 8, 1.25)
    context[NEWCOMER] = 2 / (1 + np.sqrt(len(entries) + 0.0))
    context[LONG_VISIT] = np.log(visit + 0.0) / 4
    context[MAINSTREAM] = fame / weights / np.log(most_users + 2.0)
    context[ON_A_PATH] = min(path, 1.5)
    return size
