"""Tunes the blend and keeps the live accuracy figures, within a budget that the events themselves earn."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from recsys_core.algorithms.hybrid.blend import Blend
from recsys_core.algorithms.hybrid.scorer import Hybrid
from recsys_core.batch import Batch
from recsys_core.learning.newton import Newton, Sample
from recsys_core.learning.pieces import PIECE, cut
from recsys_core.learning.probes import Probes
from recsys_core.learning.samples import draw

# The budget, in sampled events. It starts full, so that a new model is soon tuned.
MOST_CREDIT = 3072
PER_BATCH, PER_EVENT = 1 / 4, 1 / 200
AT_ONCE = 128  # from one batch
LUMP = 24
GROUP = 32  # samples for a step of the weights


class Learner:
    """It observes under the recommender's lock. It never changes the weights that rank."""

    def __init__(self, hybrid: Hybrid) -> None:
        self.version = 0  # rises whenever `state` changes
        self._hybrid = hybrid
        self._pinned = hybrid.model.config.weights is not None
        self._newton = Newton(hybrid.blend.weights)
        self._probes = Probes(hybrid.context)
        self._random = np.random.default_rng(0)
        self._credit = float(MOST_CREDIT)
        self._waiting: list[Sample] = []
        self._samples = 0
        self._tuning = threading.Lock()
        self.blend = hybrid.blend

    def pieces(self, batch: Batch) -> Iterable[Batch]:
        """A large batch cut so that the blend ends well tuned, if each piece is observed and then applied."""
        credit = min(self._credit + PER_EVENT * len(batch.user), MOST_CREDIT)
        count = min(int(credit) // AT_ONCE, len(batch.user) // (2 * PIECE))
        return [batch] if self._pinned or not count else cut(batch, count, self._random)

    def observe(self, batch: Batch) -> None:
        """Learn from a batch that is about to be applied."""
        if not len(batch.user):
            return
        self._credit = min(self._credit + PER_BATCH + PER_EVENT * len(batch.user), MOST_CREDIT)
        if not self._hybrid.model.sums.entries:
            return
        self.version += self._probes.observe(batch)
        # Getting ready to sample a batch costs as much as several samples, so the credit is spent in lumps.
        if self._pinned or self._credit < min(max(len(batch.user) // 16, 1), LUMP):
            return
        for sample in draw(self._hybrid, batch, min(int(self._credit), AT_ONCE), self._random):
            self._credit -= 1
            if sample:
                self._waiting.append(sample)

    def tune(self) -> None:
        """Move the weights once enough samples have gathered. It reads no model, so queries need not wait."""
        with self._tuning:
            if len(self._waiting) < GROUP:
                return
            samples, self._waiting = self._waiting, []
            self._newton.step(samples)
            self._samples += len(samples)
            # As rounded in the state, so that a model restored from it ranks alike.
            self.blend = Blend.of(Blend(self._newton.weights).state())
            self.version += 1

    def state(self) -> dict[str, Any]:
        """The weights, what is needed to carry on learning, and each algorithm's accuracy, as JSON values."""
        return {
            "samples": self._samples,
            "pinned": self._pinned,
            **self.blend.state(),
            "curvature": self._newton.curvature.round(1).tolist(),
            "accuracy": self._probes.state(),
        }

    def load(self, state: Mapping[str, Any]) -> None:
        """Carry on from a state."""
        self._probes.load(state["accuracy"])
        self.version += 1
        if self._pinned or state["pinned"]:
            return
        self.blend, self._samples, self._waiting = Blend.of(state), state["samples"], []
        curvature = np.array(state["curvature"], np.float64)
        if len(curvature) != self.blend.weights.size:  # from a release with other signals
            curvature = np.zeros(self.blend.weights.size)
        self._newton.resume(self.blend.weights, curvature)
        self._credit = max(MOST_CREDIT - self._samples * 2.0, 0)
