"""Tests the algorithms on a user's own events, through the same code that serves them."""

from recsys_core.evaluation.runs import Report, evaluate

__all__ = ["Report", "evaluate"]
