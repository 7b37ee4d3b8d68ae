"""Lists that are the same for everybody, served without a pass over the catalogue."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.ranking.algorithm import Algorithm
from recsys_core.ranking.context import Context
from recsys_core.ranking.gate import UNLISTED
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import DECIMALS, Scores, top

KEPT = 2048
_READS_PER_CHANGE = 32  # bounds, over time, what reading the catalogue adds to an update


class Leaderboard(Algorithm):
    """Keeps its leading few thousand items at hand. Every other item ranks below the *floor*.

    An item joins the leaders when an event lifts it to the floor. The catalogue is read again only after
    half of them have sunk below it, or by a query that pages past them all.
    """

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._leaders: Array = np.zeros(0, np.int32)
        self._is_leader: Array = np.zeros(0, np.bool_)
        self._floor, self._floor_key = -np.inf, 0
        self._changes = 0  # since the leaders were last reviewed
        self._credit = 0  # changes since the catalogue was last read
        self._front: Scores | None = None
        self._best: tuple[int, Array] | None = None

    @abstractmethod
    def scores(self, items: Array) -> Array:
        """NaN for an item that is not on the board."""

    def drifted(self, score: float) -> float:
        """The most that an item can score now, if it had `score` before this batch and has not changed."""
        return score

    def apply(self, items: Array) -> None:
        self._front = self._best = None
        self._floor = self.drifted(self._floor)
        self._is_leader = grown(self._is_leader, len(self.model.items))
        outside = items[~self._is_leader.take(items)]
        if len(outside):
            self._set_leaders(np.append(self._leaders, self._above_floor(outside).items))
        self._changes += len(items) + 1
        self._credit += len(items) + 1
        if self._changes > KEPT // 4:
            self._review()

    def rank(self, request: Request) -> Iterator[Scores]:
        if request.pool is None or len(request.pool) > len(self._leaders):
            yield self._leading()
            if self._floor == -np.inf:
                return
        yield self._everything() if request.pool is None else Scores(request.pool, self.scores(request.pool))

    def best(self, count: int) -> Array:
        """The first `count` listable items, the same on every worker. Keep `count` well below KEPT / 2."""
        if self._best is None or self._best[0] < count:
            best = self._top(Scores(self._leaders, self.scores(self._leaders)), count).items
            if self._floor > -np.inf and not len(self._above_floor(best[count - 1 :]).items):
                best = self._top(self._everything(), count).items
            self._best = count, best
        return self._best[1][:count]

    def _leading(self) -> Scores:
        if self._front is None:
            self._front = self._above_floor(self._leaders)
        return self._front

    def _above_floor(self, items: Array) -> Scores:
        scores = self.scores(items).round(DECIMALS)
        above = scores > self._floor
        if len(level := (scores == self._floor).nonzero()[0]):
            above[level] = self.model.items.keys[items[level]] >= self._floor_key
        return Scores(items[above], scores[above])

    def _review(self) -> None:
        self._changes = 0
        # The best few are found far sooner among leaders that are nearly in order.
        self._set_leaders(self._leaders.take((-self.scores(self._leaders)).argsort()))
        if self._floor == -np.inf and len(self._leaders) <= 2 * KEPT:
            return
        front = self._leading()
        depleted = (self.context.gate.marks[front.items] < UNLISTED).sum() < KEPT // 2
        if depleted and self._floor > -np.inf and self._credit * _READS_PER_CHANGE >= len(self.model.items):
            self._floor, self._credit, front = -np.inf, 0, self._everything()
        elif len(self._leaders) <= 2 * KEPT:
            return
        best = self._top(front, KEPT)
        if len(best.items) == KEPT:
            self._floor, self._floor_key = best.values[-1], self.model.items.keys[best.items[-1]]
        self._is_leader[self._leaders] = False
        self._set_leaders(best.items)

    def _set_leaders(self, items: Array) -> None:
        self._leaders, self._is_leader[items], self._front = items, True, None

    def _top(self, scores: Scores, count: int) -> Scores:
        return top(scores, count, self.model.items.keys, self.context.gate.marks, 0, UNLISTED)

    def _everything(self) -> Scores:
        items = np.arange(len(self.model.items), dtype=np.int32)
        return Scores(items, self.scores(items))


def leaderboard(context: Context, name: str) -> Leaderboard:
    board = context.algorithms[name]
    assert isinstance(board, Leaderboard)
    return board
