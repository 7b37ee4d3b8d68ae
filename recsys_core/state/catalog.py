"""Titles, categories, tags and hidden items."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.events import Item

_FIELDS = ("title", "categories", "tags", "hidden")


@dataclass(slots=True)
class CatalogEntry:
    title: str | None = None
    categories: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    hidden: bool = False
    times: dict[str, float] = field(default_factory=dict)  # when each field was set

    def fields(self, item_id: str) -> list[dict[str, Any]]:
        """Of the fewest events that make this entry again."""
        by_time: dict[float, dict[str, Any]] = {} if self.times else {0.0: {}}
        for name, time in self.times.items():
            by_time.setdefault(time, {})[name] = getattr(self, name)
        return [{"item_id": item_id, **named, "timestamp": time} for time, named in by_time.items()]


class Catalog:
    def __init__(self) -> None:
        self.entries: dict[int, CatalogEntry] = {}
        self.known: Array = np.zeros(0, np.bool_)  # has an entry
        self.hidden: Array = np.zeros(0, np.bool_)

    def reserve(self, n_items: int) -> None:
        self.known = grown(self.known, n_items)
        self.hidden = grown(self.hidden, n_items)

    def title(self, item: int) -> str | None:
        entry = self.entries.get(item)
        return entry.title if entry else None

    def merge(self, item: int, event: Item) -> None:
        """Each field merges by itself: the newest time wins, and on a tie the later arrival."""
        entry = self.entries.get(item) or self.entries.setdefault(item, CatalogEntry())
        time = event.timestamp or 0.0
        for name in _FIELDS:
            value = getattr(event, name)
            if value is not None and time >= entry.times.get(name, 0.0):
                # A list is copied, since the caller may reuse it.
                setattr(entry, name, value.copy() if isinstance(value, list) else value)
                entry.times[name] = time
        self.known[item], self.hidden[item] = True, entry.hidden
