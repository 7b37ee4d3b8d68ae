"""Valid events in columns: the form in which they travel and are applied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np

from recsys_core.arrays import Array
from recsys_core.events import Delete, Event, ForgetUser, Interaction, Item, Rating, item_fields, trusted_item
from recsys_core.fields import stamp

RATING_UNIT = 1000  # ratings are kept in thousandths
SECOND = 1_000_000  # times are kept in microseconds
UNDATED = 0  # older than any dated event, and no part of any trend

# A row's value is a rating, or one of these codes, which lie above every rating.
INTERACTION = 2**30
DELETE = INTERACTION + 1
FORGET = INTERACTION + 2
CODES = {"interaction": INTERACTION, "delete": DELETE, "forget_user": FORGET}


@dataclass(frozen=True, slots=True)
class Batch:
    """Events in arrival order. `user` and `item` index the batch's own lists of distinct ids."""

    users: list[str]
    items: list[str]
    user: Array  # int32
    item: Array  # int32; -1 where the value is FORGET
    value: Array  # int32
    time: Array  # int64
    catalog: list[Item] = field(default_factory=list)  # each with its timestamp set

    def __len__(self) -> int:
        return len(self.user) + len(self.catalog)

    @classmethod
    def of(cls, events: Iterable[Event]) -> "Batch":
        """A batch of valid events. Those without a time get the arrival time."""
        users: dict[str, int] = {}
        items: dict[str, int] = {}
        user, item, value, seconds, catalog = [], [], [], [], []
        for event in events:
            moment = stamp() if event.timestamp is None else event.timestamp
            if event.type == "item":
                dated = event.timestamp is not None
                catalog.append(event if dated else trusted_item(item_fields(event) | {"timestamp": moment}))
                continue
            user.append(users.setdefault(event.user_id, len(users)))
            item.append(-1 if event.type == "forget_user" else items.setdefault(event.item_id, len(items)))
            value.append(round(event.rating * RATING_UNIT) if event.type == "rating" else CODES[event.type])
            seconds.append(moment)
        return cls(
            list(users),
            list(items),
            np.array(user, np.int32),
            np.array(item, np.int32),
            np.array(value, np.int32),
            np.rint(np.array(seconds, np.float64) * SECOND).astype(np.int64),
            catalog,
        )

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """One batch with the events of one or more, in order."""
        if len(batches) == 1:
            return batches[0]
        users, user = _shared_ids([(batch.users, batch.user) for batch in batches])
        items, item = _shared_ids([(batch.items, batch.item) for batch in batches])
        value = np.concatenate([batch.value for batch in batches])
        time = np.concatenate([batch.time for batch in batches])
        return cls(users, items, user, item, value, time, [item for b in batches for item in b.catalog])

    def take(self, rows: Array | slice, catalog: bool = False) -> "Batch":
        """Some rows, with only the ids that they use; and the catalogue entries if asked."""
        users, user = _used_ids(self.users, self.user[rows])
        items, item = _used_ids(self.items, self.item[rows])
        value, time = self.value[rows].copy(), self.time[rows].copy()
        return Batch(users, items, user, item, value, time, self.catalog if catalog else [])

    def events(self) -> Iterator[Event]:
        """The batch as events again, catalogue entries first."""
        yield from self.catalog
        columns = (self.user, self.item, self.value, self.time / SECOND)
        for user, item, value, seconds in zip(*(column.tolist() for column in columns), strict=True):
            if value == FORGET:
                yield ForgetUser(user_id=self.users[user], timestamp=seconds)
                continue
            fields = {"user_id": self.users[user], "item_id": self.items[item], "timestamp": seconds}
            if value < INTERACTION:
                yield Rating(rating=value / RATING_UNIT, **fields)
            else:
                yield Interaction(**fields) if value == INTERACTION else Delete(**fields)


def numbering() -> defaultdict[str, int]:
    """Gives each text that is looked up the next number."""
    return defaultdict(count().__next__)


def _shared_ids(parts: list[tuple[list[str], Array]]) -> tuple[list[str], Array]:
    known, columns = numbering(), []
    for ids, column in parts:
        # The extra last entry maps -1 to itself.
        renumber = np.fromiter(chain(map(known.__getitem__, ids), [-1]), np.int32, len(ids) + 1)
        columns.append(renumber.take(column))
    return list(known), np.concatenate(columns)


def _used_ids(ids: list[str], column: Array) -> tuple[list[str], Array]:
    renumber = np.empty(len(ids) + 1, np.int32)
    if len(column) < len(ids) // 64:  # a few rows must not pay for all the ids
        used = np.unique(column[column >= 0])
    else:
        named = np.zeros(len(renumber), np.bool_)
        named[column] = True
        used = named[:-1].nonzero()[0]
    renumber[used], renumber[-1] = np.arange(len(used)), -1
    return [*map(ids.__getitem__, used.tolist())], renumber.take(column)
