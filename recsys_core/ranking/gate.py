"""Which items a list may hold.

Each item has a mark, and a query admits the items whose mark is in a range. Every query takes marks above
all earlier ones, so nothing has to be cleared between queries.
"""

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.compiled import kernel
from recsys_core.state.model import Model
from recsys_core.state.sums import COUNT

UNLISTED = 2**62  # the lasting mark of an item that no list may hold


@kernel
def raise_marks(marks: Array, items: Array, low: int, mark: int, raised: Array) -> int:
    """Raise the items whose mark is from `low` up to `mark`. They go into `raised`, once each."""
    found = 0
    for index in range(len(items)):
        if low <= marks[items[index]] < mark:
            marks[items[index]], raised[found] = mark, items[index]
            found += 1
    return found


@kernel
def bar_entries(marks: Array, entries: Array, mark: int, highest_value: int, since: int) -> None:
    for index in range(len(entries)):
        entry = entries[index]
        if entry.value <= highest_value and entry.time >= since:
            marks[entry.item] = max(marks[entry.item], mark)


class Gate:
    def __init__(self) -> None:
        self.marks: Array = np.zeros(0, np.int64)
        self._last = 0

    def apply(self, model: Model, items: Array) -> None:
        """Take in that these items are new or have changed."""
        self.marks = grown(self.marks, len(model.items))
        listed = model.catalog.known[items]
        if not model.config.catalog_only:
            listed |= model.sums.items[items, COUNT] > 0
        self.marks[items] = np.where(listed & ~model.catalog.hidden[items], 0, UNLISTED)

    def fresh_mark(self) -> int:
        self._last += 1
        return self._last

    def lift(self, items: Array, low: int, mark: int) -> Array:
        """Give `mark` to the items whose mark is from `low` up to it, and return those."""
        raised = np.empty_like(items)
        return raised[: raise_marks(self.marks, items, low, mark, raised)]
