"""The blend's weights, and their form in settings and in the learner's state."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from recsys_core.algorithms.hybrid.signals import CONTEXTS, N_SIGNALS, SIGNALS
from recsys_core.arrays import Array

MAX_WEIGHT = 1_000
_COLUMNS = {signal.name: column for column, signal in enumerate(SIGNALS)}

# How each context shifts the starting weights.
_SHIFTS: dict[str, dict[str, float]] = {
    "away": {"users": -0.2, "trend_6h": 0.25, "trend_3d": 0.35, "beside_visit": -0.35, "shared_best": -0.2},
    "newcomer": {"trend_3d": 0.3, "beside_best": -0.3},
    "long_visit": {"shared_best": 0.5},
    "on_a_path": {"users": -0.3, "follows": 0.25, "beside_last": 0.15, "closeness": 0.25},
}

# Whatever the stream says, liking an item must lift its neighbours more than disliking it.
_FLOORS = np.array([0.1 if signal.family == "taste" else -np.inf for signal in SIGNALS])


class Blend(NamedTuple):
    """A signal weighs `context @ weights[:, signal]`, and at least its floor."""

    weights: Array
    floors: Array = _FLOORS

    @classmethod
    def starting(cls) -> "Blend":
        return cls.of({"weights": {}, "shifts": {}})

    @classmethod
    def of(cls, state: Mapping[str, Any]) -> "Blend":
        """The weights of a learner's state. Any that it lacks are the starting ones."""
        weights = np.zeros((len(CONTEXTS), N_SIGNALS))
        weights[0] = [state["weights"].get(signal.name, signal.start) for signal in SIGNALS]
        for row, context in enumerate(CONTEXTS[1:], 1):
            shifts = _SHIFTS.get(context, {}) | state["shifts"].get(context, {})
            weights[row] = [shifts.get(signal.name, 0.0) for signal in SIGNALS]
        return cls(weights)

    @classmethod
    def pinned(cls, pins: Mapping[str, float]) -> "Blend":
        """A named signal has its weight in every context. The others keep their starting weights."""
        weights, floors = cls.starting().weights, _FLOORS.copy()
        for name, weight in pins.items():
            if name not in _COLUMNS:
                raise ValueError(f"weights: {name!r} is no signal; choose from {', '.join(_COLUMNS)}")
            if abs(weight) > MAX_WEIGHT:
                raise ValueError(f"weights: {name} must be within ±{MAX_WEIGHT:,}")
            weights[:, _COLUMNS[name]], floors[_COLUMNS[name]] = 0, -np.inf
            weights[0, _COLUMNS[name]] = weight
        return cls(weights, floors)

    def state(self) -> dict[str, Any]:
        rows = [dict(zip(_COLUMNS, row, strict=True)) for row in self.weights.round(4).tolist()]
        return {"weights": rows[0], "shifts": dict(zip(CONTEXTS[1:], rows[1:], strict=True))}
