"""One pair's statistics straight from Redis, with no worker and no more segments than can hold it."""

from functools import partial

import numpy as np

from recsys_core.lookups import pair_stats
from recsys_core.results import PairStats
from recsys_core.state.layout import FIELDS, POWERS, mirror
from streams.store.kinds import ITEMS, PAIRS
from streams.store.manifest import Manifest, Segment
from streams.store.segments import fetch_stored
from streams.store.snapshot import Snapshot
from streams.store.store import Store
from streams.store.tables import Table


def read_pair(store: Store, item_a: str, item_b: str) -> PairStats:
    """As of the last write-back."""
    while True:
        named = Snapshot(*fetch_stored(store.namespace, _item_segments))
        numbers = {item_id: number for number, item_id in enumerate(named.item_ids())}
        if item_a not in numbers or item_b not in numbers:
            return pair_stats(np.zeros(FIELDS))
        a, b = numbers[item_a], numbers[item_b]
        key = max(a, b) << 32 | min(a, b)
        snapshot = Snapshot(*fetch_stored(store.namespace, partial(_segments_with, key)))
        if snapshot.manifest.meta.epoch == named.manifest.meta.epoch:  # else the numbers mean nothing now
            break
    cell = np.zeros(FIELDS)
    for cells in snapshot.blocks(PAIRS, only=key):
        sums = np.array(cells.take(PAIRS.keys(cells) == key).sums, np.float64).sum(axis=1)
        cell += sums * float(cells.unit) ** np.array(POWERS)  # in thousandths, integers could overflow
    if a < b:
        mirror(cell)
    return pair_stats(cell)


def _item_segments(manifest: Manifest) -> list[Segment]:
    return [segment for segment in manifest.segments if segment.kind == ITEMS.name]


def _segments_with(key: int, manifest: Manifest) -> list[Segment]:
    table = Table(PAIRS, manifest.segments)
    return [*table.recent, *table.blocks.get(table.block_of(key), [])]
