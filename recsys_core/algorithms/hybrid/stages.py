"""Runs the blend's kernels over the model."""

import math
from typing import NamedTuple

import numpy as np

from recsys_core.algorithms.hybrid.blend import Blend
from recsys_core.algorithms.hybrid.content import PROFILES, measure_content
from recsys_core.algorithms.hybrid.crowd import Crowd
from recsys_core.algorithms.hybrid.measure import SHEET, measure
from recsys_core.algorithms.hybrid.recent import NOTES, read_recent
from recsys_core.algorithms.hybrid.shortlist import shortlist
from recsys_core.algorithms.hybrid.signals import AWAY, CONTEXTS, VISIT, WIDTH
from recsys_core.arrays import Array, grown
from recsys_core.ranking.context import Context
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores, top
from recsys_core.state.sums import COUNT

SHORTLIST = 80
CROWD_IN_VISIT, CROWD_AWAY = 0.3, 3.0  # its weight in the first stage
_SILENT = math.log(1 + 30) / 8  # the AWAY context after half an hour


class Reading(NamedTuple):
    """A history that is not empty, as the kernels take it."""

    recent: Array
    context: Array


class Stages:
    def __init__(self, context: Context) -> None:
        self._context, self._model = context, context.model
        self.crowd = Crowd(context)
        self.ratings = (0.0, 1.0, 0.0)  # the mean of all, their standard deviation, and the lowest liked
        self._lifts: Array = np.zeros(0, np.float32)
        self._pool: Array = np.zeros(0, np.int32)
        self._grades: Array = np.zeros(0, np.int32)
        self._room: Array = np.zeros(0, np.int32)  # for the lifts
        self._users: Array = np.zeros(0, np.float32)  # each item's count, side by side for a quick pass
        self._profiles: Array = np.zeros((0, PROFILES), np.float32)

    def apply(self, items: Array) -> None:
        context, sums = self._context, self._model.sums
        self.crowd.apply(items)
        variance = (sums.rating_squares * sums.ratings - sums.rating_total**2) / max(sums.ratings, 1) ** 2
        self.ratings = (float(context.mean_rating), math.sqrt(max(variance, 1)), float(context.liked_from))
        n_items = len(self._model.items)
        if len(self._pool) <= n_items:  # the pool is written one place ahead
            self._pool, self._grades, self._room = np.zeros((3, n_items * 3 // 2 + 1), np.int32)
        self._lifts = self._room[:n_items].view(np.float32)
        self._users = grown(self._users, n_items)
        self._users[items] = sums.items[items, COUNT]
        self._profiles = grown(self._profiles, len(context.features.levels))

    def read(self, entries: Array, now: int) -> Reading:
        model = self._model
        recent, context = np.empty((min(len(entries), VISIT), NOTES)), np.zeros(len(CONTEXTS))
        self.crowd.shares()
        size = read_recent(
            entries,
            model.pairs.table,
            model.sums.items,
            model.trends.stored,
            model.trends.scale,
            now,
            self.crowd.most_users,
            self.ratings,
            recent,
            context,
        )
        return Reading(recent[:size], context)

    def shortlist(self, reading: Reading, request: Request, blocks: int = 1) -> Array:
        """Admitted items, in no order: at most WIDTH for each block, and SHORTLIST if there are so many."""
        model, features, marks = self._model, self._context.features, self._context.gate.marks
        leaders, shares, _ = self.crowd.shares()
        found = shortlist(
            reading.recent,
            model.pairs.table,
            self._users,
            features.terms_of.table,
            features.items_of.table,
            leaders,
            shares,
            CROWD_AWAY if reading.context[AWAY] > _SILENT else CROWD_IN_VISIT,
            marks,
            request.low,
            request.high,
            blocks * SHORTLIST,
            self._lifts,
            self._pool,
            self._grades,
        )
        items = self._pool[:found].copy()
        if found <= blocks * WIDTH:
            return items
        tied = Scores(items, self._grades[:found].astype(np.float64))
        return top(tied, blocks * WIDTH, model.items.keys, marks, request.low, request.high).items

    def measure(self, reading: Reading, items: Array, blend: Blend) -> tuple[Array, Array]:
        """The scores of up to WIDTH items, and a sheet whose first rows are their signals."""
        model, features, (recent, context) = self._model, self._context.features, reading
        scores, sheet = np.empty(len(items)), np.zeros(SHEET)
        if len(self._profiles):
            measure_content(
                recent,
                items,
                features.terms_of.table,
                features.emphasis,
                features.levels,
                features.moments,
                features.top,
                self._profiles,
                context,
                sheet,
            )
        measure(
            recent,
            items,
            model.pairs.table,
            model.sums.items,
            model.trends.stored,
            model.trends.scale,
            self.ratings,
            context,
            blend.weights,
            blend.floors,
            sheet,
            scores,
        )
        return scores, sheet
