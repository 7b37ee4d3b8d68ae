"""Learns the blend's weights: a softmax over each shortlist, fitted by Newton's method in small steps.

Past samples are not kept. What they said is summed up as a quadratic bowl around the current weights,
which slowly fades, so that the weights follow a stream that changes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from recsys_core.arrays import Array

MEMORY = 4000  # samples
# How firmly the starting weights are held, in the units of the loss's curvature.
WEIGHT_PRIOR, SHIFT_PRIOR = 15.0, 15.0
_HALVINGS = 8
_THREADS = ThreadpoolController()


class Sample(NamedTuple):
    """A shortlist, and which of its items the user went on to like."""

    signals: Array  # by signal and candidate; columns from `size` on are padding
    size: int
    chosen: int
    context: Array


class Newton:
    """`weights` has a row for each context and a column for each signal."""

    def __init__(self, start: Array) -> None:
        self.weights = self._start = start
        prior = np.full(start.shape, SHIFT_PRIOR)
        prior[0] = WEIGHT_PRIOR
        self._prior = prior.ravel()
        self._bowl = np.zeros((start.size, start.size))

    @property
    def curvature(self) -> Array:
        """Enough of the bowl to resume from."""
        return self._bowl.diagonal()

    def resume(self, weights: Array, curvature: Array) -> None:
        self.weights, self._bowl = weights, np.diag(curvature)

    def step(self, samples: Sequence[Sample]) -> None:
        # On matrices this small, waking more threads and their spinning afterwards cost more than the work.
        with _THREADS.limit(limits=1, user_api="blas"):
            self._step(samples)

    def _step(self, samples: Sequence[Sample]) -> None:
        group = _Group(samples)
        kept = np.exp(-len(samples) / MEMORY)
        # The past balanced the pull of the starting weights. As it fades, that much of the pull is freed.
        pull = (1 - kept) * self._prior * (self.weights - self._start).ravel()
        firmness = kept * self._bowl + np.diag(self._prior)

        loss, chances = group.loss(self.weights)
        gradient, hessian = group.slopes(chances)
        move = -np.linalg.solve(firmness + hessian, gradient + pull)
        for _ in range(_HALVINGS):
            trial = self.weights + move.reshape(self.weights.shape)
            if group.loss(trial)[0] + move @ (firmness @ move / 2 + pull) <= loss:
                self.weights = trial
                break
            move /= 2
        self._bowl = kept * self._bowl + hessian


class _Group:
    """The summed softmax loss of some samples."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        sizes = np.array([sample.size for sample in samples])
        signals = np.stack([sample.signals[:, : sizes.max()] for sample in samples])
        # Measured from the chosen item, whose score is then zero.
        chosen = signals[np.arange(len(samples)), :, [sample.chosen for sample in samples]]
        self._signals = signals - chosen[:, :, None]
        self._padding = np.arange(sizes.max()) >= sizes[:, None]
        self._contexts = np.array([sample.context for sample in samples], np.float64)

    def loss(self, weights: Array) -> tuple[float, Array]:
        """The loss, and the chance that these weights give each candidate."""
        scores = ((self._contexts @ weights).astype(np.float32)[:, None] @ self._signals)[:, 0]
        scores[self._padding] = -np.inf
        best = scores.max(axis=1, keepdims=True)
        chances = np.exp(scores - best)
        totals = chances.sum(axis=1, keepdims=True)
        return float((best + np.log(totals)).sum(dtype=np.float64)), chances / totals

    def slopes(self, chances: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian: the signals' mean and covariance, times the contexts."""
        contexts, (count, n_signals, _) = self._contexts, self._signals.shape
        means = self._signals @ chances[:, :, None]
        centred = self._signals - means
        covariances = (centred * chances[:, None]) @ centred.transpose(0, 2, 1)
        context_pairs = (contexts[:, :, None] * contexts[:, None]).reshape(count, -1)
        blocks = context_pairs.T @ covariances.reshape(count, -1)
        gradient = (contexts.T @ means[:, :, 0]).ravel()
        hessian = blocks.reshape(contexts.shape[1], -1, n_signals, n_signals).transpose(0, 2, 1, 3)
        return gradient, hessian.reshape(len(gradient), -1)
