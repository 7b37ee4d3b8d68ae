"""The catalogue as TF-IDF vectors, with the index from each term to its items.

A term is a category, a tag or a word of the title, and an item has it or not. Its weight is

    emphasis * log2(2 * items / items with the term)

with both logarithms rounded to quarters. So a new item seldom changes another's length, lengths are sums
of integers, and they come out the same whatever the order of events.
"""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.ranking.tally import LENGTH, Tally
from recsys_core.state.catalog import Catalog, CatalogEntry

# The first letter of a term's name says what it is.
CATEGORY, TAG, WORD = "c", "t", "w"
_EMPHASIS = {CATEGORY: 2, TAG: 2, WORD: 1}
_STEPS = 4  # of the logarithms, to a doubling
_PREFIX = 2  # letters; a shorter text finds only whole words
_POWERS = np.arange(3)
_WORD = re.compile(r"\w+")


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _names_of(entry: CatalogEntry) -> list[str]:
    names = [WORD + word for word in words_of(entry.title or "")]
    for kind, labels in ((CATEGORY, entry.categories), (TAG, entry.tags)):
        for label in labels:
            names.append(kind + label.casefold())
    return names


def _level(count: int) -> int:
    return round(_STEPS * math.log2(count)) if count else 0


class Lists:
    """Lists of numbers. Kernels read them through `table`, with `tally.list_of`."""

    def __init__(self) -> None:
        self.table: Array = np.zeros((0, 2), np.int64)
        self._lists: dict[int, array[int]] = {}

    def __len__(self) -> int:
        """How many lists hold anything."""
        return len(self._lists)

    def __getitem__(self, number: int) -> "array[int]":
        return self._lists.get(number) or array("i")

    def __setitem__(self, number: int, members: "array[int]") -> None:
        self.table[number] = members.buffer_info()
        self._lists[number] = members
        if not members:
            del self._lists[number]

    def reserve(self, count: int) -> None:
        self.table = grown(self.table, count)

    def joined(self, numbers: Iterable[int]) -> Array:
        return np.frombuffer(bytearray().join(self[number] for number in numbers), np.int32)


class Features:
    """A term weighs `emphasis[term] * (top - levels[term])`.

    With e and l the emphasis and level of each of an item's terms, `moments[item]` is Σe², Σe²l and Σe²l²,
    from which its length follows for any `top`.
    """

    def __init__(self, tally: Tally) -> None:
        self.terms_of, self.items_of = Lists(), Lists()
        self.emphasis: Array = np.zeros(0, np.int64)
        self.levels: Array = np.zeros(0, np.int64)
        self.moments: Array = np.zeros((0, 3), np.int64)
        self.top = _STEPS
        self._tally = tally
        self._numbers: dict[str, int] = {}
        self._by_prefix: defaultdict[str, list[str]] = defaultdict(list)

    def apply(self, catalog: Catalog, items: list[int], n_items: int) -> None:
        """Take in that these items' catalogue entries have changed."""
        self.terms_of.reserve(n_items)
        self.moments = grown(self.moments, n_items)
        if not items:
            return
        came: defaultdict[int, list[int]] = defaultdict(list)
        went: defaultdict[int, list[int]] = defaultdict(list)
        for item in items:
            old, new = set(self.terms_of[item]), set(map(self._number, _names_of(catalog.entries[item])))
            for term in new - old:
                came[term].append(item)
            for term in old - new:
                went[term].append(item)
            self.terms_of[item] = array("i", new)
        self.items_of.reserve(len(self._numbers))
        self._tally.reserve(len(self._numbers))
        for term in came.keys() | went.keys():
            self._move_items(term, came.get(term, []), went.get(term, []))
        self._measure(items)
        self.top = _level(len(self.terms_of)) + _STEPS

    def weights(self, terms: Array) -> Array:
        weights: Array = self.emphasis[terms] * (self.top - self.levels[terms])
        return weights

    def lengths(self, items: Array) -> Array:
        """At least 1, so that an item with no terms can be divided by it."""
        squares = self.moments.take(items, axis=0) @ np.array([self.top**2, -2 * self.top, 1])
        lengths: Array = np.sqrt(np.maximum(squares, 1))
        return lengths

    def mean_cosines(self, items: Array) -> tuple[Array, Array]:
        """The items that share a term with any of these, and their mean cosine with these."""
        shares = 1 / (self.lengths(items) * len(items))
        terms, totals, _ = self._tally.lists(self.terms_of.table, items, shares)
        others, products, _ = self._tally.lists(self.items_of.table, terms, totals * self.weights(terms) ** 2)
        return others, products / self.lengths(others)

    def cosines(self, item: int, others: Array) -> Array:
        """The cosine of one item with each of a few others."""
        own, theirs = self.terms_of.joined([item]), self.terms_of.joined(others.tolist())
        owner = np.repeat(np.arange(len(others)), self.terms_of.table[others, LENGTH])
        products = np.bincount(owner, np.isin(theirs, own) * self.weights(theirs) ** 2, len(others))
        cosines: Array = products / (self.lengths(others) * self.lengths(np.array([item])))
        return cosines

    def in_categories(self, categories: list[str]) -> Array:
        """The items in any of these categories, some perhaps twice."""
        return self._having({CATEGORY + category.casefold() for category in categories})

    def with_word(self, start: str) -> Array:
        """The items whose title has a word that starts so, some perhaps twice."""
        names = self._by_prefix.get(start[:_PREFIX], [])
        return self._having(name for name in names if name.startswith(start, 1))

    def _having(self, names: Iterable[str]) -> Array:
        return self.items_of.joined(self._numbers[name] for name in names if name in self._numbers)

    def _number(self, name: str) -> int:
        term = self._numbers.get(name)
        if term is None:
            term = self._numbers[name] = len(self._numbers)
            if term == len(self.levels):
                self.emphasis, self.levels = grown(self.emphasis, term + 1), grown(self.levels, term + 1)
            self.emphasis[term] = _EMPHASIS[name[0]]
            if name[0] == WORD:
                self._by_prefix[name[1 : 1 + _PREFIX]].append(name)
        return term

    def _move_items(self, term: int, came: list[int], went: list[int]) -> None:
        members = self.items_of[term]
        if went:
            held = self.items_of.joined([term])
            members = array("i", held[~np.isin(held, went)].tobytes())
        stayed = len(members)
        members.extend(came)
        self.items_of[term] = members
        level, before = _level(len(members)), self.levels[term]
        if level != before and stayed:
            change = self.emphasis[term] ** 2 * (level**_POWERS - before**_POWERS)
            self.moments[np.frombuffer(members[:stayed], np.int32)] += change
        self.levels[term] = level

    def _measure(self, items: list[int]) -> None:
        terms = self.terms_of.joined(items)
        owner = np.repeat(np.arange(len(items)), self.terms_of.table[items, LENGTH])
        for power in _POWERS:
            amounts = self.emphasis[terms] ** 2 * self.levels[terms] ** power
            self.moments[items, power] = np.bincount(owner, amounts, len(items))
