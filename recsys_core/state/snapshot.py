"""The ledger as plain columns, for storing what a batch changed and for starting from what was stored.

A stored model is: the item ids in order of number, catalogue events, history tails, the forgotten
digests, the salt, `clock.newest`, and the pair cells of `cells.py`. The per-item and per-user totals and
the inverse index are tallied as the histories are read in.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from recsys_core.arrays import Array, offsets_of
from recsys_core.batch import DELETE, INTERACTION, RATING_UNIT, Batch, numbering
from recsys_core.events import Item, trusted_item
from recsys_core.limits import MAX_RATING
from recsys_core.state.clock import Clock
from recsys_core.state.histories import FACTS
from recsys_core.state.ledger import Changes, Ledger


@dataclass(frozen=True, slots=True)
class Tails:
    """For each user: keep the first `keep` stored facts, drop the rest, and add the next `length` rows."""

    user_ids: list[str]
    keep: Array
    length: Array
    item: Array
    value: Array  # a rating in thousandths, INTERACTION or DELETE
    time: Array

    def take(self, users: Array) -> "Tails":
        """The tails at these positions."""
        length = self.length[users].astype(np.int64)
        rows = _spans(offsets_of(self.length.astype(np.int64))[users], length)
        ids = [self.user_ids[user] for user in users.tolist()]
        return Tails(ids, self.keep[users], length, self.item[rows], self.value[rows], self.time[rows])

    def batch(self, item_ids: list[str]) -> Batch:
        """Whole histories as the events that make them again."""
        user = np.repeat(np.arange(len(self.user_ids), dtype=np.int32), self.length)
        item, value = self.item.astype(np.int32), self.value.astype(np.int32)
        known = (abs(value) <= MAX_RATING * RATING_UNIT) | (value == INTERACTION) | (value == DELETE)
        if self.keep.any() or not known.all() or ((item < 0) | (item >= len(item_ids))).any():
            raise ValueError("the stored histories are incomplete or damaged")
        return Batch(self.user_ids, item_ids, user, item, value, self.time.astype(np.int64))


def _spans(starts: Array, lengths: Array) -> Array:
    offsets = offsets_of(lengths)
    positions: Array = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
    return positions


def _tails(ledger: Ledger, user_ids: list[str], users: Array, keep: Array) -> Tails:
    facts, length = ledger.histories.facts(users, keep)
    return Tails(user_ids, keep, length, facts["item"], facts["value"], facts["time"])


def changed_tails(ledger: Ledger, changes: Changes) -> Tails:
    """What the last batch did to the histories. A user who is left with nothing has an empty tail."""
    kept, now = changes.facts_kept, ledger.histories.table[changes.users, FACTS]
    changed = ((kept != changes.facts_before) | (kept != now)).nonzero()[0]
    ids = [changes.user_ids[index] for index in changed.tolist()]
    return _tails(ledger, ids, changes.users[changed], kept[changed])


def whole_histories(ledger: Ledger, user_ids: Iterable[str] | None = None) -> Tails:
    """The histories of all users, or of those among `user_ids` that have one."""
    numbers = ledger.users.numbers
    ids = list(numbers) if user_ids is None else [user_id for user_id in user_ids if user_id in numbers]
    users = np.array([numbers[user_id] for user_id in ids], np.int32)
    return _tails(ledger, ids, users, np.zeros(len(ids), np.int64))


def join_tails(parts: Sequence[Tails], whole: bool = True) -> Tails:
    """One or more sets of tails, oldest first, as one. If they are all there is (`whole`), empty users go."""
    numbers = numbering()
    users = [np.fromiter(map(numbers.__getitem__, part.user_ids), int) for part in parts]
    # From the newest back: a tail survives up to the lowest `keep` that came after it.
    lowest = np.full(len(numbers), np.iinfo(np.int64).max)
    surviving = []
    for part, user in zip(reversed(parts), reversed(users), strict=True):
        keep = part.keep.astype(np.int64)
        surviving.append(np.clip(lowest[user] - keep, 0, part.length))
        lowest[user] = np.minimum(lowest[user], keep)
    user, length = np.concatenate(users), np.concatenate(surviving[::-1])
    starts = offsets_of(np.concatenate([part.length for part in parts], dtype=np.int64))
    order = user.argsort(kind="stable")
    rows = _spans(starts[order], length[order])
    totals = np.bincount(user, length, len(numbers)).astype(np.int64)
    item, value, time = (
        np.concatenate([getattr(part, name) for part in parts])[rows] for name in ("item", "value", "time")
    )
    joined = Tails(list(numbers), lowest, totals, item, value, time)
    return joined.take(totals.nonzero()[0]) if whole and not totals.all() else joined


def catalog_events(ledger: Ledger, items: Iterable[int]) -> list[Item]:
    """Events that make these items' catalogue entries again. They may be replayed over older ones."""
    entries, texts = ledger.catalog.entries, ledger.items.texts
    return [trusted_item(fields) for item in items for fields in entries[item].fields(texts[item])]


def restore(
    ledger: Ledger,
    item_ids: list[str],
    catalog: list[Item],
    histories: Iterable[Tails],
    forgotten: dict[bytes, int],
    clock: list[tuple[int, int]],
) -> None:
    """Fill a new Ledger, or a new Model but for its pairs. Each user is whole in one of `histories`."""
    if len(set(item_ids)) != len(item_ids):
        raise ValueError("the stored item ids are damaged")
    ledger.items.add(item_ids)
    ledger.clock = Clock(clock)
    ledger.apply(Batch.of(catalog), pairs=False)
    for tails in histories:
        ledger.apply(tails.batch(ledger.items.texts), pairs=False)
    ledger.forgotten = dict(forgotten)
