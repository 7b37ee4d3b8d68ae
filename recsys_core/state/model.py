"""The ledger, with every statistic that follows from it."""

import numpy as np

from recsys_core.batch import Batch
from recsys_core.config import Config
from recsys_core.heap import give_back
from recsys_core.state.audiences import Audiences
from recsys_core.state.histories import ENTRIES
from recsys_core.state.ledger import Changes, Ledger
from recsys_core.state.pairs import PairTable
from recsys_core.state.sums import COUNT, RATED, Sums
from recsys_core.state.trends import Trends


class Model(Ledger):
    """Not thread-safe. Arrays by item or user may be longer than `len(items)` or `len(users)`.

    A batch needs about 150 bytes an event while it is applied, so split one of many millions.
    """

    def __init__(self, config: Config, salt: bytes | None = None) -> None:
        super().__init__(config, salt)
        self.sums = Sums()
        self.trends = Trends()
        self.audiences = Audiences()
        self.pairs = PairTable()

    def apply(self, batch: Batch, pairs: bool = True) -> Changes:
        changes = super().apply(batch, pairs)
        n_users, n_items = len(self.users), len(self.items)
        self.sums.reserve(n_users, n_items)
        for part in (self.trends, self.audiences, self.pairs):
            part.reserve(n_items)

        rows = changes.pairs.items
        before = self.sums.item_windows.take(rows, axis=0)
        self.sums.apply(changes.moves)
        self.trends.apply(changes.moves, self.clock.now)
        self.audiences.apply(changes.moves, n_users)
        most = np.maximum(before, self.sums.item_windows.take(rows, axis=0))
        self.pairs.add(changes.pairs, slice(None), rows, most[:, COUNT], most[:, RATED])
        return changes

    def most_new_pairs(self, batch: Batch) -> int:
        """A bound on the unordered pairs that a batch adds: each event may pair with its user's window."""
        users = self.users.find(batch.users)
        events = np.bincount(batch.user, minlength=len(users))
        lengths = events.copy()
        lengths[users >= 0] += self.histories.table[users[users >= 0], ENTRIES]
        n_items = len(self.items) + int((self.items.find(batch.items) < 0).sum())
        unpaired = (n_items**2 - self.pairs.size) // 2
        return min(int(events @ np.minimum(lengths, self.config.max_history)), unpaired)

    def give_back_memory(self) -> None:
        """Call it between batches. It acts only once many rows have moved."""
        if self.pairs.moved > 100_000 + self.pairs.size // 16:
            self.pairs.moved = 0
            give_back()
