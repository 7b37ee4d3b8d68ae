"""How a pair's nine sums are packed into 64-bit words, of which the last may be half as long.

A row's own counts bound its sums, so each row gives every sum just the bits that it can need: most cells
take two words, one and a half in a row with few users, and one where there are no ratings. Packing is linear,
so one addition updates all the sums in a word. A sum may spill into its neighbour halfway through a batch;
the word is right at the end.
"""

import math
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
WORDS, KEY_BITS, HALF_WORD = range(3)  # the last names the word that has only 32 bits, or is -1
FIRST_FIELD, FIELD_SIZE = 3, 6
WORD, SHIFT, MASK, LOWEST, BIAS, FACTOR = range(FIELD_SIZE)
ONES = FIRST_FIELD + FIELDS * FIELD_SIZE


def mirror(sums: Array) -> None:
    """Turn the sums of (a, b), a line for each field, into those of (b, a)."""
    sums[OWN] += sums[GAP]
    sums[GAP] *= -1
    sums[[AFTER, BEFORE, OWN_SQUARES, OTHER_SQUARES]] = sums[[BEFORE, AFTER, OTHER_SQUARES, OWN_SQUARES]]


class Bounds(NamedTuple):
    """Every rating so far is a multiple of `unit` from `low` to `high`, all in thousandths."""

    unit: int = RATING_UNIT
    low: int = 1
    high: int = 0

    def widened(self, values: Array) -> "Bounds":
        ratings = set(values[values < INTERACTION].tolist())
        if not ratings:
            return self
        if self.low <= self.high:
            ratings |= {self.low, self.high}
        return Bounds(math.gcd(self.unit, *ratings), min(ratings), max(ratings))


class Place(NamedTuple):
    word: int
    shift: int
    bits: int
    low: int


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


def _places(ranges: list[tuple[int, int]], key_bits: int, signed: bool) -> list[Place] | None:
    """Each field goes into the first word with room. None if one is too large for any word."""
    if signed:
        ranges = [(-max(-low, high), max(-low, high)) for low, high in ranges]
    if any(high >= 2**63 for _, high in ranges):
        return None
    widths = [(high - low).bit_length() for low, high in ranges]
    used = [key_bits]
    places: list[Place] = []
    for field, ((low, _), bits) in enumerate(zip(ranges, widths, strict=True)):
        # Slope One reads RATERS and GAP, so they share a word.
        wanted = bits + (widths[GAP] if field == RATERS else 0)
        words = range(places[RATERS].word if field == GAP else 0, len(used))
        word = next((word for word in words if used[word] + wanted <= 64), len(used))
        if word == len(used):
            used.append(0)
        places.append(Place(word, used[word] % 64, bits, low))
        used[word] += bits
    return places


def _half_word(places: list[Place]) -> int:
    """Words are updated in twos, and only the second of two may be short. Nor may it slow a frequent read."""
    last = max(place.word for place in places)
    short = all(place.shift + place.bits <= 32 for place in places if place.word == last)
    return last if short and last % 2 and all(place.word != last for place in places[: GAP + 1]) else -1


def _shape(places: list[Place]) -> list[int]:
    """What a layout costs: its words, and those that the most frequent queries read."""
    last = max(place.word for place in places)
    return [last, _half_word(places), *(place.word for place in places[: GAP + 1])]


@cache
def make_layout(bounds: Bounds, user_bits: int, rater_bits: int, key_bits: int, signed: bool) -> Array:
    """The layout for counts of so many bits. `signed` is for differences between two states."""
    places = None
    # Spare bits become room to grow, so that a row is seldom repacked.
    for spare in range(33 - user_bits):
        raters = 2 ** (rater_bits + spare) - 1 if rater_bits else 0
        roomier = _places(_ranges(bounds, 2 ** (user_bits + spare) - 1, raters), key_bits, signed)
        if not roomier or (places and _shape(roomier) != _shape(places)):
            break
        places = roomier
    if not places:
        raise OverflowError("an item has too many ratings for sums of this size and precision")
    words = 1 + max(place.word for place in places)
    numbers = [words, key_bits, _half_word(places)]
    for (word, shift, bits, low), power in zip(places, POWERS, strict=True):
        # With the bias added no field is negative, so none borrows from the next.
        bias = sum(-other.low << other.shift for other in places if other.word == word)
        numbers += [word, shift, (1 << bits) - 1, low, bias, bounds.unit**power]
    for word in range(words):
        numbers += [1 << place.shift if place.word == word and place.bits else 0 for place in places]
    return _shared(tuple(number % 2**64 for number in numbers))


@cache
def _shared(numbers: tuple[int, ...]) -> Array:
    """Rows point at layouts by address, so each lives for good, and equal ones are one."""
    return np.array(numbers, np.uint64)


class Layouts:
    """Picks layouts for rows by their counts, many rows at a time."""

    def __init__(self, bounds: Bounds, key_bits: int, signed: bool) -> None:
        self.key = (bounds, key_bits, signed)
        self._addresses = np.zeros((33 * 33, 2), np.int64)  # by the bits of the two counts

    def choose(self, users: Array, raters: Array) -> Array:
        """For each row the addresses of its hashed and its dense layout."""
        sizes = np.frexp(users)[1] * 33 + np.frexp(raters)[1]
        chosen: Array = self._addresses.take(sizes, axis=0)
        if np.count_nonzero(chosen) == chosen.size:
            return chosen
        bounds, key_bits, signed = self.key
        for size in set(sizes[chosen[:, 0] == 0].tolist()):
            pair = [make_layout(bounds, *divmod(size, 33), bits, signed) for bits in (key_bits, 0)]
            self._addresses[size] = [layout.ctypes.data for layout in pair]
        return self.choose(users, raters)
