"""How well an algorithm foresaw events: the same figures for a running service and for `evaluate`."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Accuracy:
    """A figure is None until it has been measured."""

    lists: int = 0
    hit_rate: float | None = None  # the share of lists that held the item which the user then liked
    ndcg: float | None = None  # the same, with a hit at rank r worth 1 / log2(1 + r)
    coverage: float | None = None  # the share of all items that were in some list
    predictions: int = 0
    rmse: float | None = None
    mae: float | None = None


class Tally:
    """Running figures. With a `memory`, they follow about that many of the latest outcomes."""

    def __init__(self, memory: int | None = None, start: Accuracy | None = None) -> None:
        start = start or Accuracy()
        self._least_step = 1 / memory if memory else 0.0
        self._lists, self._hits, self._gain = start.lists, start.hit_rate or 0.0, start.ndcg or 0.0
        self._predictions, self._errors = start.predictions, start.mae or 0.0
        self._squares = (start.rmse or 0.0) ** 2
        self._recent: deque[Sequence[str]] = deque()
        self._listed: dict[str, int] = {}
        self._memory = memory

    def add_list(self, listed: Sequence[str], liked: str) -> None:
        rank = listed.index(liked) + 1 if liked in listed else 0
        self._lists += 1
        step = max(1 / self._lists, self._least_step)
        self._hits += step * ((rank > 0) - self._hits)
        self._gain += step * ((1 / math.log2(1 + rank) if rank else 0) - self._gain)
        self._recent.append(listed)
        for item in listed:
            self._listed[item] = self._listed.get(item, 0) + 1
        if self._memory and len(self._recent) > self._memory:
            for item in self._recent.popleft():
                self._listed[item] -= 1
                if not self._listed[item]:
                    del self._listed[item]

    def add_prediction(self, predicted: float, actual: float) -> None:
        self._predictions += 1
        step = max(1 / self._predictions, self._least_step)
        self._errors += step * (abs(predicted - actual) - self._errors)
        self._squares += step * ((predicted - actual) ** 2 - self._squares)

    def accuracy(self, n_items: int) -> Accuracy:
        return Accuracy(
            lists=self._lists,
            hit_rate=self._hits if self._lists else None,
            ndcg=self._gain if self._lists else None,
            coverage=len(self._listed) / n_items if self._recent and n_items else None,
            predictions=self._predictions,
            rmse=math.sqrt(self._squares) if self._predictions else None,
            mae=self._errors if self._predictions else None,
        )
