"""Turns events that are about to be applied into lessons for the blend."""

from collections.abc import Iterator

import numpy as np

from recsys_core.algorithms.hybrid.scorer import Hybrid
from recsys_core.algorithms.hybrid.signals import N_SIGNALS
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, Batch
from recsys_core.learning.newton import Sample
from recsys_core.queries import Listing
from recsys_core.ranking.request import Request
from recsys_core.state.histories import RECORD

FRESH = 1500  # a batch's first events; for later ones the statistics at its start are too old
FIRST_OF_USER = (
    0.2  # such events often open a visit, which few do, so they are five times as likely to be taken
)
_LISTING = Listing()
_CLOCK_LAG = 3  # events


def draw(hybrid: Hybrid, batch: Batch, most: int, random: np.random.Generator) -> Iterator[Sample | None]:
    """Shortlist for up to `most` liked events. One gives None if the shortlist lacked the item."""
    context, stages = hybrid.context, hybrid.stages
    user, events = _fresh_events(hybrid, batch, random)
    by_user = user.argsort(kind="stable")
    grouped = events[by_user]
    first = user[by_user].searchsorted(user[by_user])

    liked = (grouped["value"] >= context.liked_from).nonzero()[0]
    turns = random.random(len(liked)) * np.where(first[liked] == liked, FIRST_OF_USER, 1)
    for place in liked[turns.argsort()][: 4 * most].tolist():
        row, item = by_user[place], grouped["item"][place]
        request = Request(context, _LISTING, batch.users[user[row]])
        if first[place] < place:
            request.entries = _joined(request.entries, grouped[first[place] : place])
        request.filter(_LISTING, 1)
        request.bar_seen(_LISTING)
        if not len(request.entries) or context.gate.marks[item] >= request.high:
            continue
        # The event's own time would tell the blend what no query can know.
        now = int(events["time"][row - _CLOCK_LAG]) if row >= _CLOCK_LAG else 0
        reading = stages.read(request.entries, max(now, context.model.clock.now))
        items = stages.shortlist(reading, request)
        chosen = (items == item).nonzero()[0]
        if len(chosen):
            signals = stages.measure(reading, items, hybrid.blend)[1][:N_SIGNALS].astype(np.float32)
            yield Sample(signals, len(items), int(chosen[0]), reading.context)
        else:
            yield None
        if not (most := most - 1):
            return


def _fresh_events(hybrid: Hybrid, batch: Batch, random: np.random.Generator) -> tuple[Array, Array]:
    """The users and entries of the first ratings and interactions of known items, in time order."""
    known = hybrid.model.items.numbers
    rows = (batch.value[:FRESH] <= INTERACTION).nonzero()[0]
    # Ties are shuffled, lest the blend learn that a file lists each user's items by id.
    rows = rows[np.lexsort((random.random(len(rows)), batch.time[rows]))]
    events = np.empty(len(rows), RECORD)
    events["item"] = [known.get(batch.items[item], -1) for item in batch.item[rows].tolist()]
    events["value"], events["time"] = batch.value[rows], batch.time[rows]
    kept = events["item"] >= 0
    return batch.user[rows[kept]], events[kept]


def _joined(stored: Array, newer: Array) -> Array:
    # As plain words, which NumPy joins ten times sooner than records.
    return np.concatenate((stored.view(np.int64), newer.view(np.int64))).view(RECORD)
