"""How a pair's nine sums are packed into 64-bit words.

A row's own counts bound its sums, so each row gives every sum just the bits that it can need: most cells
take two words, and one where there are no ratings. Packing is linear, so one addition updates all the
sums in a word. A sum may spill into its neighbour halfway through a batch; the word is right at the end.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, RATING_UNIT

# The sums of the cell for item b in the row of item a, in the order that keeps the most read in one word.
(
    USERS,  # who have both
    AFTER,  # sequence weight where b came after a
    BEFORE,  # and where it came before
    RATERS,  # who rated both; the rest are sums over them
    GAP,  # b - a
    OWN,  # a
    OWN_SQUARES,  # a * a
    OTHER_SQUARES,  # b * b
    PRODUCTS,  # a * b
) = np.arange(9)
FIELDS = 9
POWERS = (0, 0, 0, 0, 1, 1, 2, 2, 2)  # of the rating unit

STEP_WEIGHTS = np.array([0, 12, 8, 6, 4, 3, 3, 2, 2, 1, 1])  # by distance in a history
STEPS = len(STEP_WEIGHTS) - 1

# A layout is an int64 array: a header, six numbers for each field, then for each word what one of
# each field adds to it.
WORDS, KEY_BITS = 0, 1
FIRST_FIELD, FIELD_SIZE = 2, 6
WORD, SHIFT, MASK, LOWEST, BIAS, FACTOR = range(FIELD_SIZE)
ONES = FIRST_FIELD + FIELDS * FIELD_SIZE


class Bounds(NamedTuple):
    """Every rating so far is a multiple of `unit` from `low` to `high`, all in thousandths."""

    unit: int = RATING_UNIT
    low: int = 1
    high: int = 0

    def widened(self, values: Array) -> "Bounds":
        ratings = values[values < INTERACTION]
        if not len(ratings):
            return self
        unit = int(np.gcd.reduce(ratings, initial=self.unit)) if (ratings % self.unit).any() else self.unit
        known = [self.low, self.high] if self.low <= self.high else []
        extremes = [int(ratings.min()), int(ratings.max()), *known]
        return Bounds(unit, min(extremes), max(extremes))


def _ranges(bounds: Bounds, users: int, raters: int) -> list[tuple[int, int]]:
    low, high = bounds.low // bounds.unit, bounds.high // bounds.unit
    sequence, spread = users * int(STEP_WEIGHTS.max()), raters * (high - low)
    squares = raters * max(low * low, high * high)
    return [
        (0, users),
        (0, sequence),
        (0, sequence),
        (0, raters),
        (-spread, spread),
        (raters * min(low, 0), raters * max(high, 0)),
        (0, squares),
        (0, squares),
        (raters * min(low * high, 0), squares),
    ]


def make_layout(bounds: Bounds, users: int, raters: int, key_bits: int, signed: bool) -> Array:
    """The layout for up to so many users and raters. `signed` is for differences between two states."""
    ranges = _ranges(bounds, users, raters)
    if signed:
        ranges = [(-max(-low, high), max(-low, high)) for low, high in ranges]
    used, places = [key_bits], []
    for low, high in ranges:
        bits = (high - low).bit_length()
        if high >= 2**63:
            raise OverflowError("an item has too many ratings for sums of this size and precision")
        word = next((word for word, taken in enumerate(used) if taken + bits <= 64), len(used))
        if word == len(used):
            used.append(0)
        places.append((word, used[word] % 64, bits, low))
        used[word] += bits
    numbers = [len(used), key_bits]
    for (word, shift, bits, low), power in zip(places, POWERS, strict=True):
        # With the bias added no field is negative, so none borrows from the next.
        bias = sum(-other[3] << other[1] for other in places if other[0] == word)
        numbers += [word, shift, (1 << bits) - 1, low, bias, bounds.unit**power]
    for word in range(len(used)):
        numbers += [1 << place[1] if place[0] == word and place[2] else 0 for place in places]
    return _shared(tuple(number % 2**64 for number in numbers))


@cache
def _shared(numbers: tuple[int, ...]) -> Array:
    """Rows point at layouts by address, so each lives for good, and equal ones are one."""
    return np.array(numbers, np.uint64)


class Layouts:
    """Picks layouts for rows by their counts, rounded up so that a row is repacked once per doubling."""

    def __init__(self, bounds: Bounds, key_bits: int, signed: bool) -> None:
        self.key = (bounds, key_bits, signed)
        self._addresses = np.zeros((33, 33, 2), np.int64)

    def choose(self, users: Array, raters: Array) -> Array:
        """For each row the addresses of its hashed and its dense layout."""
        user_bits, rater_bits = np.frexp(users)[1], np.frexp(raters)[1]
        chosen: Array = self._addresses[user_bits, rater_bits]
        if chosen.all():
            return chosen
        bounds, key_bits, signed = self.key
        missing = chosen[:, 0] == 0
        for u, r in set(zip(user_bits[missing].tolist(), rater_bits[missing].tolist(), strict=True)):
            pair = [make_layout(bounds, 2**u - 1, 2**r - 1, bits, signed) for bits in (key_bits, 0)]
            self._addresses[u, r] = [layout.ctypes.data for layout in pair]
        return self.choose(users, raters)
