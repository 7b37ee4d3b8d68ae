"""Splits a blended score by family of signals, and a family's part among the user's items behind it."""

from collections.abc import Sequence

import numpy as np

from recsys_core.algorithms.hybrid.recent import ITEM, NEXT_STEP, SOME, TRUST, USERS
from recsys_core.algorithms.hybrid.signals import SIGNALS
from recsys_core.algorithms.similarity import cells_of
from recsys_core.arrays import Array
from recsys_core.ranking.algorithm import Share
from recsys_core.ranking.context import Context
from recsys_core.state import layout

FAMILIES = list(dict.fromkeys(signal.family for signal in SIGNALS))
_MEMBERS = np.array([[signal.family == family for signal in SIGNALS] for family in FAMILIES], np.float64)
_LINKS = sum(1 << int(field) for field in (layout.USERS, layout.AFTER, layout.BEFORE))
_LEAST = 1e-6


def shares_of(
    context: Context, recent: Array, item: int, contributions: Array, score: float
) -> Sequence[Share]:
    """`contributions` has each signal's weight times its value."""
    own, recency = recent[:, ITEM].astype(np.int32), recent[:, TRUST] * SOME[: len(recent)]
    shares = []
    for family, total in zip(FAMILIES, (_MEMBERS @ contributions).tolist(), strict=True):
        if family == "together" and total > 0:
            cells = cells_of(context.model, item, own, _LINKS)
            links = cells[layout.USERS] + (cells[layout.AFTER] + cells[layout.BEFORE]) / NEXT_STEP
            shares += _split(family, total, recency * links**2 / recent[:, USERS], own)
        elif family == "content" and total > 0:
            shares += _split(family, total, recency * context.features.cosines(item, own) ** 2, own)
        elif total:
            shares.append(Share(family, total))
    # Items beyond the first shortlist are set below all of it.
    depth = score - float(contributions.sum())
    return (
        [*shares, Share("beyond_shortlist", depth)]
        if depth < -_LEAST
        else shares or [Share(FAMILIES[0], 0.0)]
    )


def _split(family: str, total: float, evidence: Array, items: Array) -> list[Share]:
    behind = evidence.nonzero()[0]
    if not len(behind):
        return [Share(family, total)]
    return Share.each(family, total * evidence[behind] / evidence.sum(), items[behind])
