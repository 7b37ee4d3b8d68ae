"""What a log entry holds: a batch of events with its place in Kafka, or the learnt weights."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from recsys_core.batch import DELETE, Batch
from recsys_core.events import item_fields, trusted_item
from streams.store.codec import pack, unpack

NO_EVENTS = Batch.of([])


class Span(NamedTuple):
    """The stretch of a partition that a batch came from."""

    partition: str  # any name without a comma, a colon or a space
    expected: int | None  # the offset that Redis must hold; None if it must hold none
    next: int


@dataclass(frozen=True, slots=True)
class Entry:
    batch: Batch = NO_EVENTS
    spans: Sequence[Span] = ()
    weights: dict[str, Any] | None = None
    sent: float = field(default_factory=time.time)
    erased: int = 0  # events of forgotten users that were taken out later
    needs_generation: int = 0  # the first manifest that knows of those forgettings

    def encode(self) -> bytes:
        batch = self.batch
        return pack(
            {
                "users": batch.users,
                "items": batch.items,
                "user": batch.user,
                "item": batch.item,
                "value": batch.value,
                "time": batch.time,
                "catalog": [item_fields(item) for item in batch.catalog],
                "about": [
                    list(map(list, self.spans)),
                    self.weights,
                    self.sent,
                    self.erased,
                    self.needs_generation,
                ],
            }
        )

    @classmethod
    def decode(cls, body: bytes, ids: dict[str, str] | None = None) -> "Entry":
        """Entries that are decoded with the same `ids` share their texts, which are most of a backlog."""
        columns, shared = unpack(body), ({} if ids is None else ids).setdefault
        for name in ("users", "items"):
            columns[name] = [*map(shared, columns[name], columns[name])]
        spans, *about = columns.pop("about")
        columns["catalog"] = [*map(trusted_item, columns["catalog"])]
        return cls(Batch(**columns), [Span(*span) for span in spans], *about)


def urgent_part(batch: Batch) -> Batch:
    """The events that only take something away: forget, delete and hide. No limit stops them."""
    rows = np.flatnonzero(batch.value >= DELETE)
    hiding = [
        trusted_item({"item_id": item.item_id, "hidden": True, "timestamp": item.timestamp})
        for item in batch.catalog
        if item.hidden
    ]
    if not len(rows) and not hiding:
        return NO_EVENTS
    part = batch.take(rows)
    return Batch(part.users, part.items, part.user, part.item, part.value, part.time, hiding)


def is_urgent(batch: Batch) -> bool:
    """Whether a batch holds nothing but its urgent part."""
    return bool((batch.value >= DELETE).all()) and all(
        item.hidden and (item.title, item.categories, item.tags) == (None, None, None)
        for item in batch.catalog
    )
