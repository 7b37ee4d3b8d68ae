"""A seeded stream of events, and what the service must hold after it, worked out with plain NumPy."""

import random
from itertools import accumulate, combinations

import numpy as np

from recsys_core.state.layout import STEP_WEIGHTS
from streams.store.kinds import PAIRS
from streams.store.snapshot import Snapshot

START = 1_700_000_000
DELETED = -1
PAIRS_ASKED = 100  # of each worker; in Redis every pair is compared


class Stream:
    """Ratings, re-ratings and deletions, some of them late. No two have the same time."""

    def __init__(self, seed, users, items):
        self.shape = (users, items)
        self.rows = []  # user, item, thousandths or DELETED, time
        self._random = random.Random(seed)
        self._popularity = list(accumulate(1 / (rank + 10) for rank in range(items)))

    def __len__(self):
        return len(self.rows)

    def take(self, count):
        return [self._next() for _ in range(count)]

    def _next(self):
        draw, number = self._random, len(self.rows)
        kind = draw.random()
        if kind < 0.3 and self.rows:
            user, item, *_ = draw.choice(self.rows)
        else:
            user = draw.randrange(self.shape[0])
            (item,) = draw.choices(range(self.shape[1]), cum_weights=self._popularity)
        value = DELETED if kind < 0.1 else 500 * draw.randrange(11)
        time = START + 2 * number - (1001 if draw.random() < 0.05 else 0)
        self.rows.append((user, item, value, time))
        event = {"user_id": f"u{user}", "item_id": f"i{item}", "timestamp": time}
        return event | ({"type": "delete"} if value == DELETED else {"rating": value / 1000})


class Truth:
    """The histories and pair sums that a stream leads to."""

    def __init__(self, stream, max_history):
        latest = {}
        for user, item, value, time in sorted(stream.rows, key=lambda row: row[3]):
            latest.pop((user, item), None)
            if value != DELETED:
                latest[user, item] = (item, value, time)
        self.histories = [[] for _ in range(stream.shape[0])]  # oldest first
        for (user, _), entry in latest.items():
            self.histories[user].append(entry)

        rated, ratings = np.zeros(stream.shape), np.zeros(stream.shape)
        after = np.zeros((stream.shape[1],) * 2)
        for user, history in enumerate(self.histories):
            items, values, _ = np.array(history[-max_history:], int).reshape(-1, 3).T
            rated[user, items], ratings[user, items] = 1, values
            for distance, weight in enumerate(STEP_WEIGHTS[1:], 1):
                after[items[:-distance], items[distance:]] += weight
        count, own, squares = rated.T @ rated, ratings.T @ rated, (ratings**2).T @ rated
        # In the order of `layout.py`. All are far below 2**53, so floats hold them exactly.
        fields = [count, after, after.T, count, own.T - own, own, squares, squares.T, ratings.T @ ratings]
        self.sums = np.array(fields, np.int64) * ~np.eye(len(count), dtype=bool)

    def check_stored(self, store):
        """Every pair's sums in Redis are identical to ours."""
        snapshot = Snapshot.fetch(store.namespace)
        ours = np.array([int(item_id[1:]) for item_id in snapshot.item_ids()])
        stored, below = np.zeros_like(self.sums), np.zeros(self.sums.shape[1:], bool)
        below[np.ix_(ours, ours)] = np.tri(len(ours), k=-1)  # Each unordered pair is stored once.
        for cells in snapshot.blocks(PAIRS):
            stored[:, ours[cells.a], ours[cells.b]] += np.array(cells.in_unit(1), np.int64)
        assert not (self.sums * ~(below | below.T)).any(), "Redis lacks an item"
        np.testing.assert_array_equal(stored, self.sums * below, "the pair sums in Redis")

    def check_answers(self, client):
        """A worker has every history, and the sums of a sample of pairs."""
        for user, history in enumerate(self.histories):
            expected = [(f"i{item}", value / 1000, time) for item, value, time in reversed(history)]
            entries = client.history(f"u{user}", n=10_000)
            found = [(entry.item_id, entry.rating, entry.timestamp) for entry in entries]
            assert found == expected, f"u{user} differs in {set(found) ^ set(expected) or 'order'}"

        pairs = list(combinations(range(self.sums.shape[1]), 2))
        for a, b in random.Random(self.sums.sum().item()).sample(pairs, PAIRS_ASKED):
            _, _, _, count, gap, own, own_squares, other_squares, products = self.sums[:, a, b].tolist()
            squares = (own_squares / 1e6, other_squares / 1e6, products / 1e6)
            expected = (count, own / 1000, (own + gap) / 1000, *squares)
            pair = client.pair(f"i{a}", f"i{b}")
            found = (pair.count, pair.sum_a, pair.sum_b, pair.sum_aa, pair.sum_bb, pair.sum_ab)
            assert found == expected, f"i{a} and i{b} have {found}, not {expected}"
