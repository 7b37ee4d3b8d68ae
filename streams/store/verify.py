"""Comparing the stored statistics with a batch computation over the stored ratings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from recsys_core import recompute
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION
from streams.store.errors import Damaged
from streams.store.kinds import PAIRS
from streams.store.segments import fetch_with_log
from streams.store.snapshot import Snapshot
from streams.store.store import Store

Piece = tuple[Array, Array]  # ascending keys, and a column of sums for each


@dataclass(slots=True)
class Verdict:
    ok: bool = False
    users: int = 0
    items: int = 0
    ratings: int = 0
    interactions: int = 0
    pairs: int = 0  # directed
    events_waiting: int = 0  # in the log, and not yet in the statistics that were checked
    problems: list[str] = field(default_factory=list)


def verify(store: Store) -> Verdict:
    """Check everything that is stored. It changes nothing, and workers may go on writing."""
    verdict = Verdict()
    try:
        manifest, values, records = fetch_with_log(store.namespace)
        verdict.events_waiting = sum(len(entry.batch) for _, entry in records)
        _compare(store, Snapshot(manifest, values), verdict)
    except Damaged as error:
        verdict.problems.append(str(error))
    verdict.ok = not verdict.problems
    return verdict


def _compare(store: Store, snapshot: Snapshot, verdict: Verdict) -> None:
    model = replace(snapshot, values=dict(snapshot.values)).model(store.settings.config(), pairs=False)
    n_items = len(model.items)
    user, item, value = _entries(snapshot)
    recent = recompute.in_window(user, model.config.max_history)
    verdict.users, verdict.items = len(np.unique(user)), n_items
    verdict.interactions = int((value == INTERACTION).sum())
    verdict.ratings = len(value) - verdict.interactions

    wrong = (recompute.item_sums(item, value, n_items) != model.sums.items[:n_items]).any(axis=1)
    user, item, value = user[recent], item[recent], value[recent]
    wrong |= (recompute.item_sums(item, value, n_items) != model.sums.item_windows[:n_items]).any(axis=1)
    if wrong.any():
        first = model.items.texts[wrong.argmax()]
        verdict.problems.append(
            f"the sums of {wrong.sum():,} items differ from their ratings, such as {first!r}"
        )

    def expected() -> Iterator[Piece]:
        for keys, sums in recompute.PairSums(user, item, value, n_items).pieces():
            verdict.pairs += 2 * len(keys)
            yield keys, sums

    stored = ((PAIRS.keys(cells), np.array(cells.in_unit(1), np.int64)) for cells in snapshot.blocks(PAIRS))
    count, example = 0, 0
    for keys in _differences(expected(), stored):
        count, example = count + len(keys), int(keys[0])
    if count:
        a, b = (model.items.texts[number] if number < n_items else "?" for number in divmod(example, 2**32))
        verdict.problems.append(
            f"the sums of {count:,} pairs differ from the ratings, such as {a!r} and {b!r}"
        )


def _entries(snapshot: Snapshot) -> list[Array]:
    """The users, items and values of all current entries."""
    parts, n_users = [tuple(np.zeros((3, 0), np.int32))], 0
    for tails in snapshot.histories():
        user = n_users + np.repeat(np.arange(len(tails.user_ids), dtype=np.int32), tails.length)
        parts.append(recompute.current_entries(user, tails.item, tails.value, tails.time))
        n_users += len(tails.user_ids)
    return [np.concatenate(columns) for columns in zip(*parts, strict=True)]


def _differences(left: Iterable[Piece], right: Iterable[Piece]) -> Iterator[Array]:
    """The keys at which two sorted streams differ, however each is cut into pieces."""
    streams = [(piece for piece in side if len(piece[0])) for side in (left, right)]
    held = [next(stream, None) for stream in streams]
    while held[0] or held[1]:
        until = min(int(piece[0][-1]) for piece in held if piece)
        heads = []
        for side, piece in enumerate(held):
            if piece:
                keys, sums = piece
                cut = keys.searchsorted(until, "right")
                heads.append(np.vstack([keys[:cut], sums[:, :cut]]))
                held[side] = (keys[cut:], sums[:, cut:]) if cut < len(keys) else next(streams[side], None)
        if len(heads) == 1 or not np.array_equal(heads[0], heads[1]):
            rows, counts = np.unique(np.hstack(heads), axis=1, return_counts=True)
            yield np.unique(rows[0, counts == 1])
