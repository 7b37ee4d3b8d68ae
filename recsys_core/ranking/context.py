"""The model, with the indexes and scratch space that queries share."""

from typing import TYPE_CHECKING

import numpy as np

from recsys_core.arrays import Array, grown
from recsys_core.batch import RATING_UNIT
from recsys_core.ranking.features import Features
from recsys_core.ranking.gate import Gate
from recsys_core.ranking.tally import Tally
from recsys_core.state.model import Model

if TYPE_CHECKING:
    from recsys_core.ranking.algorithm import Algorithm

CLIP_FROM = 100  # ratings; fewer do not show the scale
_HIGH = 0.7  # of the way up the scale; such a rating is liked even where most are higher


class Context:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.gate = Gate()
        self.tally = Tally()
        self.outer_tally = Tally()  # for a sum whose parts need the other
        self.features = Features(self.tally)
        self.algorithms: dict[str, Algorithm] = {}
        # Kernels note here where an item or user is in their own arrays, and leave zeros.
        self.item_places: Array = np.zeros(0, np.int32)
        self.user_places: Array = np.zeros(0, np.int32)
        self.liked_from = 0.0  # in thousandths; an interaction's value lies above it
        self.mean_rating = 0.0  # in thousandths
        self.lowest, self.highest = -np.inf, np.inf  # of a prediction

    def apply(self, items: Array, described: list[int]) -> None:
        """Catch up with the model: `items` are new or changed, and so are the entries of `described`."""
        model, n_items = self.model, len(self.model.items)
        self.tally.reserve(n_items)
        self.outer_tally.reserve(n_items)
        self.item_places = grown(self.item_places, n_items)
        self.user_places = grown(self.user_places, len(model.users))
        items, _ = self.tally.distinct(items)
        self.gate.apply(model, items)
        self.features.apply(model.catalog, described, n_items)
        self._read_scale()
        for algorithm in self.algorithms.values():
            algorithm.apply(items)

    def numbers(self, ids: list[str]) -> Array:
        """The numbers of those items that exist."""
        known = self.model.items.numbers
        return np.array([known[text] for text in ids if text in known], np.int32)

    def clip(self, rating: float) -> float:
        return min(max(rating, self.lowest), self.highest)

    def _read_scale(self) -> None:
        sums = self.model.sums
        low, high = sums.rating_range or (0, 0)
        self.mean_rating = sums.rating_total / max(sums.ratings, 1)
        self.liked_from = min(self.mean_rating, _HIGH * high + (1 - _HIGH) * min(low, 0))
        seen = (low / RATING_UNIT, high / RATING_UNIT) if sums.ratings >= CLIP_FROM else (-np.inf, np.inf)
        self.lowest, self.highest = self.model.config.scale or seen
