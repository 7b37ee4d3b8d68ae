"""The blend as an algorithm."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from recsys_core.algorithms.hybrid.blend import Blend
from recsys_core.algorithms.hybrid.explanation import shares_of
from recsys_core.algorithms.hybrid.predictor import predict_rating
from recsys_core.algorithms.hybrid.signals import N_SIGNALS, WIDTH
from recsys_core.algorithms.hybrid.stages import Reading, Stages
from recsys_core.arrays import Array
from recsys_core.ranking.algorithm import Algorithm, Estimate, Share
from recsys_core.ranking.context import Context
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import GRAIN, Scores

SMALL_POOL = 2048  # where the filters leave no more items, all are measured
DEEPER = 4  # each further shortlist of a long page is so many times longer


class Hybrid(Algorithm):
    name = "hybrid"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        pins = self.model.config.weights
        self.blend = Blend.starting() if pins is None else Blend.pinned(pins)
        self.stages = Stages(context)

    @cached_property
    def chain(self) -> list[Algorithm]:
        algorithms = self.context.algorithms
        return [self, algorithms["content"], self.stages.crowd, algorithms["popular"]]

    def apply(self, items: Array) -> None:
        self.stages.apply(items)

    def rank(self, request: Request) -> Iterator[Scores]:
        if not len(request.entries):
            return
        reading = self.stages.read(request.entries, self.model.clock.now)
        if request.pool is not None and 0 < len(request.pool) <= SMALL_POOL:
            yield Scores(request.pool, self._scores(reading, request.pool))
            return
        blocks, ceiling = 1, np.inf
        while len(items := self.stages.shortlist(reading, request, blocks)):
            scores = self._scores(reading, items)
            if blocks > 1:
                scores -= max(scores.max() - ceiling, 0)
            yield Scores(items, scores)
            blocks, ceiling = blocks * DEEPER, scores.min() - GRAIN

    def estimate(self, request: Request, item: int) -> Estimate | None:
        return predict_rating(request, item, self.stages.ratings[1])

    def explain(self, request: Request, items: list[int], scores: list[float]) -> list[Sequence[Share]]:
        reading, explained = self.stages.read(request.entries, self.model.clock.now), []
        for start in range(0, len(items), WIDTH):
            block = items[start : start + WIDTH]
            _, sheet = self.stages.measure(reading, np.array(block, np.int32), self.blend)
            weights = np.maximum(reading.context @ self.blend.weights, self.blend.floors)
            for item, signals, score in zip(block, sheet[:N_SIGNALS].T, scores[start:], strict=False):
                explained.append(shares_of(self.context, reading.recent, item, weights * signals, score))
        return explained

    def _scores(self, reading: Reading, items: Array) -> Array:
        if len(items) <= WIDTH:
            return self.stages.measure(reading, items, self.blend)[0]
        blocks = (items[start : start + WIDTH] for start in range(0, len(items), WIDTH))
        return np.concatenate([self._scores(reading, block) for block in blocks])
